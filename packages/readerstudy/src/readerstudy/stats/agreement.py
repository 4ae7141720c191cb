"""Agreement between readers, whoever read what: Krippendorff's alpha, and the share of equal pairs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from radcore.bootstrap import Estimate, Floats, ratio
from readerstudy.stats.clustered import Clusters


@dataclass(frozen=True)
class Agreement:
    alpha: Estimate
    """Ordinal, which for yes and no equals nominal. The interval is for other patients and these same readers."""
    equal_pairs: float
    items: int
    """How many were answered by two readers or more. The others take no part."""


def agreement(values: pd.Series, items: pd.Series, patients: pd.Series) -> Agreement:
    """`items` says which answers were to the same question about the same thing."""
    table = pd.DataFrame({"value": values, "item": items, "patient": patients}).dropna()
    table = table[table["item"].duplicated(keep=False)]
    # Krippendorff's ordinal distance is the squared difference of mid-ranks, so alpha is a ratio of two variances.
    ranks = table["value"].rank() - (len(table) + 1) / 2
    by_item = ranks.groupby(table["item"])
    sizes = by_item.size()
    terms = np.column_stack([sizes, by_item.sum(), (ranks**2).groupby(table["item"]).sum(), sizes * by_item.var()])
    clusters = Clusters.of(np.zeros(len(sizes)), table.groupby("item")["patient"].first())
    alike = table.groupby(["item", "value"]).size()
    equal = ratio((alike * (alike - 1)).sum(), (sizes * (sizes - 1)).sum())
    return Agreement(clusters.jackknife(terms.astype(float), _alpha).interval(-1, 1), float(equal), len(sizes))


def _alpha(sums: Floats) -> Floats:
    count, total, squares, within = np.moveaxis(sums, -1, 0)
    return 1 - ratio(within * (count - 1), count * squares - total**2)
