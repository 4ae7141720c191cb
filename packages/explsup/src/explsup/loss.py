"""What every explanation loss shares: its call, its checks, and the scaling of maps."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from explsup.annotations import checked_masks

TINY = 1e-12


class ExplanationLoss(nn.Module, ABC):
    """From signed Grad-CAM maps and their annotations to one number. Subclasses write `measure`."""

    def forward(self, maps: Tensor, masks: Tensor | None, weights: Tensor | None = None) -> Tensor:
        """Maps are N x h x w, and masks N x H x W at any resolution; both may also be N x K x ... for K classes.

        `weights` (N) scale each image's part. Without any annotation the loss is 0, and can still be backpropagated.
        """
        if maps.ndim not in {3, 4} or min(maps.shape[-2:]) < 2:
            raise ValueError(f"Maps must be N x h x w, with at least 2 x 2 cells; their shape is {maps.shape}.")
        if masks is None:
            return 0 * maps.float().sum()
        if maps.ndim == 3 and masks.ndim == 4:
            masks = masks.squeeze(1)
        if masks.shape[:-2] != maps.shape[:-2]:
            raise ValueError(f"There must be one mask for each map; the shapes are {masks.shape} and {maps.shape}.")
        weights = torch.ones(len(maps)) if weights is None else weights
        if weights.shape != maps.shape[:1]:
            raise ValueError(f"There must be one weight for each of the {len(maps)} images; got {weights.shape}.")
        weights = weights.to(maps.device).repeat_interleave(maps.shape[1:-2].numel())
        with torch.autocast(maps.device.type, enabled=False):
            return self.measure(
                maps.float().flatten(0, -3), checked_masks(masks).to(maps.device).flatten(0, -3), weights
            )

    @abstractmethod
    def measure(self, maps: Tensor, masks: Tensor, weights: Tensor) -> Tensor:
        """The loss of float32 maps (N x h x w), masks (N x H x W) and weights (N)."""


def by_range(maps: Tensor) -> Tensor:
    """Each map from its lowest to its highest value, as 0 to 1. Unlike after a ReLU, every cell keeps a gradient."""
    return by_peak(maps - maps.amin(dim=(1, 2), keepdim=True))


def by_peak(maps: Tensor) -> Tensor:
    """The positive part of each map as a share of its peak. A map without one is 0, and has no gradient."""
    peak = maps.amax(dim=(1, 2), keepdim=True)
    return maps.relu() / peak.where(peak > TINY, torch.inf)


def has_region(inside: Tensor) -> Tensor:
    """N x 1 x 1. A map that is scaled to its own range always peaks somewhere, so an empty mask cannot guide it."""
    return (inside.amax(dim=(1, 2), keepdim=True) > 0).float()


def mean_over(errors: Tensor, counted: Tensor, weights: Tensor) -> Tensor:
    """The mean error (N x h x w) of the counted cells, each scaled by its image's weight; 0 if none counts."""
    return (errors * counted * weights[:, None, None]).sum() / counted.sum().clamp(min=TINY)
