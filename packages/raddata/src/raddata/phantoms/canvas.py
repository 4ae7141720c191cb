"""Soft-edged shapes on a square whose coordinates run from -1 to 1, with y downwards."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.special import expit

Layer = NDArray[Any]


class Canvas:
    """A grid, which may be turned, scaled and shifted as a patient stands differently for each image."""

    def __init__(self, size: int, angle: float = 0, scale: float = 1, shift: tuple[float, float] = (0, 0)) -> None:
        y, x = (np.mgrid[:size, :size].astype(np.float32) + 0.5) * (2 / size) - 1
        cos, sin = float(np.cos(angle)) / scale, float(np.sin(angle)) / scale
        self.size = size
        self.x: Layer = cos * x + sin * y + shift[0]
        self.y: Layer = cos * y - sin * x + shift[1]

    def radius(self, x: float | Layer, y: float, width: float, height: float) -> Layer:
        """Distance from (x, y), equal to 1 on the ellipse with these half-axes."""
        return np.hypot((self.x - x) / width, (self.y - y) / height)

    def ellipse(self, x: float | Layer, y: float, width: float, height: float, blur: float = 0.012) -> Layer:
        """1 inside and 0 outside."""
        return edge((1 - self.radius(x, y, width, height)) * min(width, height), blur)

    def texture(self, generator: np.random.Generator, cells: int) -> Layer:
        """Smooth noise of about unit deviation, with this many independent cells a side."""
        coarse = Image.fromarray(generator.standard_normal((cells, cells), dtype=np.float32))
        return np.asarray(coarse.resize((self.size, self.size), Image.Resampling.BICUBIC))


def edge(depth: Layer, blur: float = 0.012) -> Layer:
    """A smooth step from 0 to 1 where `depth` turns positive."""
    return expit(depth / blur)


def band(offset: Layer, half_width: float) -> Layer:
    """A flat-topped stripe along the curve where `offset` is zero."""
    return edge(half_width - np.abs(offset), half_width / 4)
