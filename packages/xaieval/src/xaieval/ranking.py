"""Explainers ranked by measurable stand-ins for what radiologists say they value. No radiologist is asked."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.stats import rankdata
from torch import Tensor

from radcore.bootstrap import Floats, bootstrap, ratio
from xaieval.localisation import centre_maps, random_maps, relevance_mass, top_share
from xaieval.maps import Pixels, checked_maps, checked_masks, cutoffs, per_case, top_counts
from xaieval.summaries import BASELINES, checked_patients, summarise


def precision(maps: Tensor, lesions: Tensor) -> Tensor:
    """Of the map's top pixels, as many as the lesion has, the share on the lesion. A perfect map scores 1."""
    percents = 100 * checked_masks(lesions, maps).mean(axis=1)
    cases = zip(maps.split(1), lesions.split(1), percents, strict=True)
    return torch.cat([top_share(case, lesion, percent or 100) for case, lesion, percent in cases])


def clarity(maps: Tensor, percent: float = 10) -> Tensor:
    """Of the positive relevance in the top n% of pixels, the share in one connected patch, the heaviest.

    One blob scores 1 wherever it lies, and speckle scores near 0. Pixels tied at the cutoff all count. The result is
    NaN for a map that is flat or has no positive pixel.
    """
    all_pixels = checked_maps(maps)
    counts = top_counts(percent, all_pixels.shape[1])

    def heaviest_share(pixels: Pixels) -> float:
        shown = (pixels >= cutoffs(pixels, counts)[0]) & (pixels > 0)
        patches, _ = ndimage.label(shown.reshape(maps.shape[1:]))
        masses = np.bincount(patches.ravel(), pixels)[1:]
        return masses.max() / masses.sum() if shown.any() else np.nan

    return per_case(heaviest_share, all_pixels)


def ranking_table(
    maps: Mapping[str, Tensor], lesions: Tensor, zones: Tensor, patients: ArrayLike | None = None, *, seed: int = 0
) -> pd.DataFrame:
    """Each method's `precision`, `clarity` and `consistency` (relevance mass in `zones`), and its `mean_rank` on them.

    Columns: `method`, `measure`, those of `summarise`, and `beats_baselines`: whether the intervals of the paired
    differences from the methods `random` and `centre` are both above 0. Those two are listed and not ranked. Rank 1 is
    best. A measure that no method has, for want of masks, is left out of the mean; a method that lacks one is last.
    """
    if reserved := set(BASELINES) & set(maps):
        raise ValueError(f"The method name {reserved.pop()!r} is taken by a baseline.")
    methods = {**maps, "random": random_maps(lesions, seed), "centre": centre_maps(lesions)}
    scores = {
        name: torch.column_stack([precision(values, lesions), clarity(values), relevance_mass(values, zones)])
        for name, values in methods.items()
    }
    tables = []
    for name, values in scores.items():
        table = pd.DataFrame({"method": name, "measure": ["precision", "clarity", "consistency"]})
        leads = [summarise(values - scores[baseline], patients, seed=seed)["low"] > 0 for baseline in BASELINES]
        tables.append(table.join(summarise(values, patients, seed=seed)).assign(beats_baselines=np.all(leads, axis=0)))
    ranked = np.stack([scores[name].numpy() for name in maps])

    def mean_ranks(weights: Floats) -> dict[str, Floats]:
        means = ratio(weights @ np.nan_to_num(ranked), weights @ ~np.isnan(ranked))  # methods x resamples x measures
        used = ~np.isnan(means).all(axis=0)
        ranks = rankdata(np.nan_to_num(-means, nan=np.inf).round(9), axis=0)
        return dict(zip(maps, ratio((ranks * used).sum(axis=2), used.sum(axis=1)), strict=True))

    estimates = bootstrap(mean_ranks, checked_patients(patients, len(lesions)), seed=seed)
    ranks = pd.DataFrame(list(estimates.values()))[["value", "low", "high"]]
    tables.append(ranks.assign(method=list(maps), measure="mean_rank", cases=len(lesions), undefined=0))
    return pd.concat(tables, ignore_index=True)
