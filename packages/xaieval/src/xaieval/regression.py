"""Families of simple linear regressions, with the false discovery rate controlled."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from radcore.bootstrap import Floats

_FIGURES = ("slope", "low", "high", "intercept", "r_squared", "p_value")


def regressions(table: pd.DataFrame, x: str, y: str, by: Sequence[str]) -> pd.DataFrame:
    """Least squares of column `y` on column `x`, for each value of the columns `by`.

    Gives `points`, `slope` with its 95% interval (`low`, `high`), `intercept`, `r_squared`, `p_value`, and
    `p_adjusted` over all the rows. Points with a NaN are left out. With under three points, or a constant column,
    the figures are NaN.
    """
    rows = [
        dict(zip(by, keys, strict=True)) | _line(*points[[x, y]].dropna().to_numpy(np.float64).T)
        for keys, points in table.groupby(list(by), sort=False)
    ]
    lines = pd.DataFrame(rows, columns=[*by, "points", *_FIGURES])
    return lines.assign(p_adjusted=benjamini_hochberg(lines["p_value"]))


def benjamini_hochberg(p_values: ArrayLike) -> Floats:
    """Adjusted p-values. A NaN is no test: it stays, and does not count."""
    adjusted = np.array(p_values, dtype=np.float64)
    tested = ~np.isnan(adjusted)
    if tested.any():
        adjusted[tested] = stats.false_discovery_control(adjusted[tested], method="bh")
    return adjusted


def _line(x: Floats, y: Floats) -> dict[str, float]:
    if len(x) < 3 or not np.ptp(x) or not np.ptp(y):
        return {"points": len(x)} | dict.fromkeys(_FIGURES, np.nan)
    fit = stats.linregress(x, y)
    reach = stats.t.ppf(0.975, len(x) - 2) * fit.stderr
    figures = (fit.slope, fit.slope - reach, fit.slope + reach, fit.intercept, fit.rvalue**2, fit.pvalue)
    return {"points": len(x)} | dict(zip(_FIGURES, figures, strict=True))
