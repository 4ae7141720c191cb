"""Draw a PA chest radiograph as a sum of attenuations. The patient's right (-1) is the image's left."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from raddata.phantoms.canvas import Canvas, Layer, band, edge

LESIONS = ("mass", "nodule", "hilum", "adenopathy", "metastases")
MIMICS = ("granuloma", "nipple")
"""Harmless spots that resemble nodules."""
OTHER_DISEASES = {"pneumonia": "Pneumonia", "effusion": "Pleural Effusion", "pneumothorax": "Pneumothorax"}
_HILUM_X, _HILUM_Y = 0.21, -0.1


@dataclass(frozen=True)
class Anatomy:
    """What stays the same across one patient's images."""

    seed: int
    female: bool
    heart_width: float


@dataclass(frozen=True)
class Spot:
    """A planted lesion or mimic, by its centre, radius and added attenuation."""

    kind: str
    x: float
    y: float
    radius: float
    density: float


def plant(kind: str, generator: np.random.Generator) -> Spot:
    """A random spot of this kind. The faintest are lost in the lung's texture."""
    side, uniform = float(generator.choice([-1, 1])), generator.uniform
    density = uniform(0.07, 0.32)
    if kind == "hilum":
        return Spot(kind, side * (_HILUM_X + 0.04), _HILUM_Y + uniform(-0.04, 0.04), uniform(0.08, 0.13), density)
    if kind == "adenopathy":
        return Spot(kind, side * 0.15, uniform(-0.48, -0.34), uniform(0.08, 0.12), density + 0.06)
    if kind == "pneumonia":
        return Spot(kind, side * uniform(0.42, 0.52), uniform(-0.3, 0.3), uniform(0.2, 0.3), density + 0.05)
    if kind == "effusion":
        return Spot(kind, side * 0.7, uniform(0.2, 0.4), 0.3, 0.45)
    if kind == "pneumothorax":
        return Spot(kind, side * 0.25, uniform(0.0, 0.15), uniform(0.4, 0.48), -0.6 * density)
    if kind == "nipple":
        return Spot(kind, side * uniform(0.45, 0.55), uniform(0.2, 0.3), 0.03, 0.1)
    radius = {"mass": uniform(0.1, 0.16), "granuloma": uniform(0.012, 0.02)}.get(kind, uniform(0.04, 0.065))
    y = uniform(-0.52, 0.25)
    return Spot(kind, side * uniform(0.38, 0.56 + 0.2 * min(y, 0)), y, radius, 0.3 if kind == "granuloma" else density)


def draw_chest(
    anatomy: Anatomy, spots: Sequence[Spot], size: int, generator: np.random.Generator
) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """One exposure, with black borders, and the mask of its lesions."""
    uniform = generator.uniform
    canvas = Canvas(size, uniform(-0.04, 0.04), uniform(0.86, 0.98), (uniform(-0.04, 0.04), uniform(-0.04, 0.04)))
    attenuation, lungs = _body(canvas, anatomy)
    mask = np.zeros((size, size), dtype=bool)
    for spot in spots:
        if spot.kind in OTHER_DISEASES:
            attenuation += spot.density * _disease(canvas, spot, generator) * lungs
            continue
        for shape in _shapes(canvas, spot, generator):
            attenuation += spot.density * shape * (0.25 + 0.75 * lungs)
            mask |= (shape > 0.4) & (spot.kind in LESIONS)
    image = gaussian_filter(attenuation, size / 400).clip(0, None) * uniform(0.9, 1.1)
    image = 0.05 + np.tanh(image ** uniform(1.0, 1.3) * 1.15) + generator.normal(0, uniform(0.004, 0.014), image.shape)
    top, left, bottom, right = (uniform(0, 0.06, 4) * size).astype(int)
    exposed = np.zeros((size, size), dtype=bool)
    exposed[top : size - bottom, left : size - right] = True
    return (image.clip(0, 1) * exposed * 255).astype(np.uint8), mask & exposed


def _body(canvas: Canvas, anatomy: Anatomy) -> tuple[Layer, Layer]:
    """The attenuation of a healthy chest, and how much open lung each pixel shows."""
    generator = np.random.default_rng(anatomy.seed)
    uniform, y, off_centre = generator.uniform, canvas.y, np.abs(canvas.x)
    width, base = uniform(0.72, 0.8), uniform(0.42, 0.56)
    outline = (
        0.2 + (width - 0.02) * edge(y + 0.9 - 0.16 * off_centre, 0.035) + 0.3 * np.exp(-(((y + 0.55) / 0.25) ** 2))
    )
    trunk = np.sqrt((1 - (off_centre / outline) ** 6).clip(0, None))
    cage = edge((1 - (off_centre / width) ** 2.7 - (np.minimum(y - 0.3, 0) / 1.08) ** 4) * 0.3, 0.014)
    above_domes = edge(base + 0.06 * np.tanh(canvas.x * 5) + 1.25 * (off_centre - 0.36) ** 2 - y, 0.012)
    mediastinum = edge(0.105 + 0.5 * np.minimum(y + 0.55, 0) ** 2 + 0.03 * y - off_centre, 0.018)
    heart = canvas.ellipse(0.09 + 0.12 * (y - 0.25), 0.3, anatomy.heart_width, 0.36, 0.014)
    centre = np.maximum.reduce([mediastinum, heart, canvas.ellipse(0.11, -0.37, uniform(0.07, 0.1), 0.09)])
    lungs = cage * above_domes * (1 - 0.85 * centre)
    soft = trunk * (uniform(0.56, 0.66) + 0.16 * edge(y - 0.1, 0.3) + 0.1 * centre)
    soft -= lungs * (0.4 + 0.1 * edge(y - 0.1, 0.3) - 0.13 * (off_centre / width) ** 4)
    soft -= 0.16 * band(canvas.x, 0.03) * edge(-0.27 - y, 0.04)  # trachea
    soft -= uniform(0, 0.22) * canvas.ellipse(0.38, base + 0.21, 0.13, 0.07, 0.02)  # stomach
    if anatomy.female:
        for side in (-1, 1):
            soft += 0.08 * canvas.ellipse(side * 0.52, 0.14, 0.33, 0.27) * edge(y - 0.16, 0.08)
    markings = _vessels(canvas, generator) + 0.014 * canvas.texture(generator, 22)
    return soft + trunk * _bones(canvas, width, generator) + lungs * markings, lungs


def _bones(canvas: Canvas, width: float, generator: np.random.Generator) -> Layer:
    y, off_centre = canvas.y, np.abs(canvas.x)
    across, spacing = np.minimum(off_centre / (width + 0.03), 1), generator.uniform(0.15, 0.175)

    def repeated(offset: Layer, half_width: float) -> Layer:
        return band((offset + spacing / 2) % spacing - spacing / 2, half_width)

    inside = edge((1.1 - (off_centre / width) ** 2.7 - (np.minimum(y - 0.3, 0) / 1.1) ** 4) * 0.3) * edge(0.75 - y, 0.1)
    drop = 0.3 * (1 - np.sqrt(1.001 - across**2))
    posterior = repeated(y + 0.2 * across - 0.24 * across**2 - drop, 0.028)
    anterior = repeated(y + 0.36 * across + drop, 0.034) * edge(across - 0.45, 0.1)
    clavicles = band(y + 0.56 + 0.27 * off_centre + 0.02 * np.sin(9 * off_centre), 0.03) * band(off_centre - 0.46, 0.36)
    spine = band(canvas.x, 0.075) * (1 - 0.45 * repeated(y * 1.3, 0.018))
    shoulders = sum(canvas.ellipse(side * 1.0, -0.56, 0.14, 0.14) for side in (-1, 1))
    return inside * (0.075 * posterior + 0.03 * anterior) + 0.11 * clavicles + 0.12 * spine + 0.1 * shoulders


def _vessels(canvas: Canvas, generator: np.random.Generator) -> Layer:
    """Wavering streaks that fan out from each hilum and fade."""
    outward, downward = np.abs(canvas.x) - _HILUM_X + 0.09, canvas.y - _HILUM_Y
    distance = np.hypot(outward, downward * 0.7)
    direction = np.arctan2(downward, outward) + 0.07 * canvas.texture(generator, 12) + 0.4 * (canvas.x > 0)
    streaks = sum(np.cos(turns * direction + generator.uniform(0, 6.3)).clip(0, None) ** 3 for turns in (9, 14, 23))
    hila = generator.uniform(0.1, 0.2) * np.exp(-((np.hypot(outward - 0.07, downward * 0.5) / 0.085) ** 2))
    return hila + 0.11 * streaks * np.exp(-distance / 0.24) * (1 + 0.4 * canvas.texture(generator, 30))


def _shapes(canvas: Canvas, spot: Spot, generator: np.random.Generator) -> list[Layer]:
    """The lobulated blobs that make up a spot."""
    parts = [spot]
    if spot.kind == "metastases":
        parts += [plant("nodule", generator) for _ in range(generator.integers(4, 9))]
    shapes = []
    for part in parts:
        height = part.radius * (1.7 if part.kind == "adenopathy" else generator.uniform(0.85, 1.2))
        radius = canvas.radius(part.x, part.y, part.radius, height) * (1 + 0.1 * canvas.texture(generator, 20))
        shapes.append(edge(1 - radius, 0.12))
    return shapes


def _disease(canvas: Canvas, spot: Spot, generator: np.random.Generator) -> Layer:
    """Patchy consolidation, fluid with a meniscus, or a rim of air about a collapsed lung."""
    same_side = canvas.x * spot.x > 0
    if spot.kind == "effusion":
        return edge(canvas.y - spot.y - 0.1 + 0.5 * np.abs(canvas.x) ** 4, 0.025) * same_side
    if spot.kind == "pneumothorax":
        return (1 - canvas.ellipse(spot.x, spot.y, spot.radius, 0.7, 0.006)) * same_side
    cloud = canvas.ellipse(spot.x, spot.y, spot.radius, spot.radius, 0.06)
    return cloud * (0.8 + 0.35 * canvas.texture(generator, 40))
