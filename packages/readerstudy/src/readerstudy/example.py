"""A study of generated blobs with made-up explanations, to try the software. It holds no answers."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from readerstudy.templates import Template
from readerstudy.writing import Case, Pixels, Shown, write_study

LESION, CLEAR = "Lesion", "No lesion"
METHODS = ("Sharp", "Diffuse", "Worded")


def write_example(folder: Path, template: Template, count: int = 28, side: int = 256, **changes: object) -> None:
    """Half of the `count` cases have a lesion. One method has an uncertainty, and one is a text."""
    generator = np.random.default_rng(0)
    fitting = {"cases": count - 4} if template == Template.CLINICXAI else {}
    settings = {"methods": METHODS, "positive": LESION, "synthetic": True, "readers": 3, **fitting, **changes}
    write_study(folder, template, (_case(number, side, generator) for number in range(count)), **settings)


def _case(number: int, side: int, generator: np.random.Generator) -> Case:
    rows, columns = np.ogrid[:side, :side]

    def blob(centre: NDArray[np.float64], width: float) -> NDArray[np.float64]:
        return np.exp(-((rows / side - centre[0]) ** 2 + (columns / side - centre[1]) ** 2) / (2 * width**2))

    def noise(cells: int) -> NDArray[np.float64]:
        coarse = Image.fromarray(generator.normal(size=(cells, cells)).astype(np.float32))
        return np.asarray(coarse.resize((side, side), Image.Resampling.BICUBIC), np.float64)

    present, spot, elsewhere = bool(number % 2), *generator.uniform(0.33, 0.67, (2, 2))
    called = present != (generator.random() < 0.2)
    organ = (3 * blob(np.array([0.5, 0.5]), 0.2) - 0.3).clip(0.15, 1)
    image = organ * (0.6 + 0.06 * noise(16) - 0.25 * present * blob(spot, 0.035)) + 0.025 * noise(side // 2)
    seen = spot if called else elsewhere
    quadrant = f"{'upper' if seen[0] < 0.5 else 'lower'} {'left' if seen[1] < 0.5 else 'right'}"
    explanations = (
        Shown(_grey(blob(seen, 0.04)), _grey(blob(seen, 0.08) - blob(seen, 0.035) + 0.4 * blob(elsewhere, 0.06))),
        Shown(_grey(blob(seen, 0.12) * (0.7 + 0.2 * noise(12)))),
        Shown(text=f"The darkest tissue is in the {quadrant} part of the picture."),
    )
    return Case(
        f"blob{number + 1:03d}",
        LESION if present else CLEAR,
        _grey(image),
        dict(zip(METHODS, explanations, strict=True)),
        prediction=LESION if called else CLEAR,
        mask=blob(spot, 0.035) > 0.3 if present else None,
    )


def _grey(values: NDArray[np.float64]) -> Pixels:
    return np.rint(255 * values.clip(0, 1)).astype(np.uint8)
