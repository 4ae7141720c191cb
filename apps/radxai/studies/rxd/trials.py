"""Fit and measure: one small sample, one method, one model."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from explsup import ExplanationSupervised, GradCam, Restoration
from radcore.gradcam import class_scores
from radcore.modes import evaluating
from radcore.seeding import seeded
from raddata import Appearance
from raddata.splits import Positions
from radtrain import Architecture, Classifier, Examples, Network, predict
from radtrain.loop import fit
from radxai.lesions import Problem, preprocessing
from radxai.models import Trained
from radxai.run import Run
from radxai.stages import kept_tensors
from radxai.studies.rxd.data import Resized, annotations, natural_sample, outlined, training_sample
from radxai.studies.rxd.plan import BASELINE, GENESIS, Trial, comparison, guidance
from radxai.studies.rxd.settings import Settings
from xaieval.classification import mean_auc
from xaieval.localisation import iou
from xaieval.summaries import THRESHOLDS

_BATCH = 64


class Measured(NamedTuple):
    """A model's logit for each case, and for each outlined nodule its IoU at every one of `THRESHOLDS`."""

    logits: Tensor
    ious: Tensor
    maps: Tensor
    """Of the first of those nodules, for the galleries."""


@dataclass(frozen=True)
class Trials:
    """Runs the trials that the run still lacks, each from the same `start`."""

    run: Run
    settings: Settings
    problem: Problem
    start: Network

    def outcome(self, trial: Trial) -> dict[str, Measured]:
        """The measures on `validation` and, for a trial of Table 2, on `test`."""
        kept = kept_tensors(self.run, trial.name, lambda: self._conduct(trial))
        parts = [part for part in ("validation", "test") if f"{part}_logits" in kept]
        return {part: Measured(*(kept[f"{part}_{field}"] for field in Measured._fields)) for part in parts}

    def cases(self, trial: Trial, part: str) -> Positions:
        """The cases that a trial is measured on. The test cases are shuffled once, so the first are a fair sample."""
        if part == "test":
            return np.random.default_rng(self.settings.seed).permutation(self.problem.fold.test)
        return natural_sample(
            self.problem, self.problem.fold.validation, self.settings.validation_cases, self._seed(trial)
        )

    def model_folder(self, trial: Trial) -> Path:
        """Only the models of Table 2 at the largest size are saved."""
        return self.run.folder / "models" / trial.method / str(trial.repeat)

    def _conduct(self, trial: Trial) -> dict[str, Tensor]:
        compared = trial in comparison(self.settings)
        swept = "" if compared else f", alpha {trial.slack:g}"
        self.run.say(f"Training {trial.method} on {trial.size} samples, seed {trial.repeat + 1}{swept}")
        network, architecture = self._train(trial)
        parts = ("validation", "test") if compared else ("validation",)
        measured = {part: self._measure(network, self.cases(trial, part)) for part in parts}
        if compared and trial.size == self.settings.largest:
            model = Classifier(network, self.problem.classes)
            model.choose_threshold(measured["validation"].logits, self.problem.labels[self.cases(trial, "validation")])
            Trained(model, architecture, preprocessing(self.settings), self._appearance).save(self.model_folder(trial))
        return {f"{part}_{field}": value for part in parts for field, value in measured[part]._asdict().items()}

    def _train(self, trial: Trial) -> tuple[Network, Architecture]:
        settings, problem, seed = self.settings, self.problem, self._seed(trial)
        network, architecture, schedule = copy.deepcopy(self.start), settings.network, settings.training
        if trial.method in {BASELINE, GENESIS}:
            architecture = replace(architecture, pooling=settings.unguided.pooling or architecture.pooling)
            schedule = replace(schedule, learning_rate=settings.unguided.learning_rate or schedule.learning_rate)
        if trial.method == GENESIS:
            network.backbone.load_state_dict(kept_tensors(self.run, "restoration", self._restore))
        network.head.pooling = architecture.pooling
        loss, weight = guidance(trial, settings, self._stride)
        sample, validation = training_sample(problem, trial.size, seed), self.cases(trial, "validation")
        columns = {"images": self._images[sample], "masks": annotations(problem, sample)}

        def validation_auc() -> float:
            logits = predict(network, self._images, validation, _BATCH)
            return mean_auc(problem.labels[validation], class_scores(logits))

        fit(
            nn.ModuleList([network] if loss is None else [network, loss]),
            ExplanationSupervised(_grad_cam(network), loss, weight, explained=1, augment=settings.augment),
            Examples(np.tile(np.arange(trial.size), settings.passes), targets=problem.labels[sample], **columns),
            schedule,
            validate=validation_auc,
            device=self.run.device,
            seed=seed,
        )
        return network, architecture

    def _restore(self) -> dict[str, Tensor]:
        """The backbone after restoration pre-training on crops of the training patients, without their labels."""
        settings, problem = self.settings, self.problem
        cases = natural_sample(problem, problem.fold.train, settings.restoration_cases, settings.seed)
        self.run.say(f"Pre-training by restoration on {len(cases):,} crops")
        with seeded(settings.seed):
            restoration = Restoration(copy.deepcopy(self.start).backbone, self._images[cases[:1]])
        fit(
            restoration,
            restoration.objective,
            Examples(cases, images=self._images),
            settings.restoration,
            checkpoint=self.run.work / "restoration.ckpt",
            device=self.run.device,
            seed=settings.seed,
        )
        return restoration.backbone.state_dict()

    def _measure(self, network: Network, cases: Positions) -> Measured:
        grad_cam, nodules = _grad_cam(network), outlined(self.problem, cases)
        with evaluating(network), torch.no_grad():
            batches = np.array_split(cases, -(-len(cases) // _BATCH))
            explained = [grad_cam(self._images[batch].to(self.run.device), 1) for batch in batches]
        logits, coarse = (torch.cat(column).cpu() for column in zip(*explained, strict=True))
        masks = self.problem.lesions[nodules]
        if not len(nodules):
            return Measured(logits, torch.full((1, len(THRESHOLDS)), torch.nan), masks.float())
        maps = functional.interpolate(coarse[np.isin(cases, nodules)][:, None].relu(), masks.shape[1:], mode="bilinear")
        return Measured(logits, iou(maps[:, 0], masks, THRESHOLDS), maps[: self.settings.examples, 0])

    def _seed(self, trial: Trial) -> int:
        return 100 * self.settings.seed + trial.repeat

    @cached_property
    def _images(self) -> Resized:
        return Resized(self.problem.images, self.settings.network.size)

    @cached_property
    def _appearance(self) -> Appearance:
        return Appearance.of(self._images, self.problem.fold.train)

    @cached_property
    def _stride(self) -> int:
        return self.settings.network.size // predict(self.start.backbone, self._images, [0]).shape[2]


def _grad_cam(network: Network) -> GradCam:
    return GradCam(network, network.backbone, head=network.head.linear)
