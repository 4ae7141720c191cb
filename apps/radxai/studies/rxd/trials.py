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
from radcore import InputError
from radcore.gradcam import class_scores
from radcore.modes import evaluating
from radcore.seeding import seeded
from raddata import Appearance
from raddata.splits import Positions
from radtrain import Architecture, Classifier, Examples, Network, build_network, predict
from radtrain.backbones import feature_shape
from radtrain.loop import fit
from radxai.lesions import Problem, preprocessing
from radxai.models import Trained
from radxai.run import Run
from radxai.stages import kept_tensors
from radxai.studies.rxd.data import Resized, annotations, natural_sample, outlined, training_sample
from radxai.studies.rxd.plan import DEFAULT, GENESIS, Trial, comparison, guidance, other_baselines, title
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
    """Runs the trials that the run still lacks, each from a copy of one of `starts`."""

    run: Run
    settings: Settings
    problem: Problem
    starts: dict[Architecture, Network]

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
        settings, compared = self.settings, trial in comparison(self.settings)
        swept = "" if compared else f", alpha {trial.slack:g}"
        self.run.say(f"Training {title(trial.method)} on {trial.size} samples, seed {trial.repeat + 1}{swept}")
        if other := other_baselines(settings).get(trial.method):
            schedule = replace(settings.training, learning_rate=other.learning_rate)
            settings = settings.model_copy(
                update={"network": other.network, "passes": other.passes, "training": schedule}
            )
        images = Resized(self.problem.images, settings.network.size)
        network = self._train(trial, settings, images)
        parts = ("validation", "test") if compared else ("validation",)
        measured = {part: self._measure(network, images, self.cases(trial, part)) for part in parts}
        if compared and trial.size == settings.largest and not other:
            model = Classifier(network, self.problem.classes)
            model.choose_threshold(measured["validation"].logits, self.problem.labels[self.cases(trial, "validation")])
            Trained(model, settings.network, preprocessing(settings), self._appearance).save(self.model_folder(trial))
        return {f"{part}_{field}": value for part in parts for field, value in measured[part]._asdict().items()}

    def _train(self, trial: Trial, settings: Settings, images: Resized) -> Network:
        problem, seed, network = self.problem, self._seed(trial), copy.deepcopy(self.starts[settings.network])
        if trial.method == GENESIS:
            network.backbone.load_state_dict(kept_tensors(self.run, "restoration", self._restore))
        loss, weight = guidance(trial, settings, stride=images.size // map_side(network, images.size))
        grad_cam = GradCam(network, network.backbone, head=network.head.linear, second_order=trial.method == DEFAULT)
        sample, validation = training_sample(problem, trial.size, seed), self.cases(trial, "validation")
        columns = {"images": images[sample], "masks": annotations(problem, sample)}

        def validation_auc() -> float:
            return mean_auc(problem.labels[validation], class_scores(predict(network, images, validation, _BATCH)))

        fit(
            nn.ModuleList([network] if loss is None else [network, loss]),
            ExplanationSupervised(grad_cam, loss, weight, explained=1, augment=settings.augment),
            Examples(np.tile(np.arange(trial.size), settings.passes), targets=problem.labels[sample], **columns),
            settings.training,
            validate=validation_auc,
            device=self.run.device,
            seed=seed,
        )
        return network

    def _restore(self) -> dict[str, Tensor]:
        """The backbone after restoration pre-training on crops of the training patients, without their labels."""
        settings, problem = self.settings, self.problem
        cases = natural_sample(problem, problem.fold.train, settings.restoration_cases, settings.seed)
        self.run.say(f"Pre-training by restoration on {len(cases):,} crops")
        with seeded(settings.seed):
            restoration = Restoration(copy.deepcopy(self.starts[settings.network]).backbone, self._images[cases[:1]])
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

    def _measure(self, network: Network, images: Resized, cases: Positions) -> Measured:
        grad_cam, nodules = GradCam(network, network.backbone, head=network.head.linear), outlined(self.problem, cases)
        with evaluating(network), torch.no_grad():
            batches = np.array_split(cases, -(-len(cases) // _BATCH))
            explained = [grad_cam(images[batch].to(self.run.device), 1) for batch in batches]
        logits, coarse = (torch.cat(column).cpu() for column in zip(*explained, strict=True))
        masks = self.problem.lesions[nodules]
        if not len(nodules):
            return Measured(logits, torch.full((1, len(THRESHOLDS)), torch.nan), masks.float())
        maps = functional.interpolate(
            coarse[np.flatnonzero(np.isin(cases, nodules))][:, None].relu(), masks.shape[1:], mode="bilinear"
        )
        return Measured(logits, iou(maps[:, 0], masks, THRESHOLDS), maps[: self.settings.examples, 0])

    def _seed(self, trial: Trial) -> int:
        return 100 * self.settings.seed + trial.repeat

    @cached_property
    def _images(self) -> Resized:
        return Resized(self.problem.images, self.settings.network.size)

    @cached_property
    def _appearance(self) -> Appearance:
        return Appearance.of(self._images, self.problem.fold.train)


def starting_networks(settings: Settings) -> dict[Architecture, Network]:
    """Built before any training, so that a fault in their settings shows at once."""
    architectures = [settings.network, *(other.network for other in settings.other_baselines.values())]
    starts = {shape: build_network(shape, 1, settings.weights, settings.seed) for shape in architectures}
    if any(map_side(network, shape.size) < 2 for shape, network in starts.items()):
        raise InputError("The network's map has one cell. Raise network.size, or set an earlier last_stage.")
    return starts


def map_side(network: Network, size: int) -> int:
    """How many cells a side of the network's map has."""
    return feature_shape(network.backbone, 1, size)[1]
