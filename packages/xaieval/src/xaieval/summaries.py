"""From values per case to tables: means with intervals by patient, counts of what is undefined, and baselines."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from radcore.bootstrap import bootstrap, ratio
from xaieval import localisation
from xaieval.agreement import top_overlap
from xaieval.maps import as_array, has_ties

PERCENTS = (1, 2, 5, 10, 20, 30, 40, 50)
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
BASELINES = ("random", "centre")


def summarise(values: Tensor | ArrayLike, patients: ArrayLike | None = None, *, seed: int = 0) -> pd.DataFrame:
    """One row per column of `values` (N, or N x K): the mean `value`, `low`, `high`, `cases` and `undefined`.

    NaN values are left out and counted as undefined; `cases` counts the others. The 95% interval resamples patients,
    or without them cases.
    """
    columns = as_array(values).astype(np.float64)
    columns = columns[:, None] if columns.ndim == 1 else columns
    defined = ~np.isnan(columns)
    filled = np.where(defined, columns, 0)
    estimates = bootstrap(
        lambda weights: {str(at): means for at, means in enumerate(ratio(weights @ filled, weights @ defined).T)},
        checked_patients(patients, len(columns)),
        seed=seed,
    )
    table = pd.DataFrame(list(estimates.values()))[["value", "low", "high"]]
    return table.assign(cases=defined.sum(axis=0), undefined=(~defined).sum(axis=0))


def localisation_table(
    maps: Mapping[str, Tensor],
    masks: Tensor,
    patients: ArrayLike | None = None,
    *,
    percents: Sequence[float] = PERCENTS,
    thresholds: Sequence[float] = THRESHOLDS,
    seed: int = 0,
) -> pd.DataFrame:
    """Every localisation measure for every method, and for the methods `random` and `centre`.

    Columns: `method`; `measure` (hit_rate, relevance_mass, top_share, iou); `at` (the percentage or threshold); those
    of `summarise`; `tied`, the cases with a tie at the cutoff; `random` and `centre`, the baselines' means on the
    cases that the row counts; and `beats_baselines`, whether the intervals of both paired differences are above 0.
    """
    if reserved := set(BASELINES) & set(maps):
        raise ValueError(f"The method name {reserved.pop()!r} is taken by a baseline.")
    rows = [("hit_rate", np.nan), ("relevance_mass", np.nan)]
    rows += [("top_share", percent) for percent in percents] + [("iou", threshold) for threshold in thresholds]
    methods = {**maps, "random": localisation.random_maps(masks, seed), "centre": localisation.centre_maps(masks)}
    measured = {name: _localise(values, masks, percents, thresholds) for name, values in methods.items()}
    tables = []
    for name, (values, ties) in measured.items():
        table = pd.DataFrame([(name, *row) for row in rows], columns=["method", "measure", "at"])
        table = table.join(summarise(values, patients, seed=seed))
        table["tied"] = (ties & ~values.isnan()).sum(dim=0).numpy()
        leads = []
        for baseline in BASELINES:
            paired = measured[baseline][0].masked_fill(values.isnan(), torch.nan)
            table[baseline] = paired.nanmean(dim=0).numpy()
            leads.append(summarise(values - paired, patients, seed=seed)["low"] > 0)
        tables.append(table.assign(beats_baselines=np.all(leads, axis=0)))
    return pd.concat(tables, ignore_index=True)


def overlap_table(
    maps: Mapping[str, Tensor],
    patients: ArrayLike | None = None,
    *,
    percents: Sequence[float] = PERCENTS,
    seed: int = 0,
) -> pd.DataFrame:
    """The top-n% overlap of each pair of methods.

    Columns: `first`, `second`, `percent`, those of `summarise`, `tied`, and `chance`, which unrelated maps score.
    """
    if len(maps) < 2:
        raise ValueError("An overlap needs the maps of at least two methods.")
    ties = {name: has_ties(values, percents) for name, values in maps.items()}
    tables = []
    for first, second in combinations(maps, 2):
        values = top_overlap(maps[first], maps[second], percents)
        table = pd.DataFrame({"first": first, "second": second, "percent": percents})
        table = table.join(summarise(values, patients, seed=seed))
        tied = ((ties[first] | ties[second]) & ~values.isnan()).sum(dim=0).numpy()
        tables.append(table.assign(tied=tied, chance=table["percent"] / 100))
    return pd.concat(tables, ignore_index=True)


def checked_patients(patients: ArrayLike | None, cases: int) -> NDArray[np.generic]:
    """One patient per case; without any, each case is its own."""
    names = np.arange(cases) if patients is None else as_array(patients)
    if names.shape != (cases,) or pd.isna(names).any():
        raise ValueError(f"patients must name one patient for each of the {cases} cases, with none missing.")
    return names


def _localise(
    maps: Tensor, masks: Tensor, percents: Sequence[float], thresholds: Sequence[float]
) -> tuple[Tensor, Tensor]:
    """Cases x rows of the table: the values, and whether a tie affects them."""
    values = [
        localisation.hit_rate(maps, masks),
        localisation.relevance_mass(maps, masks),
        localisation.top_share(maps, masks, percents),
        localisation.iou(maps, masks, thresholds),
    ]
    mass_ties, iou_ties = (torch.zeros_like(values[at], dtype=torch.bool) for at in (1, 3))
    return torch.column_stack(values), torch.column_stack(
        [has_ties(maps), mass_ties, has_ties(maps, percents), iou_ties]
    )
