"""Attention alignment: keep a model's evidence within an anatomical prior."""

import torch
from torch import Tensor
from torch.nn import functional

_NO_MASS = 1e-6


def attention_outside(maps: Tensor, prior: Tensor) -> Tensor:
    """The share of each map's positive mass that lies outside the prior; NaN for a map with none.

    `maps` are N x h x w. `prior` is from 0 to 1, H x W or N x H x W, and is averaged down to the maps' cells.
    """
    outside, mass = _masses(maps, prior)
    return torch.where(mass > 0, outside / mass, torch.nan)


def attention_alignment(maps: Tensor, prior: Tensor) -> Tensor:
    """The mean of `attention_outside` as a loss. An empty map costs nothing, so count those when you evaluate."""
    outside, mass = _masses(maps, prior)
    return (outside / (mass + _NO_MASS)).mean()


def checked_prior(prior: Tensor, maps: Tensor) -> Tensor:
    """The prior as float32 `1 x H x W` or `N x H x W`, on the maps' device."""
    if maps.ndim != 3 or prior.ndim not in (2, 3) or prior.shape[:-2].numel() not in (1, len(maps)):
        shapes = f"{tuple(maps.shape)} and {tuple(prior.shape)}"
        raise ValueError(f"Maps must be N x h x w, and the prior H x W or N x H x W; got {shapes}.")
    prior = prior.to(maps.device, torch.float32).reshape(-1, *prior.shape[-2:])
    if not ((prior >= 0) & (prior <= 1)).all():
        raise ValueError("The prior must lie in [0, 1]. Divide an 8-bit mask by 255.")
    return prior


def _masses(maps: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
    allowed = functional.adaptive_avg_pool2d(checked_prior(prior, maps), (maps.shape[1], maps.shape[2]))
    attention = maps.float().relu()
    return (attention * (1 - allowed)).sum(dim=(1, 2)), attention.sum(dim=(1, 2))
