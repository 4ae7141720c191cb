"""Chest phantoms of three classes, written as class folders."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from radcore.files import write_text
from raddata.layouts.classfolders import PHANTOM_MARK
from raddata.phantoms.chest import Anatomy, Spot, draw_chest, plant

CLASSES = ("NORMAL", "PNEUMONIA", "COVID19")
_SPLITS = ("train", "test", "train", "val", "train", "test", "train", "train", "test", "train")


def infection_phantom(label: str, patient: int, size: int = 256, seed: int = 0) -> NDArray[np.uint8]:
    """A healthy chest, one with a single consolidation, or one with fainter patches in the periphery of both lungs.

    Body and exposure are drawn alike for every class, so only the lungs tell them apart.
    """
    generator = np.random.default_rng([seed, patient, CLASSES.index(label)])
    uniform = generator.uniform
    anatomy = Anatomy(int(generator.integers(2**32)), generator.random() < 0.5, uniform(0.27, 0.35))
    spots = [plant("pneumonia", generator)] if label == "PNEUMONIA" else []
    if label == "COVID19":
        spots = [
            Spot(
                "pneumonia", side * uniform(0.56, 0.68), y + uniform(-0.1, 0.1), uniform(0.1, 0.17), uniform(0.1, 0.24)
            )
            for side in (-1, 1)
            for y in (-0.15, 0.25)
        ]
    return draw_chest(anatomy, spots, size, generator)[0]


def write_class_folders(folder: Path, per_class: int, size: int = 256, seed: int = 0) -> None:
    """One image per patient, split 60/10/30. `PHANTOM_MARK` comes last, so a tree that has it is whole."""
    for label in CLASSES:
        for patient in range(per_class):
            path = folder / _SPLITS[patient % len(_SPLITS)] / label / f"phantom-{label.lower()}-{patient:04d}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(infection_phantom(label, patient, size, seed)).save(path, compress_level=1)
    write_text(folder / PHANTOM_MARK, "These images are generated. They show nothing clinical.\n")
