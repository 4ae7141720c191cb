"""The values that users' tables hold, in the spellings that people use."""

from pathlib import Path

import numpy as np
import pandas as pd

from radcore import InputError

BLANKS = ("", "nan", "na", "n/a", "#n/a", "null")
_FLAGS = {
    **dict.fromkeys(["1", "+1", "yes", "y", "true", "present", "positive"], 1.0),
    **dict.fromkeys(["0", "no", "n", "false", "absent", "negative"], 0.0),
    **dict.fromkeys(["-1", "\N{MINUS SIGN}1", "uncertain"], -1.0),
    **dict.fromkeys(BLANKS, np.nan),
}


def whole(column: pd.Series) -> pd.Series:
    """Undo a spreadsheet's `12.0` or `12,00` for `12`."""
    return column.str.replace(r"^([-+\u2212]?\d+)[.,]0+$", r"\1", regex=True)


def spelt_alike(column: pd.Series) -> pd.Series:
    """Give values that differ only in letter case, spacing, leading zeros or a full stop their first spelling."""
    plain = whole(column)
    keys = plain.str.normalize("NFKC").str.casefold().str.replace(r"\s+", " ", regex=True)
    keys = keys.str.replace(r"^0+(?=\d+$)|\.$", "", regex=True)
    return plain.groupby(keys).transform("first")


def is_flag(column: pd.Series) -> pd.Series:
    """Which cells `flags` understands."""
    return whole(column).str.casefold().isin(_FLAGS)


def flags(column: pd.Series, path: Path) -> pd.Series:
    """1 present, 0 absent, -1 uncertain, NaN blank."""
    spellings = column.drop_duplicates()
    if len(faulty := spellings[~is_flag(spellings)]):
        raise InputError(
            f"{path}, line {faulty.index[0]}: {faulty.iloc[0]!r} in column {column.name!r} is not 1, 0, -1 or blank."
        )
    return column.map(dict(zip(spellings, whole(spellings).str.casefold().map(_FLAGS), strict=True))).astype(float)


def filled(column: pd.Series, path: Path) -> pd.Series:
    """The column, if no cell of it is blank."""
    if len(blank := column[column == ""]):
        raise InputError(f"{path}, line {blank.index[0]}: the {column.name} is blank.")
    return column


def unique(column: pd.Series, path: Path) -> pd.Series:
    """The column, if no cell of it is blank or repeated."""
    if len(repeats := column[filled(column, path).duplicated()]):
        first = column[column == repeats.iloc[0]].index[0]
        raise InputError(f"{path}, lines {first} and {repeats.index[0]}: {repeats.iloc[0]!r} is listed twice.")
    return column
