"""Percentile intervals that resample whole clusters, such as patients."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Statistics = Callable[[Floats], Mapping[str, Floats]]
"""Maps case weights (resamples x cases) to named values (one per resample), NaN where undefined."""

_WEIGHTS_PER_CHUNK = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """A figure and its interval. NaN means undefined; undefined resamples are left out and counted."""

    value: float
    low: float
    high: float
    undefined_resamples: int = 0


def bootstrap(
    statistics: Statistics, clusters: ArrayLike, *, resamples: int = 1000, confidence: float = 0.95, seed: int = 0
) -> dict[str, Estimate]:
    """Estimate each statistic. A case's weight is the number of times that its cluster was drawn."""
    names, membership = np.unique(np.asarray(clusters), return_inverse=True)
    if not len(names):
        raise ValueError("There are no cases to resample.")
    generator = np.random.default_rng(seed)
    chunk = max(1, _WEIGHTS_PER_CHUNK // len(membership))
    drawn = []
    for start in range(0, resamples, chunk):
        picks = generator.integers(len(names), size=(min(chunk, resamples - start), len(names)))
        counts = np.stack([np.bincount(pick, minlength=len(names)) for pick in picks]).astype(np.float64)
        drawn.append(statistics(counts[:, membership]))
    return {
        name: _estimate(float(value[0]), np.concatenate([part[name] for part in drawn]), confidence)
        for name, value in statistics(np.ones((1, len(membership)))).items()
    }


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide, giving NaN (undefined) where the denominator is zero."""
    top, bottom = np.broadcast_arrays(np.asarray(numerator, np.float64), np.asarray(denominator, np.float64))
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom != 0)


def _estimate(value: float, resampled: Floats, confidence: float) -> Estimate:
    defined = resampled[~np.isnan(resampled)]
    tail = (1 - confidence) / 2
    low, high = np.quantile(defined, [tail, 1 - tail]) if len(defined) else (np.nan, np.nan)
    return Estimate(value, float(low), float(high), len(resampled) - len(defined))
