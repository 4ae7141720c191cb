"""RES, the robust explanation loss (Gao et al., 2022), as RXD applies it to lung nodules."""

from abc import abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from explsup.annotations import resampled, to_cells
from explsup.loss import TINY, ExplanationLoss, by_peak, by_range, has_region, mean_over

PAPER_WEIGHT = 0.05
"""RXD's lambda, which goes with `literal=True`."""


class Res(ExplanationLoss):
    """A hinge on the softly binarised map's error, plus the map's L1 distance from an imputed, smooth mask.

    `slack` is the paper's alpha: the share of error that is put down to the annotation. `slope` is its gamma.
    The background counts as unimportant, and weighs as much as the region. With `literal` it counts for nothing,
    as in RXD's Equation 7, so nothing holds a map back from covering the whole image.
    """

    def __init__(self, *, slack: float = 0.003, slope: float = 5.0, literal: bool = False) -> None:
        super().__init__()
        if not (0 <= slack <= 1 and slope > 0):
            raise ValueError(f"slack must be from 0 to 1, and slope above 0; got {slack} and {slope}.")
        self.slack, self.slope, self.literal = slack, slope, literal

    @abstractmethod
    def impute(self, masks: Tensor, inside: Tensor) -> Tensor:
        """The ideal map, from 0 to 1, of masks (N x H x W) whose cells (N x h x w) are `inside`."""

    def measure(self, maps: Tensor, masks: Tensor, weights: Tensor) -> Tensor:
        inside, known = to_cells(masks, (maps.shape[1], maps.shape[2]))
        counted = inside if self.literal else known * has_region(inside)
        outside = counted - inside
        scaled = by_peak(maps) if self.literal else by_range(maps)
        binary = torch.tanh(self.slope * (scaled - best_threshold(scaled, inside, outside)))
        missed = mean_over(1 - binary, inside, weights)
        distance = (scaled - self.impute(masks.nan_to_num(), inside)).abs()
        if self.literal:
            return (missed - self.slack).relu() + mean_over(distance, inside, weights) * inside.sum()
        error = (missed + mean_over(1 + binary, outside, weights)) / 2
        return (error - self.slack).relu() + mean_over(distance, counted, weights)


class ResGaussian(Res):
    """RXD-G: the mask's cells, blurred by a 3 x 3 Gaussian kernel."""

    def impute(self, masks: Tensor, inside: Tensor) -> Tensor:
        taps = inside.new_tensor([0.25, 0.5, 0.25])
        padded = functional.pad(inside[:, None], (1, 1, 1, 1), mode="reflect")
        return by_peak(functional.conv2d(padded, taps.outer(taps)[None, None])[:, 0])


class ResLearnable(Res):
    """RXD-L: one convolution of the mask, trained with the model. Give its `parameters()` to the optimiser.

    The mask is resampled to `stride` pixels a cell, and the kernel spans two cells. It starts as a tent.
    """

    def __init__(self, stride: int = 32, *, slack: float = 0.003, slope: float = 5.0, literal: bool = False) -> None:
        super().__init__(slack=slack, slope=slope, literal=literal)
        if stride < 2 or stride % 2:
            raise ValueError(f"stride must be even and at least 2; got {stride}.")
        tent = 1 - (torch.arange(2 * stride) + 0.5 - stride).abs() / stride
        self.stride, self.kernel = stride, nn.Parameter(tent.outer(tent)[None, None] / stride)

    def impute(self, masks: Tensor, inside: Tensor) -> Tensor:
        fine = resampled(masks, (self.stride * inside.shape[1], self.stride * inside.shape[2]))
        kernel = self.kernel.to(masks.device)
        return by_range(functional.conv2d(fine[:, None], kernel, stride=self.stride, padding=self.stride // 2)[:, 0])


def best_threshold(maps: Tensor, inside: Tensor, outside: Tensor) -> Tensor:
    """The one level with the largest sum of two shares: inside cells at or above it, and outside cells below it.

    One sort and one cumulative sum serve the whole batch. Of equally good levels it takes an inside cell's value.
    """
    levels, order = maps.detach().flatten().sort()
    region, background = (cells.flatten()[order].double() for cells in (inside, outside))
    gains = background / background.sum().clamp(min=TINY) - region / region.sum().clamp(min=TINY)
    below = functional.pad(gains.cumsum(0), (1, 0))[torch.searchsorted(levels, levels)]
    return levels[below.masked_fill(region == 0, -torch.inf).argmax()]
