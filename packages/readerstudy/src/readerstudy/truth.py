"""Which class has the finding."""

from pathlib import Path

import pandas as pd

from radcore import InputError
from radcore.cells import flags, is_flag


def has_finding(classes: pd.Series, positive: str, path: Path, option: str) -> pd.Series:
    """1 or 0 for each cell. Without `positive` they must be flags; `option` is how the user would name it."""
    present = ", ".join(map(repr, classes.unique()[:10]))
    if positive:
        matches = classes.str.casefold() == positive.casefold()
        if not matches.any():
            raise InputError(f"{path}: the positive class is {positive!r}, but the truth is one of {present}.")
        if classes[~matches].nunique() > 1:  # a misspelt or doubtful truth must not pass for a negative
            raise InputError(f"{path}: detection needs two classes, but the truth is one of {present}.")
        return matches.astype(float)
    if not (is_flag(classes).all() and (found := flags(classes, path)).isin([0, 1]).all()):
        raise InputError(f"{path}: the truth is one of {present}. Name the class that has the finding with {option}.")
    return found
