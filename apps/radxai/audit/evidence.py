"""The audited cases, and the model's answers to them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

import raddata
from radcore import InputError
from raddata import CachedImages, Cohort, Dataset
from raddata.cohort import LESION_FINDINGS, is_negative
from raddata.findings import one_finding_cohort
from raddata.splits import split_parts
from radxai import intake
from radxai.audit.settings import Settings
from radxai.audit.subject import Subject
from radxai.readout import Readout
from radxai.run import Run
from xaieval.classification import auc


@dataclass(frozen=True)
class Evidence:
    """Row for row. Labels and decisions are positions in the model's classes."""

    subject: Subject
    settings: Settings
    dataset: Dataset
    images: CachedImages
    labels: NDArray[np.int64]
    decisions: NDArray[np.int64]
    scores: NDArray[np.float64]
    unfamiliar: NDArray[np.bool_]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.subject.model.classes

    @property
    def patients(self) -> NDArray[np.str_]:
        return intake.patients(self.dataset.cases)

    @property
    def diseased(self) -> NDArray[np.bool_]:
        """The cases outside the negative class, which is the first unless another is named as such."""
        return self.labels != np.argmax([is_negative(name) for name in self.classes])

    @property
    def boxes(self) -> pd.DataFrame:
        """The boxes of what the model is meant to find."""
        findings = [self.settings.finding] if self.settings.finding else [*LESION_FINDINGS, *self.classes]
        boxes = self.dataset.boxes
        return boxes[boxes["finding"].astype(str).str.casefold().isin([name.casefold() for name in findings])]

    def sample(self, per_class: int, among: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
        """Up to `per_class` random cases of each class."""
        positions = np.arange(len(self.labels)) if among is None else np.flatnonzero(among)
        return intake.class_sample(self.labels, positions, per_class, self.settings.seed)

    def pixels(self, positions: NDArray[np.int64]) -> Tensor:
        return torch.from_numpy(self.images[positions])


def gather(run: Run, settings: Settings, subject: Subject) -> Evidence:
    """Read the data, match its classes to the model's, and run the model once on every image."""
    cohort = _cohort(run, settings, subject.model.classes)
    if not subject.named:
        if len(cohort.classes) > 2:
            raise InputError(f"{run.options.data} has {len(cohort.classes)} classes, and the model two.")
        subject = subject.with_classes(cohort.classes)
    cohort = cohort.relabelled(subject.model.classes)
    dataset, images = intake.decode_all(cohort.dataset, subject.preprocessing, run, "data")
    labels = replace(cohort, dataset=dataset).labels
    if missing := set(cohort.classes) - set(dataset.cases["label"]):
        raise InputError(f"{run.options.data}: none of the audited images is of the class {min(missing)!r}.")
    for line in intake.describe(dataset):
        run.say(line)
    readout, answers, objections = Readout(subject.model.to(run.device)), [], []
    for positions in np.array_split(np.arange(len(labels)), -(-len(labels) // 16)):
        pixels = images[positions]
        with torch.no_grad():
            answers.append(readout(torch.from_numpy(pixels).to(run.device)))
        objections += subject.appearance.objections(pixels) if subject.appearance else [""] * len(pixels)
    decisions, scores = (
        torch.cat([part[name] for part in answers]).cpu().numpy() for name in ("label", "probabilities")
    )
    evidence = Evidence(
        subject, settings, dataset, images, labels, decisions, scores.astype(float), np.array(objections) != ""
    )
    if not subject.named and auc(labels, scores[:, 1], evidence.patients).high < 0.5:
        raise InputError(
            f"The model scores the classes the other way round from “{','.join(cohort.classes)}”. "
            "Name its outputs in their order with --outputs."
        )
    return evidence


def _cohort(run: Run, settings: Settings, classes: tuple[str, ...]) -> Cohort:
    assert run.options.data
    dataset = raddata.read_dataset(run.options.data)
    part = settings.split or ("test" if "split" in dataset.cases else "all")
    if part != "all":
        if "split" not in dataset.cases:
            raise InputError(f"{run.options.data}: there is no supplied split here. Leave out --split.")
        dataset = dataset.keep(split_parts(dataset.cases["split"]) == part, f"not in the {part} part")
    positive = classes[int(not is_negative(classes[1]))]
    if finding := settings.finding or (
        positive if "label" not in dataset.cases and positive in dataset.findings else ""
    ):
        return one_finding_cohort(dataset, finding, settings.uncertain)
    if len(classes) > 2:
        return raddata.single_finding_cohort(dataset, classes, settings.uncertain)
    return raddata.lesion_cohort(dataset, settings.uncertain)
