"""Whether maps (N x H x W) point at the truth (masks, N x H x W).

Each function gives one float64 per case, NaN (undefined) for a flat map or an empty mask. Pixels are ranked by their
signed value. Where equal values straddle a cutoff, the result is the mean over all ways to break the tie.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy import count_nonzero
from numpy.typing import ArrayLike
from torch import Tensor

from xaieval.maps import Mask, Percents, Pixels, checked_maps, checked_masks, cutoffs, per_case, top_counts, top_pixels


def hit_rate(maps: Tensor, masks: Tensor) -> Tensor:
    """The pointing game: 1 if the maximum is inside the mask, 0 if not. The mean over cases is the hit rate."""

    def hit(pixels: Pixels, mask: Mask) -> float:
        peaks = pixels == pixels.max()
        return count_nonzero(peaks & mask) / count_nonzero(peaks)

    return per_case(hit, checked_maps(maps), checked_masks(masks, maps))


def top_share(maps: Tensor, masks: Tensor, percents: Percents) -> Tensor:
    """The share of the top n% of pixels that is inside the mask: N values, or N x len(percents)."""
    all_pixels = checked_maps(maps)
    counts = top_counts(percents, all_pixels.shape[1])

    def shares(pixels: Pixels, mask: Mask) -> list[float]:
        found: list[float] = []
        for count, cutoff in zip(counts, cutoffs(pixels, counts), strict=True):
            above, tied, chance = top_pixels(pixels, count, cutoff)
            found.append((count_nonzero(above & mask) + chance * count_nonzero(tied & mask)) / count)
        return found

    return per_case(shares, all_pixels, checked_masks(masks, maps), np.shape(percents))


def relevance_mass(maps: Tensor, masks: Tensor) -> Tensor:
    """The share of the positive relevance that is inside the mask. Undefined also where there is none."""

    def share(pixels: Pixels, mask: Mask) -> float:
        positive = np.maximum(pixels, 0)
        total = positive.sum()
        return min(1.0, positive[mask].sum() / total) if total else np.nan

    return per_case(share, checked_maps(maps), checked_masks(masks, maps))


def iou(maps: Tensor, masks: Tensor, thresholds: float | Sequence[float] = 0.5) -> Tensor:
    """Intersection over union of the mask and the pixels that reach a threshold, given as a share of the maximum.

    N values, or N x len(thresholds). Undefined also where no pixel is positive.
    """
    levels = np.ravel(thresholds).tolist()
    if not all(0 < level <= 1 for level in levels):
        raise ValueError(f"Thresholds must be above 0 and at most 1; got {thresholds}.")

    def ratios(pixels: Pixels, mask: Mask) -> list[float]:
        peak, inside = pixels.max(), pixels[mask]
        if peak <= 0:
            return [np.nan] * len(levels)
        sizes = [(count_nonzero(inside >= level * peak), count_nonzero(pixels >= level * peak)) for level in levels]
        return [both / (marked + len(inside) - both) for both, marked in sizes]

    return per_case(ratios, checked_maps(maps), checked_masks(masks, maps), np.shape(thresholds))


def box_masks(boxes: Sequence[ArrayLike], size: tuple[int, int]) -> Tensor:
    """Masks of `size` (H, W) from each case's boxes (K x 4: left, top, right, bottom, in pixels).

    A mask holds every pixel that one of its boxes touches, so that a small box never vanishes.
    """
    masks = torch.zeros(len(boxes), *size, dtype=torch.bool)
    for mask, case in zip(masks, boxes, strict=True):
        corners = np.asarray(case, dtype=float)
        if corners.size and (corners.shape[1:] != (4,) or not (corners[:, 2:] > corners[:, :2]).all()):
            raise ValueError(f"Boxes must be rows of left, top, right, bottom with an area; got {corners.tolist()}.")
        for left, top, right, bottom in corners.clip(min=0):
            mask[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
    return masks


def random_maps(like: Tensor, seed: int = 0) -> Tensor:
    """The chance baseline: uniform noise of the same shape."""
    return torch.rand(like.shape, generator=torch.Generator().manual_seed(seed))


def centre_maps(like: Tensor) -> Tensor:
    """The baseline that ignores the image: a centred Gaussian blob whose deviation is a sixth of each side."""
    rows, columns = ((torch.arange(side, dtype=torch.float64) - (side - 1) / 2) * 6 / side for side in like.shape[-2:])
    return torch.exp(-(rows[:, None].square() + columns.square()) / 2).float().expand(like.shape)
