"""Precision, recall and F1 of yes-or-no labels, with bootstrap intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from radcore.bootstrap import Floats, bootstrap, ratio

MACRO, MICRO = "macro average", "micro average"


def score(predicted: ArrayLike, gold: ArrayLike, concepts: Sequence[str], clusters: ArrayLike) -> pd.DataFrame:
    """Score two boolean arrays of reports x concepts: a row for each concept, then the macro and micro averages.

    `low` and `high` bound F1's 95% interval, from resampling `clusters`. A concept without a gold positive has no
    recall or F1, and is left out of the macro average.
    """
    said, true = np.asarray(predicted, bool), np.asarray(gold, bool)
    outcomes = np.stack([said & true, said & ~true, ~said & true]).astype(np.float64)
    names = [*concepts, MACRO, MICRO]

    def f1(weights: Floats) -> dict[str, Floats]:
        return dict(zip(names, _measures(weights @ outcomes)["f1"].T, strict=True))

    counts = outcomes.sum(axis=1)
    tallies = {"positives": counts[0] + counts[2], "false_positives": counts[1], "false_negatives": counts[2]}
    intervals = bootstrap(f1, clusters).values()
    columns = {
        **{name: pd.array([*count, None, count.sum()], dtype="Int64") for name, count in tallies.items()},
        **{name: values[0] for name, values in _measures(counts[:, None]).items()},
        "low": [interval.low for interval in intervals],
        "high": [interval.high for interval in intervals],
    }
    return pd.DataFrame(columns, index=pd.Index(names, name="concept"))


def _measures(counts: Floats) -> dict[str, Floats]:
    """From outcomes x resamples x concepts, to each measure as resamples x (concepts, macro, micro)."""
    hits, extra, missed = np.concatenate([counts, counts.sum(axis=2, keepdims=True)], axis=2)
    measures = {
        "precision": ratio(hits, hits + extra),
        "recall": ratio(hits, hits + missed),
        "f1": np.where(hits + missed > 0, ratio(2 * hits, 2 * hits + extra + missed), np.nan),
    }
    return {name: np.insert(values, -1, _defined_mean(values[:, :-1]), axis=1) for name, values in measures.items()}


def _defined_mean(values: Floats) -> Floats:
    return ratio(np.nansum(values, axis=1), np.isfinite(values).sum(axis=1))
