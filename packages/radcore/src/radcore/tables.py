"""Whole tables as pandas frames, read with the tolerance of `radcore.rows`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from radcore.errors import InputError
from radcore.files import atomic_path, spreadsheet_text
from radcore.rows import open_table

Columns = Mapping[str, Sequence[str]]
"""Our name for each column, and the titles that it may have in the file."""


def read_table(
    path: Path, required: Columns, optional: Columns | None = None, *, keep_others: bool = False
) -> pd.DataFrame:
    """Read columns as text under our names. The index is each row's line in the file.

    With `keep_others`, the remaining titled columns follow under their own titles.
    """
    optional = optional or {}
    with open_table(path, [title for titles in (*required.values(), *optional.values()) for title in titles]) as table:
        positions = {name: table.require(*titles) for name, titles in required.items()}
        positions |= {name: found for name, titles in optional.items() if (found := table.find(*titles)) is not None}
        if keep_others:
            taken = set(positions.values())
            others = [title for at, title in enumerate(table.header) if title and at not in taken]
            positions |= {title: table.require(title) for title in others if title not in positions}
        wanted = list(positions.values())
        rows = {row.line: [row.cells[at] for at in wanted] for row in table.rows}
    if not rows:
        raise InputError(f"{path}: the table has a header and no rows.")
    return pd.DataFrame(list(rows.values()), index=pd.Index(rows, name="line"), columns=list(positions), dtype=str)


def to_numbers(column: pd.Series, path: Path) -> pd.Series:
    """A text column of `read_table` as floats, with a decimal point or comma. Blank cells become NaN."""
    commas = column[column.str.contains(",")]
    if len(commas) and commas.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}(\.\d*)?").all():
        raise InputError(
            f"{path}, line {commas.index[0]}: {commas.iloc[0]!r} in column {column.name!r} may hold a thousands "
            "separator or a decimal comma. Write the column with decimal points and no separators."
        )
    numbers = pd.to_numeric(column.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-"), errors="coerce")
    faulty = column[numbers.isna() & (column != "")]
    if len(faulty):
        raise InputError(f"{path}, line {faulty.index[0]}: {faulty.iloc[0]!r} in column {column.name!r} is no number.")
    return numbers.astype(float)


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a CSV file atomically, without the index. No text in it runs as a spreadsheet formula."""
    safe = table.map(lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell)
    with atomic_path(path) as scratch:
        safe.rename(columns=lambda title: spreadsheet_text(str(title))).to_csv(scratch, index=False)
