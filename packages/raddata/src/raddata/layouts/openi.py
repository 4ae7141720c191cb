"""Open-I (Indiana University): NLM's XML reports, packed or not, or Kaggle's two tables."""

import re
import tarfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from radcore import InputError
from radcore.tables import read_table
from raddata import cells
from raddata.dataset import Dataset
from raddata.folder import Folder

NAME = "Open-I"
_VIEWS = {"frontal": "PA", "lateral": "LATERAL"}  # the collection is of PA and lateral examinations
_MESH_TERMS = {
    "Lung Lesion": "nodule|mass",
    **{name: name.casefold() for name in ("Cardiomegaly", "Pleural Effusion", "Pneumonia", "Pneumothorax")},
}
_XML_NAME = re.compile(r"(?:^|/)\d+\.xml$", re.IGNORECASE)


def read(folder: Folder) -> Dataset | None:
    report_table, projections = folder.table("indiana_reports"), folder.table("indiana_projections")
    if report_table and projections:
        images = _projections(projections)
        cases = images.merge(_table_reports(report_table), on="patient")
    elif records := [record for source, xml in _xml_reports(folder) for record in _xml_cases(source, xml)]:
        cases = pd.DataFrame(records)
        if projections:
            views = _projections(projections).drop_duplicates("id").set_index("id")["view"]
            cases["view"] = cases["id"].map(views)
    elif report_table:
        raise InputError(f"{report_table}: indiana_projections.csv, which names each report's images, is missing.")
    else:
        return None
    cases["path"] = [_image_path(name, folder) for name in cases["id"]]
    sections = "FINDINGS: " + cases.pop("findings") + "\n\nIMPRESSION: " + cases.pop("impression")
    cases["report"] = sections.where(sections != "FINDINGS: \n\nIMPRESSION: ")
    terms = cases.pop("mesh").str.casefold()
    coded = {name: terms.str.contains(rf"(?:^|;)\s*(?:{term})\s*(?:/|;|$)") for name, term in _MESH_TERMS.items()}
    findings = pd.DataFrame({**coded, "No Finding": terms == "normal"}, dtype=float)
    note = "Lung Lesion is a report coded with the MeSH term Nodule or Mass; No Finding is one coded normal."
    return Dataset(NAME, folder.root, cases, findings, notes=(note,))


def _image_id(name: str) -> str:
    """Kaggle's `<x>.dcm.png` is NLM's `CXR<x>`; only the first report's differ by a repeated number."""
    return re.sub(r"(?i)^(?:cxr)?(?:1_(?=1_))?|\.dcm.*$", "", name)


def _image_path(name: str, folder: Folder) -> str:
    spellings = (f"CXR{name}.png", f"{name}.dcm.png", f"CXR1_{name}.png", f"{name}.dcm")
    return next(filter(None, map(folder.image, spellings)), f"{folder.root}/images/{spellings[0]}")


def _projections(source: Path) -> pd.DataFrame:
    table = read_table(source, {"patient": ["uid"], "id": ["filename"], "view": ["projection"]})
    return table.assign(
        patient=cells.whole(table["patient"]),
        id=cells.unique(table["id"], source).map(_image_id),
        view=cells.views(table["view"]).str.casefold().map(_VIEWS),
    )


def _table_reports(source: Path) -> pd.DataFrame:
    columns = {"patient": ["uid"], "mesh": ["MeSH"], "findings": ["findings"], "impression": ["impression"]}
    table = read_table(source, columns)
    return table.assign(patient=cells.unique(cells.whole(table["patient"]), source))


def _xml_reports(folder: Folder) -> Iterator[tuple[str, bytes]]:
    unpacked = [path for path in folder.find("[0-9]*.xml") if path.parent.name == "ecgen-radiology"]
    yield from ((str(path), path.read_bytes()) for path in unpacked)
    for source in [] if unpacked else folder.find("nlmcxr_reports.t*")[:1]:
        try:
            with tarfile.open(source) as archive:
                for member in archive:
                    if _XML_NAME.search(member.name) and (file := archive.extractfile(member)):
                        yield f"{source}/{member.name}", file.read()
        except (tarfile.TarError, EOFError) as error:
            raise InputError(f"{source}: damaged or incomplete archive.") from error


def _xml_cases(source: str, xml: bytes) -> list[dict[str, str]]:
    try:
        report = ElementTree.fromstring(xml)
    except ElementTree.ParseError as error:
        raise InputError(f"{source}: not valid XML ({error}).") from error
    shared = {
        "patient": Path(source).stem,  # the collection has one examination per patient
        "mesh": ";".join(term.text or "" for term in report.iterfind("MeSH/major")),
        "findings": report.findtext(".//AbstractText[@Label='FINDINGS']", "").strip(),
        "impression": report.findtext(".//AbstractText[@Label='IMPRESSION']", "").strip(),
    }
    return [{"id": _image_id(image.get("id", "")), **shared} for image in report.iterfind("parentImage")]
