"""Choosing the reader for an input."""

import io
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from radcore import InputError
from radcore.rows import HEADER_SEARCH_LINES, SHEET_SUFFIXES, decoded, open_lines, open_table, parse_table
from reportconcepts.labeller import MAX_REPORT_CHARACTERS
from reportconcepts.sections import section_named
from reportconcepts.sources import documents, tables
from reportconcepts.sources.checks import checked
from reportconcepts.sources.report import InputFormat, ReadOptions, Report

_TABLE_FORMATS = {
    ".csv": InputFormat.CSV,
    ".tsv": InputFormat.CSV,
    ".jsonl": InputFormat.JSONL,
    ".ndjson": InputFormat.JSONL,
    ".json": InputFormat.JSONL,
}


def read_reports(source: str | Path, options: ReadOptions | None = None) -> Iterator[Report]:
    """Stream the reports of a path, or of standard input for `-`. A fault raises `InputError` when it is reached."""
    options = options or ReadOptions()
    if str(source) == "-":
        return checked(_read_standard_input(options), "standard input")
    return checked(_read_path(Path(source), options), str(source))


def _read_path(path: Path, options: ReadOptions) -> Iterator[Report]:
    name = path.name.casefold()
    table_format = options.input_format or _TABLE_FORMATS.get(Path(name.removesuffix(".gz")).suffix)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    if path.is_dir():
        yield from documents.read_folder(path, path_ids=options.path_ids)
    elif name.endswith((".zip", *documents.TAR_SUFFIXES)):
        yield from documents.read_archive(path, path_ids=options.path_ids)
    elif path.suffix.casefold() in SHEET_SUFFIXES:
        with open_table(path, tables.expected_columns(options)) as table:
            yield from tables.read_rows(table, options)
    elif table_format or _names_columns(options):
        with open_lines(path) as lines:
            yield from _read_lines(lines, str(path), table_format or InputFormat.CSV, options)
    elif name.endswith(documents.SUFFIXES):
        with path.open("rb") as file:
            yield documents.read_document(file, path.name, str(path))
    else:
        kinds = ", ".join((*documents.SUFFIXES, *_TABLE_FORMATS, ".xlsx", ".zip", *documents.TAR_SUFFIXES))
        raise InputError(f"{path}: not one of {kinds}. If it is text, say which kind with --input-format.")


def _read_standard_input(options: ReadOptions) -> Iterator[Report]:
    name = "standard input"
    lines = decoded(io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", newline=""), name)
    first = next(lines, "")
    is_heading = first.strip().isalpha() and section_named(first.strip())
    if first.lstrip().startswith("{"):
        likely = InputFormat.JSONL
    elif _names_columns(options) or (tables.has_header([first]) and not is_heading):
        likely = InputFormat.CSV
    else:
        likely = InputFormat.TEXT
    yield from _read_lines(chain([first], lines), name, options.input_format or likely, options)


def _read_lines(lines: Iterator[str], name: str, kind: InputFormat, options: ReadOptions) -> Iterator[Report]:
    if kind is InputFormat.TEXT:
        text = "".join(islice(chain.from_iterable(lines), MAX_REPORT_CHARACTERS + 1))
        return iter([Report("1" if name == "standard input" else Path(name).stem, text, name)])
    if kind is InputFormat.JSONL:
        return tables.read_json_lines(lines, name, options)
    head = list(islice(lines, HEADER_SEARCH_LINES))
    unguided = not options.input_format and not _names_columns(options)
    if kind is InputFormat.CHEXPERT or (unguided and tables.is_headerless(head, name)):
        return tables.read_headerless(chain(head, lines), name)
    return tables.read_rows(parse_table(chain(head, lines), name, tables.expected_columns(options)), options)


def _names_columns(options: ReadOptions) -> bool:
    return bool(options.id_column or options.text_columns)
