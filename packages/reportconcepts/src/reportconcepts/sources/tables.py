"""Sources with a row for each report: tables, JSON Lines, and the CheXpert labeler's input."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from radcore import InputError
from radcore.rows import SEPARATORS, Table, column_key, parse_rows
from reportconcepts.sources.report import ReadOptions, Report, heading_for, join_sections

ID_COLUMNS = ("id", "report_id", "uid", "study_id", "accession", "accession_number", "note_id", "filename")
_WHOLE_TEXT_COLUMNS = ("report", "reports", "text", "report_text")
_SECTION_COLUMNS = (("findings", "finding"), ("impression", "impressions", "conclusion", "report_impression"))
_TEXT_COLUMNS = (*_WHOLE_TEXT_COLUMNS, *(title for titles in _SECTION_COLUMNS for title in titles))

_RowReader = Callable[[Sequence[str], int, int], Report]
"""Takes a row's cells, its number among the reports, and its line."""


def expected_columns(options: ReadOptions) -> list[str]:
    """The titles by which the header is recognised."""
    return [*([options.id_column] if options.id_column else ID_COLUMNS), *(options.text_columns or _TEXT_COLUMNS)]


def read_rows(table: Table, options: ReadOptions) -> Iterator[Report]:
    read = _row_reader(table, options)
    for number, row in enumerate(table.rows, start=1):
        yield read(row.cells, number, row.line)


def read_headerless(lines: Iterable[str], name: str) -> Iterator[Report]:
    """The CheXpert labeler's input: one column and no header."""
    for number, row in enumerate((row for row in parse_rows(lines, name) if row.cells), start=1):
        if any(row.cells[1:]):
            raise InputError(f"{name}, line {row.line}: more than one cell. Put each report in quotation marks.")
        yield Report(str(number), row.cells[0], f"{name}, line {row.line}")


def read_json_lines(lines: Iterable[str], name: str, options: ReadOptions) -> Iterator[Report]:
    """One object on each line, whose keys are the columns."""
    keys: list[str] | None = None
    records = ((line, text) for line, text in enumerate(lines, start=1) if text.strip())
    for number, (line, text) in enumerate(records, start=1):
        record = _json_object(text, f"{name}, line {line}")
        if list(record) != keys:
            keys = list(record)
            read = _row_reader(Table(f"{name}, line {line}", keys, iter(())), options, name)
        yield read(_JsonCells(list(record.values()), f"{name}, line {line}"), number, line)


def has_header(head: Sequence[str]) -> bool:
    """Whether one of these first lines holds the title of a column of text, and no sentence."""
    titles = set(map(column_key, _TEXT_COLUMNS))
    rows = (re.split(f"[{SEPARATORS}]", line) for line in head if ":" not in line and not line.rstrip().endswith("."))
    return any(titles.intersection(map(column_key, cells)) for cells in rows)


def is_headerless(head: Sequence[str], name: str) -> bool:
    """Whether these first lines are one column that begins with a sentence."""
    rows = [row.cells for row in parse_rows(head, name, strict=False) if any(row.cells)]
    if not rows or has_header(head) or any(len(cells) > 1 for cells in rows):
        return False
    delimited = len(rows) > 1 and any(all(mark in cells[0] for cells in rows[1:]) for mark in SEPARATORS[1:])
    return not delimited and (rows[0][0].endswith(".") or len(rows[0][0].split()) > 3)


def _row_reader(table: Table, options: ReadOptions, name: str | None = None) -> _RowReader:
    id_at = table.require(options.id_column) if options.id_column else table.find(*ID_COLUMNS)
    positions = [table.require(title) for title in options.text_columns] or _text_positions(table)
    headings = [heading_for(table.header[at]) for at in positions]
    name = name or table.name

    def read(cells: Sequence[str], number: int, line: int) -> Report:
        texts = [cells[at] for at in positions]
        text = texts[0] if len(texts) == 1 else join_sections(zip(headings, texts, strict=True))
        return Report(str(number) if id_at is None else cells[id_at], text, f"{name}, line {line}")

    return read


def _text_positions(table: Table) -> list[int]:
    if (whole := table.find(*_WHOLE_TEXT_COLUMNS)) is not None:
        return [whole]
    if sections := [at for titles in _SECTION_COLUMNS if (at := table.find(*titles)) is not None]:
        return sections
    present = ", ".join(repr(title[:40]) for title in table.header[:30])
    raise InputError(
        f"{table.name}: no column named report, text, findings or impression. It has {present}. "
        "Name one with --text-column, or use --input-format chexpert for reports without a header."
    )


def _json_object(text: str, origin: str) -> dict[str, Any]:
    try:
        record = json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda _: None)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin}: not valid JSON Lines ({error}). Each line must be a whole object.") from error
    if not isinstance(record, dict):
        raise InputError(f"{origin}: each line must be a JSON object, in curly brackets.")
    return record


class _JsonCells(list[Any]):
    """Values as text. Only those that are used have to be text."""

    def __init__(self, values: list[Any], origin: str) -> None:
        super().__init__(values)
        self._origin = origin

    def __getitem__(self, at: Any) -> Any:
        value = super().__getitem__(at)
        if not isinstance(value, str | None):
            raise InputError(f"{self._origin}: a JSON {type(value).__name__} stands where text is expected.")
        return (value or "").strip()
