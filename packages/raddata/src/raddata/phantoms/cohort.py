"""A population of phantom patients, some with several examinations."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
from numpy.typing import NDArray

from raddata.phantoms.chest import LESIONS, MIMICS, OTHER_DISEASES, Anatomy, draw_chest, plant
from raddata.phantoms.reports import write_report

_LESION_SHARES = (0.3, 0.26, 0.18, 0.14, 0.12)


@dataclass(frozen=True)
class Phantom:
    """One examination, with the truth about it."""

    patient: int
    image: NDArray[np.uint8]
    mask: NDArray[np.bool_]
    lesions: tuple[str, ...]
    finding: str
    """The label that MIMIC-CXR would give it."""
    report: str
    view: str
    sex: str
    age: int


def chest_phantoms(
    number: int, size: int = 256, seed: int = 0, prevalence: float = 0.4, other_diseases: float = 0.06
) -> Iterator[Phantom]:
    """`number` examinations. With the same seed, a shorter series is the start of a longer one.

    `prevalence` is the share of patients with a lesion. `other_diseases` is the share of the rest who have
    cardiomegaly, pneumonia, an effusion or a pneumothorax.
    """
    patients = (_examinations(patient, size, seed, prevalence, other_diseases) for patient in count())
    return islice((phantom for examinations in patients for phantom in examinations), number)


def _examinations(patient: int, size: int, seed: int, prevalence: float, other_diseases: float) -> Iterator[Phantom]:
    generator = np.random.default_rng([seed, patient])
    female, diseased = generator.random() < 0.5, generator.random() < prevalence
    has_other = not diseased and generator.random() < other_diseases
    other = str(generator.choice([*OTHER_DISEASES, "large heart"])) if has_other else ""
    large_heart, diseases = other == "large heart", [other] if other in OTHER_DISEASES else []
    finding = "Lung Lesion" if diseased else "Cardiomegaly" if large_heart else OTHER_DISEASES.get(other, "No Finding")
    heart_width = generator.uniform(0.42, 0.48) if large_heart else generator.uniform(0.27, 0.35)
    anatomy = Anatomy(int(generator.integers(2**32)), female, heart_width)
    number = generator.choice([1, 2], p=[0.7, 0.3]) if diseased else 0
    lesions = tuple(map(str, generator.choice(LESIONS, number, replace=False, p=_LESION_SHARES)))
    mimics = [kind for kind in MIMICS if generator.random() < 0.12]
    spots = [plant(kind, generator) for kind in (*lesions, *diseases, *mimics)]
    first_age = int(np.clip(generator.normal(64 if diseased else 55, 14), 18, 92))
    for age in range(first_age, first_age + generator.choice([1, 2, 3], p=[0.8, 0.15, 0.05])):
        report = write_report(spots, large_heart, age, female, generator)
        view = "PA" if generator.random() < 0.96 else "AP"
        image, mask = draw_chest(anatomy, spots, size, generator)
        yield Phantom(patient, image, mask, lesions, finding, report, view, "F" if female else "M", age)
