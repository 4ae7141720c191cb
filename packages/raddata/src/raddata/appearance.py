"""What a set of training images looks like, so that an image unlike them can be refused.

An image is described three ways, none of which depends on brightness or contrast: by a thumbnail, by the directions of
its edges, and by its spread of greys. Each gets a Mahalanobis distance from the training images, and a limit from
training images that the fit left out.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

Floats = NDArray[np.float64]

_SIDE, _THUMBNAIL, _CELLS, _DIRECTIONS, _QUANTILES = 36, 12, 6, 8, 13
_ENDS = np.cumsum([0, _THUMBNAIL**2, _CELLS**2 * _DIRECTIONS, _QUANTILES])
_PARTS = list(map(slice, _ENDS, _ENDS[1:]))
_SHRINKAGES = (1.0, 0.1, 0.05)
"""Added to each variance as a share of their mean, so that slight differences in rare directions do not count."""
_MARGINS = np.array([1.1, 1.1, 1.05, 1.4])
_MOST_IMAGES, _FOLDS, _QUANTILE = 2000, 5, 0.995
_BLANK_SPREAD = 1.5 / 255
_REASONS = (
    "it looks inverted, upside down, or of another body part",
    *(
        f"its {part} unlike the training images' (another modality, body part or view?)"
        for part in ("layout is", "edges are", "greys are")
    ),
)


@dataclass(frozen=True)
class Appearance:
    """The descriptions' mean and whitening matrix, and a limit for each reason to refuse."""

    mean: Floats
    whitener: Floats
    limits: Floats

    @classmethod
    def of(cls, images: Any, positions: ArrayLike | None = None) -> Self:
        """Fit on up to 2,000 of the images (`N x C x H x W` in [0, 1], or cached) at these positions."""
        chosen = np.arange(len(images)) if positions is None else np.asarray(positions)
        if len(chosen) < 3:
            raise ValueError(f"An appearance needs at least 3 images; got {len(chosen)}.")
        chosen = chosen[:: -(-len(chosen) // _MOST_IMAGES)]
        described = _describe(np.asarray(images[at])[0] for at in chosen[:, None])
        # Runs of neighbours are left out together, since they are often one patient's.
        folds = np.array_split(np.arange(len(chosen)), min(_FOLDS, len(chosen)))
        held_out = [_scores(described[fold], *_gaussians(np.delete(described, fold, axis=0))) for fold in folds]
        # Few images show little of the tail, so the margin grows as they get fewer.
        limits = np.quantile(np.concatenate(held_out), _QUANTILE, axis=0) * (_MARGINS + 10 / len(chosen))
        limits[0] = max(limits[0], 1)
        return cls(*_gaussians(described), limits)

    def objections(self, images: ArrayLike) -> list[str]:
        """For each image, why it is unlike the training images; empty if it is like them."""
        pixels = np.asarray(images)
        exceeded = ~(_scores(_describe(pixels), self.mean, self.whitener) <= self.limits)
        return [
            "it is blank" if image.std() < _BLANK_SPREAD else _REASONS[flags.argmax()] if flags.any() else ""
            for image, flags in zip(pixels, exceeded, strict=True)
        ]


def _describe(images: Iterable[NDArray[np.floating]]) -> Floats:
    pictures = (Image.fromarray(image.mean(axis=0, dtype=np.float32)) for image in images)
    small = np.array([picture.resize((_SIDE, _SIDE), Image.Resampling.BOX) for picture in pictures], np.float64)
    layout = _pooled(small, _THUMBNAIL)
    layout = (layout - layout.mean(axis=1, keepdims=True)) / (layout.std(axis=1, keepdims=True) + 1e-6)
    down, across = np.gradient(small, axis=(1, 2))
    strength, angle = np.hypot(down, across), np.arctan2(down, across)
    directions = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False)
    edges = np.hstack(
        [_pooled(strength * np.cos(angle - direction).clip(min=0) ** 4, _CELLS) for direction in directions]
    )
    greys = np.quantile(small, np.linspace(0.02, 0.98, _QUANTILES), axis=(1, 2)).T
    greys = (greys - greys[:, :1]) / (np.ptp(greys, axis=1, keepdims=True) + 1e-6)
    return np.hstack([layout, np.sqrt(edges / (edges.sum(axis=1, keepdims=True) + 1e-9)), greys])


def _pooled(maps: Floats, side: int) -> Floats:
    return maps.reshape(len(maps), side, _SIDE // side, side, -1).mean(axis=(2, 4)).reshape(len(maps), -1)


def _gaussians(described: Floats) -> tuple[Floats, Floats]:
    """The mean, and a matrix with a whitening block for each description."""
    whitener = np.zeros((_ENDS[-1], _ENDS[-1]))
    for part, shrinkage in zip(_PARTS, _SHRINKAGES, strict=True):
        variances, axes = np.linalg.eigh(np.cov(described[:, part], rowvar=False))
        whitener[part, part] = axes / np.sqrt(variances.clip(min=0) + shrinkage * variances.mean() + 1e-12)
    return described.mean(axis=0), whitener


def _scores(described: Floats, mean: Floats, whitener: Floats) -> Floats:
    """Images x reasons. The first score is above 1 where the negative's layout would be more typical."""
    own, negative = ((sign * described - mean) @ whitener for sign in (1, -1))
    distances = [np.linalg.norm(own[:, part], axis=1) for part in _PARTS]
    return np.column_stack([distances[0] / (np.linalg.norm(negative[:, _PARTS[0]], axis=1) + 1e-9), *distances])
