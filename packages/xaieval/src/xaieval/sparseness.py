"""How concentrated a map is."""

import numpy as np
from torch import Tensor

from xaieval.maps import Pixels, checked_maps, per_case


def sparseness(maps: Tensor) -> Tensor:
    """The Gini index of each map's magnitudes: near 0 if spread evenly, near 1 if in one pixel, NaN if flat."""
    pixels = checked_maps(maps)
    count = pixels.shape[1]
    rank_weights = (2 * np.arange(1, count + 1) - count - 1) / count

    def gini(case: Pixels) -> float:
        ordered = np.sort(np.abs(case)).astype(np.float64)
        return rank_weights @ ordered / ordered.sum()

    return per_case(gini, pixels)
