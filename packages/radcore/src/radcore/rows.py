"""Stream the rows of a table as people save it: CSV with any usual separator, gzipped or not, or xlsx."""

import csv
import gzip
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from radcore.errors import InputError

SEPARATORS = ",;\t|"
SHEET_SUFFIXES = {".xlsx", ".xlsm"}
HEADER_SEARCH_LINES = 50
MAX_CELL_CHARACTERS = 16_000_000


class Row(NamedTuple):
    """A row's cells, and the line of the file on which it starts."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """A header and the rows under it, each as wide as the header. Empty rows are left out.

    In a table of one column, an empty cell (`""`, or spaces) is a value and stays.
    """

    name: str
    header: list[str]
    rows: Iterator[Row]

    def find(self, *names: str) -> int | None:
        """The position of the first of these column names that the header has."""
        keys = [column_key(title) for title in self.header]
        for key in map(column_key, names):
            if keys.count(key) > 1:
                raise InputError(f"{self.name}: more than one column is named {self.header[keys.index(key)]!r}.")
            if key in keys:
                return keys.index(key)
        return None

    def require(self, *names: str) -> int:
        """As `find`, but a missing column is an error."""
        position = self.find(*names)
        if position is None:
            present = ", ".join(repr(title[:40]) for title in self.header[:30])
            raise InputError(f"{self.name}: no column named {' or '.join(map(repr, names))}. It has {present}.")
        return position


def column_key(name: str) -> str:
    """A name without letter case, spaces or punctuation, so that `Patient ID` equals `patient_id`."""
    return re.sub(r"[\W_]+", "", name.casefold())


@contextmanager
def open_table(path: Path, expected: Collection[str]) -> Iterator[Table]:
    """Open a table whose header is the row that holds the most of the `expected` column names."""
    if path.suffix.casefold() in SHEET_SUFFIXES and path.is_file():
        with _open_sheet(path) as rows:
            head = list(islice(rows, HEADER_SEARCH_LINES))
            yield _below_header(str(path), chain(head, rows), _best_header(head, expected)[1])
    else:
        with open_lines(path) as lines:
            yield parse_table(lines, str(path), expected)


@contextmanager
def open_lines(path: Path) -> Iterator[Iterator[str]]:
    """The lines of a UTF-8 file, gzipped or not, with their line ends."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    opener = gzip.open if path.suffix.casefold() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="") as lines:
        yield decoded(lines, str(path))


def parse_table(lines: Iterable[str], name: str, expected: Collection[str]) -> Table:
    """As `open_table`, for delimited text that is already open (with `newline=""`)."""
    lines = decoded(lines, name)
    head = list(islice(lines, HEADER_SEARCH_LINES))
    fits = {
        separator: _best_header(parse_rows(head, name, separator, strict=False), expected) for separator in SEPARATORS
    }
    separator = max(fits, key=lambda candidate: fits[candidate][0])
    return _below_header(name, parse_rows(chain(head, lines), name, separator), fits[separator][1])


def parse_rows(lines: Iterable[str], name: str, separator: str = ",", *, strict: bool = True) -> Iterator[Row]:
    """Every row of delimited text, empty ones included."""
    # The csv module has only this process-wide limit, and its default refuses a long report.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    reader = csv.reader(decoded(lines, name), delimiter=separator, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for cells in reader:
            yield Row(start, [cell.strip() for cell in cells])
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {start}: not valid CSV ({error}). Check this row's quotation marks.") from error


def decoded(lines: Iterable[str], name: str) -> Iterator[str]:
    """The lines of an open file, with faults of encoding or compression as an `InputError`."""
    try:
        yield from lines
    except UnicodeDecodeError as error:
        raise InputError(f'{name}: not UTF-8 text. Save it as "CSV UTF-8" or as xlsx.') from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{name}: damaged or incomplete gzip file ({error}).") from error


@contextmanager
def _open_sheet(path: Path) -> Iterator[Iterator[Row]]:
    from openpyxl import load_workbook  # slow to import, and seldom needed

    try:
        workbook = load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path}: not an Excel workbook ({error}).") from error
    try:
        values = workbook.worksheets[0].iter_rows(values_only=True)
        yield (
            Row(line, ["" if cell is None else str(cell).strip() for cell in cells])
            for line, cells in enumerate(values, start=1)
        )
    finally:
        workbook.close()


def _best_header(rows: Iterable[Row], expected: Collection[str]) -> tuple[tuple[int, int], int]:
    """How well the likeliest header fits (expected names, then width), and its line."""
    keys = set(map(column_key, expected))
    fits = [
        ((len(keys.intersection(map(column_key, row.cells))), sum(map(bool, row.cells))), row.line)
        for row in rows
        if any(row.cells)
    ]
    if any(matches for (matches, _), _ in fits):
        return max(fits, key=lambda fit: (fit[0][0], fit[0][1] > 1))  # a lone cell may be a title
    return fits[0] if fits else ((0, 0), 0)


def _below_header(name: str, rows: Iterator[Row], header_line: int) -> Table:
    header = next((row.cells for row in rows if row.line == header_line), None)
    if header is None:
        raise InputError(f"{name}: the table is empty.")
    return Table(name, header, _aligned(name, header, rows))


def _aligned(name: str, header: Sequence[str], rows: Iterator[Row]) -> Iterator[Row]:
    width = len(header)
    for row in rows:
        if row.cells == header or not (any(row.cells) or len(row.cells) == width == 1):
            continue
        if len(row.cells) == width:
            yield row
        elif any(row.cells[width:]):
            raise InputError(
                f"{name}, line {row.line}: {len(row.cells)} cells under a header of {width}. "
                "Put quotation marks around text that holds the separator."
            )
        else:
            yield Row(row.line, row.cells[:width] + [""] * (width - len(row.cells)))
