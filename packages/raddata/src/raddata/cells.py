"""The values that tables of cases hold, in the spellings that people use."""

import pandas as pd

from radcore.cells import BLANKS, filled, flags, is_flag, spelt_alike, unique, whole

__all__ = ["BLANKS", "ages", "filled", "flags", "is_flag", "sexes", "spelt_alike", "unique", "views", "whole"]

_SEXES = {"f": "F", "female": "F", "woman": "F", "m": "M", "male": "M", "man": "M"}
OLDEST_AGE = 120


def sexes(column: pd.Series) -> pd.Series:
    """`F`, `M`, or missing."""
    return column.str.casefold().map(_SEXES)


def views(column: pd.Series) -> pd.Series:
    """In capitals and without punctuation, so that `p.a.` is `PA`."""
    return column.str.normalize("NFKC").str.upper().str.replace(r"[^\w ]", "", regex=True)


def ages(column: pd.Series) -> pd.Series:
    """Years, also from DICOM's `058Y`. Anything else, an impossible age included, is missing."""
    years = pd.to_numeric(column.str.upper().str.removesuffix("Y").str.replace(",", "."), errors="coerce")
    return years.where(years.between(0, OLDEST_AGE, inclusive="right")).astype(float)
