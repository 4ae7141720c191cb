"""A population of phantom patients, some with several examinations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from raddata.phantoms.chest import LESIONS, MIMICS, Anatomy, draw_chest, plant
from raddata.phantoms.reports import write_report

_LESION_SHARES = (0.3, 0.26, 0.18, 0.14, 0.12)


@dataclass(frozen=True)
class Phantom:
    """One examination, with the truth about it."""

    patient: int
    image: NDArray[np.uint8]
    mask: NDArray[np.bool_]
    lesions: tuple[str, ...]
    large_heart: bool
    report: str
    view: str
    sex: str
    age: int


def chest_phantoms(number: int, size: int = 256, seed: int = 0, prevalence: float = 0.4) -> Iterator[Phantom]:
    """`number` examinations. With the same seed, a shorter series is the start of a longer one."""
    patients = (_examinations(patient, size, seed, prevalence) for patient in count())
    return islice((phantom for examinations in patients for phantom in examinations), number)


def _examinations(patient: int, size: int, seed: int, prevalence: float) -> Iterator[Phantom]:
    generator = np.random.default_rng([seed, patient])
    female, large_heart = generator.random() < 0.5, generator.random() < 0.06
    heart_width = generator.uniform(0.42, 0.48) if large_heart else generator.uniform(0.27, 0.35)
    anatomy = Anatomy(int(generator.integers(2**32)), female, heart_width)
    diseased = generator.random() < prevalence
    number = generator.choice([1, 2], p=[0.7, 0.3]) if diseased else 0
    lesions = tuple(map(str, generator.choice(LESIONS, number, replace=False, p=_LESION_SHARES)))
    mimics = [kind for kind in MIMICS if generator.random() < 0.12]
    spots = [plant(kind, generator) for kind in (*lesions, *mimics)]
    first_age = int(np.clip(generator.normal(64 if diseased else 55, 14), 18, 92))
    for age in range(first_age, first_age + generator.choice([1, 2, 3], p=[0.8, 0.15, 0.05])):
        report = write_report(spots, large_heart, age, female, generator)
        view = "PA" if generator.random() < 0.96 else "AP"
        image, mask = draw_chest(anatomy, spots, size, generator)
        yield Phantom(patient, image, mask, lesions, large_heart, report, view, "F" if female else "M", age)
