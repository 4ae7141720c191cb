"""What a set of training images looks like, so that an image unlike them can be refused.

An image is described by its layout (a thumbnail) and its texture (the contrast at each scale), neither of which
depends on brightness or contrast. Each gets a Mahalanobis distance from the training images. The limits come from
training images that the fit left out.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

Floats = NDArray[np.float64]

_SIDES = (192, 96, 48, 24, 12)
_MOST_IMAGES, _FOLDS = 2000, 5
_QUANTILE, _MARGIN = 0.995, 1.2
_BLANK_SPREAD = 1.5 / 255
_TEXTURE_FLOOR = 0.01
_REASONS = (
    "it looks inverted, with dark and light exchanged",
    "its layout is unlike the training images (another modality, body part or orientation?)",
    "its texture is unlike the training images (noise, blur or another modality?)",
)


@dataclass(frozen=True)
class Appearance:
    """Means and whitening matrices of the descriptions, and a limit for each reason. It holds no single image."""

    layout_mean: Floats
    layout_whitener: Floats
    texture_mean: Floats
    texture_whitener: Floats
    limits: Floats

    @classmethod
    def of(cls, images: Any, positions: ArrayLike | None = None) -> Self:
        """Fit on up to 2,000 of the images (`N x C x H x W` in [0, 1], or cached) at these positions."""
        chosen = np.arange(len(images)) if positions is None else np.asarray(positions)
        if len(chosen) < 3:
            raise ValueError(f"An appearance needs at least 3 images; got {len(chosen)}.")
        chosen = chosen[:: -(-len(chosen) // _MOST_IMAGES)]
        layouts, textures = _describe(np.asarray(images[chosen[at, None]])[0] for at in range(len(chosen)))
        # Runs of neighbours are left out together, since they are often one patient's.
        parts = np.array_split(np.arange(len(chosen)), min(_FOLDS, len(chosen)))
        held_out = [
            cls._fitted(np.delete(layouts, part, 0), np.delete(textures, part, 0))._scores(
                layouts[part], textures[part]
            )
            for part in parts
        ]
        # Few images show little of the tail, so the margin grows as they get fewer.
        limits = np.quantile(np.concatenate(held_out), _QUANTILE, axis=0) * (_MARGIN + 10 / len(chosen))
        limits[0] = max(limits[0] / _MARGIN, 1)
        return cls._fitted(layouts, textures, limits)

    def objections(self, images: ArrayLike) -> list[str]:
        """For each image, why it is unlike the training images; empty if it is like them."""
        pixels = np.asarray(images)
        exceeded = self._scores(*_describe(pixels)) > self.limits
        return [
            "it is blank" if image.std() < _BLANK_SPREAD else _REASONS[flags.argmax()] if flags.any() else ""
            for image, flags in zip(pixels, exceeded, strict=True)
        ]

    @classmethod
    def _fitted(cls, layouts: Floats, textures: Floats, limits: Floats | None = None) -> Self:
        return cls(*_gaussian(layouts), *_gaussian(textures), np.zeros(len(_REASONS)) if limits is None else limits)

    def _scores(self, layouts: Floats, textures: Floats) -> Floats:
        """Images x reasons. The first score is above 1 where the negative would be more typical than the image."""
        layout, negative = (
            np.linalg.norm((sign * layouts - self.layout_mean) @ self.layout_whitener, axis=1) for sign in (1, -1)
        )
        texture = np.linalg.norm((textures - self.texture_mean) @ self.texture_whitener, axis=1)
        return np.column_stack([layout / (negative + 1e-9), layout, texture])


def _describe(images: Any) -> tuple[Floats, Floats]:
    layouts, textures = [], []
    for image in images:
        picture = Image.fromarray(image.mean(axis=0, dtype=np.float32))
        sides = [side for side in _SIDES if side <= min(picture.size)]
        scales = [np.asarray(picture.resize((side, side), Image.Resampling.BOX), np.float64) for side in sides]
        spread = scales[-1].std() + 1e-6
        layouts.append((scales[-1] - scales[-1].mean()).ravel() / spread)
        steps = [np.abs(np.diff(scale, axis=axis)).mean() for scale in scales for axis in (0, 1)]
        textures.append(np.log(np.array(steps) / spread + _TEXTURE_FLOOR))
    return np.array(layouts), np.array(textures)


def _gaussian(descriptions: Floats) -> tuple[Floats, Floats]:
    """The mean, and a whitening matrix. Shrinkage keeps slight differences in rare directions from counting."""
    variances, directions = np.linalg.eigh(np.cov(descriptions, rowvar=False))
    return descriptions.mean(axis=0), directions / np.sqrt(variances.clip(min=0) + 0.2 * variances.mean() + 1e-9)
