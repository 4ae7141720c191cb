import gzip
import shutil
from pathlib import Path

import openpyxl
import pytest

from radcore import InputError
from reportconcepts.sources import ReadOptions, read_reports

EXPECTED = [("007", "Edema, mild."), ("008", "")]
OPEN_I = """<eCitation><uId id="CXR9"/><Abstract><AbstractText Label="INDICATION">Cough</AbstractText>
<AbstractText Label="FINDINGS"/><AbstractText Label="IMPRESSION">Nodule &amp;lt;1 cm</AbstractText></Abstract>
</eCitation>"""


def read(path: Path, **options: object) -> list[tuple[str, str]]:
    return [(report.id, report.text) for report in read_reports(path, ReadOptions(**options))]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b'id,text\n007,"Edema, mild."\n008,\n'),
        ("a.CSV", b"\xef\xbb\xbfExport of the reports\r\n\r\n ID ;Report Text\r\n007;Edema, mild.\r\n;\r\n008;\r\n"),
        ("a.tsv.gz", gzip.compress(b"study_id\treport\n007\tEdema, mild.\n008\t\n", mtime=0)),
        ("a.jsonl", b'{"id": "007", "text": "Edema, mild.", "views": [1]}\n\n{"text": null, "id": "008"}\n'),
    ],
    ids=["plain", "saved by hand", "gzip", "json lines"],
)
def test_tables_as_people_save_them(tmp_path: Path, name: str, content: bytes) -> None:
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name) == EXPECTED


def test_a_title_that_is_also_the_name_of_a_column(tmp_path: Path) -> None:
    (tmp_path / "a.csv").write_text("Report\nage;text\n70;Edema\n")
    assert read(tmp_path / "a.csv") == [("1", "Edema")]


def test_workbook_with_named_columns(tmp_path: Path) -> None:
    book = openpyxl.Workbook()
    for row in (["Case", "Clinical_History", "Befund"], [12, "Mass", "No edema"], [13, None, None]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    reports = read(tmp_path / "a.xlsx", id_column="case", text_columns=["clinical history", "befund"])
    assert reports == [("12", "HISTORY: Mass\n\nFINDINGS: No edema"), ("13", "")]


@pytest.mark.parametrize("header", ["", "report\n"])
def test_one_column_keeps_an_empty_report(tmp_path: Path, header: str) -> None:
    (tmp_path / "a.csv").write_text(f'{header}No edema.\n""\n"A mass,\n\nlarge"\n\n')
    assert read(tmp_path / "a.csv") == [("1", "No edema."), ("2", ""), ("3", "A mass,\n\nlarge")]


@pytest.mark.parametrize("packing", ["", "zip", "gztar"])
def test_folders_and_archives(tmp_path: Path, packing: str) -> None:
    folder = tmp_path / "files"
    (folder / "p10").mkdir(parents=True)
    for name, text in {"p10/s1.TXT": "Edema.", "p10/._s1.txt": "\0", "p10/a.jpg": "", "9.xml": OPEN_I}.items():
        (folder / name).write_text(text)
    source = Path(shutil.make_archive(str(folder), packing, folder)) if packing else folder
    assert sorted(read(source)) == [("CXR9", "INDICATION: Cough\n\nIMPRESSION: Nodule <1 cm"), ("s1", "Edema.")]
    assert sorted(dict(read(source, path_ids=True))) == ["9.xml", "p10/s1.TXT"]
    if packing:
        source.write_bytes(source.read_bytes()[:-60])
        with pytest.raises(InputError, match="damaged or incomplete"):
            read(source)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"id,note\n1,Edema", "no column named report.*It has 'id', 'note'"),
        ("a.csv", b"Export of all the reports\ncase;note\n1;Edema", "no column named report"),
        ("a.csv", b"id,text\n1,a\n2,b\n1,c", "line 4: duplicate id '1'"),
        ("a.csv", b"id,text\n,a", "line 2: the id is blank"),
        ("a.csv", b"id,text\n", "no reports"),
        ("a.csv", b'id,text\n1,"Edema\n2,Mass', "line 2: not valid CSV"),
        ("a.csv", b"id,text\n1,\xe9", "not UTF-8"),
        ("a.txt", b"\xff\xfeN\0", "not UTF-8"),
        ("a.txt", b"N\0o\0", "zero bytes"),
        ("a.jsonl", b'{"text": "a"}\n{"body": "a"}', "line 2: no column named"),
        ("a.jsonl", b'{"text": ["a"]}', "line 1: a JSON list"),
        ("a.jsonl", b'[\n{"text": "a"}]', "line 1: not valid JSON Lines"),
        ("a.xml", b"<a>Edema</a>", "Open-I"),
        ("a.pdf", b"%PDF", "not one of"),
    ],
)
def test_faults_name_the_file_and_cause(tmp_path: Path, name: str, content: bytes, message: str) -> None:
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name)
