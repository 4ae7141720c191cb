"""Load and split: the crops, their masks, and one split by patient."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

import raddata
from radcore import InputError
from raddata import Cohort, Fold, Preprocessing
from raddata.crops import Crops, find_crops
from raddata.crops.prostatex import PHANTOM_MARK
from raddata.folder import Folder
from raddata.owntable import find_own_table, read_own_table
from raddata.phantoms.prostate import prostate_phantoms, write_prostatex_layout
from raddata.splits import patient_split
from radxai import intake
from radxai.run import Run
from radxai.studies.prostate_xai.settings import Settings


@dataclass(frozen=True)
class Problem:
    """Everything that training and measuring need, row for row. Label 1 is a lesion."""

    cases: pd.DataFrame
    images: Tensor
    lesions: Tensor
    zones: Tensor
    labels: NDArray[np.int64]
    patients: NDArray[np.str_]
    classes: tuple[str, ...]
    fold: Fold
    synthetic: bool
    description: list[str]

    @property
    def fingerprint(self) -> str:
        return intake.fingerprint([self.images, self.lesions, self.zones, self.labels, *vars(self.fold).values()])


def preprocessing(settings: Settings) -> Preprocessing:
    """What prepares a crop's file for the model."""
    return Preprocessing(settings.network.size, crop_borders=False)


def load_problem(run: Run, settings: Settings) -> Problem:
    """Read, check and split the data, so that any fault in it shows before training."""
    source = run.options.data or _phantom_folder(run, settings)
    crops, cohort = _read(source, run, settings, "data")
    parts = [crops.following(cohort.dataset)]
    if run.options.test_data:
        test_crops, test = _read(run.options.test_data, run, settings, "test_data")
        training, tested = raddata.set_apart(cohort.dataset, test.relabelled(cohort.classes).dataset)
        parts = [crops.following(training), test_crops.following(tested)]
    description = intake.describe(parts[0].dataset)
    description += [line for part in parts[1:] for line in ("Test data:", *intake.describe(part.dataset))]
    for line in description:
        run.say(line)
    cases = pd.concat([part.dataset.cases for part in parts], ignore_index=True)
    try:
        fold, protocol = _split(cases, settings, first_external=len(parts[0].dataset))
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    run.say(protocol)
    images, lesions, zones = (
        torch.from_numpy(np.concatenate([getattr(part, name) for part in parts]))
        for name in ("images", "lesions", "zones")
    )
    return Problem(
        cases=cases,
        images=images[:, None] / 255,
        lesions=lesions,
        zones=zones,
        labels=np.asarray(cases["label"] == cohort.classes[1], np.int64),
        patients=intake.patients(cases),
        classes=cohort.classes,
        fold=fold,
        synthetic=any(part.dataset.synthetic for part in parts),
        description=[*description, protocol],
    )


def _phantom_folder(run: Run, settings: Settings) -> Path:
    folder = run.cache / f"prostate-phantoms-{settings.phantoms}-seed{settings.seed}"
    if not (folder / PHANTOM_MARK).exists():
        run.say(f"Generating {settings.phantoms} prostate phantoms in PROSTATEx's layout")
        write_prostatex_layout(prostate_phantoms(settings.phantoms, settings.seed), folder)
    return folder


def _read(source: Path, run: Run, settings: Settings, role: str) -> tuple[Crops, Cohort]:
    """All the crops, and the cases among them that take part."""

    def skip_or_stop(error: InputError) -> None:
        if not run.options.skip_unreadable:
            raise InputError(f"{error} Pass --skip-unreadable to go on without such cases.") from error
        run.say(f"Skipped {error}")

    found = find_crops(source, seed=settings.seed, on_unreadable=skip_or_stop)
    crops = found.resized(settings.network.size) if found else _own_crops(source.expanduser(), run, settings, role)
    digests = [hashlib.sha256(image.tobytes()).hexdigest() for image in crops.images]
    dataset = replace(crops.dataset, cases=crops.dataset.cases.assign(digest=digests))
    dataset = dataset.keep(~dataset.cases["digest"].duplicated(), "a copy of another image")
    cohort = raddata.lesion_cohort(dataset, settings.uncertain)
    if len(cohort.classes) != 2:
        raise InputError(f"{source}: {len(cohort.classes)} classes, and this study needs two: a lesion or none.")
    return crops, cohort


def _own_crops(source: Path, run: Run, settings: Settings, role: str) -> Crops:
    table = source if source.is_file() else find_own_table(Folder(source))
    if table is None:
        raise InputError(
            f"{source}: unknown layout. Expected PROSTATEx with its masks or findings table, LIDC patch folders, or a "
            "table with image, patient, label and mask columns."
        )
    dataset = read_own_table(table, None if settings.split.casefold() in {"", "official"} else settings.split)
    dataset = replace(dataset, cases=dataset.cases.drop(columns="report", errors="ignore"))
    return Crops.from_files(*intake.decode_all(dataset, preprocessing(settings), run, role))


def _split(cases: pd.DataFrame, settings: Settings, first_external: int) -> tuple[Fold, str]:
    """The split, and a sentence that says how it was made."""
    labels, patients, seed = cases["label"].to_numpy(str), intake.patients(cases), settings.seed
    fold, how = intake.given_fold(cases, settings.split, first_external, seed) or (
        patient_split(labels, patients, settings.test_tenths, seed),
        f"Split {100 - 10 * settings.test_tenths}/{10 * settings.test_tenths} by patient.",
    )
    if missing := set(labels) - set(labels[fold.test]):
        raise InputError(f"the test part has no case of class {str(min(missing))!r}.")
    sizes = f"{len(fold.train):,} images for training, {len(fold.validation):,} for validation"
    return fold, f"{how} There are {sizes} and {len(fold.test):,} for the test."
