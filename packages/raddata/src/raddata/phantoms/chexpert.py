"""Phantoms of a ward, with several findings at once and both frontal views, written as a CheXpert download."""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from radcore.files import write_text
from radcore.tables import write_table
from raddata.layouts.chexpert import PHANTOM_MARK
from raddata.phantoms.chest import OTHER_DISEASES, Anatomy, draw_chest, plant

PREVALENCE = 0.3
_AP_MAGNIFICATION = 1.1
_RACES = {"White": 0.55, "Black or African American": 0.2, "Asian": 0.2, "Unknown": 0.05}


def write_ward_phantoms(folder: Path, number: int, size: int = 256, seed: int = 0) -> None:
    """Write `number` images and their tables. `train.csv` comes last, so a tree that is recognised is whole.

    Cardiomegaly, effusion, pneumonia and pneumothorax occur independently of each other and of the demographics.
    """
    rows = []
    for row, image in islice((found for patient in count(1) for found in _examinations(patient, size, seed)), number):
        file = folder / str(row["Path"])
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(file, quality=95)
        rows.append(row)
    table, people = pd.DataFrame(rows), ["PATIENT", "PRIMARY_RACE"]
    write_text(folder / PHANTOM_MARK, "These images are generated, and show nothing clinical.\n")
    write_table(folder / "CHEXPERT DEMO.csv", table[people].drop_duplicates())
    write_table(folder / "train.csv", table.drop(columns=people))


def _examinations(patient: int, size: int, seed: int) -> Iterator[tuple[dict[str, object], NDArray[np.uint8]]]:
    generator = np.random.default_rng([seed, patient])
    female, age, build = generator.random() < 0.5, int(generator.integers(18, 91)), int(generator.integers(2**32))
    name, race = f"patient{patient:05d}", generator.choice(list(_RACES), p=list(_RACES.values()))
    large_heart = generator.random() < PREVALENCE
    heart_width = generator.uniform(0.34, 0.44) if large_heart else generator.uniform(0.27, 0.35)
    for study in range(1, 2 + (generator.random() < 0.2)):
        view = "AP" if generator.random() < 0.45 else "PA"
        diseases = [kind for kind in OTHER_DISEASES if generator.random() < PREVALENCE]
        anatomy = Anatomy(build, female, heart_width * (_AP_MAGNIFICATION if view == "AP" else 1))
        image, _ = draw_chest(anatomy, [plant(kind, generator) for kind in diseases], size, generator)
        row: dict[str, object] = {
            "Path": f"train/{name}/study{study}/view1_frontal.jpg",
            "Sex": "Female" if female else "Male",
            "Age": age,
            "Frontal/Lateral": "Frontal",
            "AP/PA": view,
            "Cardiomegaly": float(large_heart),
            **{finding: float(kind in diseases) for kind, finding in OTHER_DISEASES.items()},
            "PATIENT": name,
            "PRIMARY_RACE": str(race),
        }
        yield row, image
