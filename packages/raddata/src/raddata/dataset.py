"""A data set as tables: what every layout is read into."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

BOX_EDGES = ["left", "top", "right", "bottom"]


@dataclass(frozen=True)
class Dataset:
    """One row of `cases` per image.

    `cases` has `id` and `path` and, where known, `patient`, `view`, `report`, `label`, `split`, `sex`, `age`, `race`
    and `mask` (a file). `findings` has the same rows, and a column per finding: 1 present, 0 absent, -1 uncertain,
    NaN unmentioned. `boxes` has `id`, `finding` and `BOX_EDGES`, as fractions of the original image.
    """

    name: str
    source: Path
    cases: pd.DataFrame
    findings: pd.DataFrame
    boxes: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["id", "finding", *BOX_EDGES]))
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    """What a reader of the results should know. Notes never name a patient or a file."""
    left_out: tuple[tuple[str, int], ...] = ()
    """Each reason for dropping images, with their number."""

    def __len__(self) -> int:
        return len(self.cases)

    def keep(self, rows: ArrayLike, otherwise: str) -> "Dataset":
        """The rows marked True, renumbered from 0, with the others counted under the reason `otherwise`."""
        kept = np.asarray(rows, dtype=bool)
        if kept.all():
            return self
        return replace(self.take(np.flatnonzero(kept)), left_out=(*self.left_out, (otherwise, int((~kept).sum()))))

    def take(self, positions: ArrayLike) -> "Dataset":
        """These rows in this order, renumbered from 0."""
        cases, findings = (table.iloc[np.asarray(positions)] for table in (self.cases, self.findings))
        return replace(self, cases=cases.reset_index(drop=True), findings=findings.reset_index(drop=True))

    def without_reports(self) -> "Dataset":
        """The same data for a use that reads no report, so that an image needs none."""
        return replace(self, cases=self.cases.drop(columns="report", errors="ignore"))

    def noting(self, note: str) -> "Dataset":
        """The same data with one more note."""
        return replace(self, notes=(*self.notes, note))
