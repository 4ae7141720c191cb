"""Fit: on each fold, the bottleneck and the black box, from the same start and on the same schedule."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from cbm import HEADS, BalancedConceptLoss, ConceptBottleneck, TreeHead
from radcore.decisions import probabilities
from radcore.files import atomic_path
from raddata import Fold
from radtrain import (
    Classifier,
    Examples,
    InsertedLesions,
    Network,
    Supervised,
    balanced_cross_entropy,
    build_network,
    cache_features,
    has_model,
    predict,
    read_model,
    save_model,
)
from radtrain.examples import Rows
from radtrain.loop import fit
from radtrain.objectives import Loss
from radxai.models import Model, Trained, load_model, network_of
from radxai.run import Run
from radxai.studies.clinicxai.data import Problem
from radxai.studies.clinicxai.settings import Settings
from xaieval.classification import mean_auc


@dataclass(frozen=True)
class Fitted:
    """One model of one fold: where it is saved, and its network's logits."""

    folder: Path
    validation_logits: Tensor
    test_logits: Tensor

    def load(self) -> Model:
        return load_model(self.folder).model


@dataclass(frozen=True)
class FoldTrainer:
    """Trains what a fold still lacks."""

    run: Run
    settings: Settings
    problem: Problem
    number: int

    @property
    def fold(self) -> Fold:
        return self.problem.folds[self.number]

    @property
    def work(self) -> Path:
        return self.run.work / f"fold-{self.number}"

    def train_all(self) -> dict[str, Fitted]:
        """Each model by name."""
        fitted = {"cbm": self._stage("cbm", self._bottleneck), "baseline": self._stage("baseline", self._baseline)}
        shutil.rmtree(self.work, ignore_errors=True)
        return fitted

    def _bottleneck(self) -> ConceptBottleneck:
        problem, fold, seed = self.problem, self.fold, self.settings.seed
        concepts, labels = problem.concepts[fold.train], problem.labels[fold.train]
        raised = concepts != 0  # to the label head, a finding that a report only suspects is there
        deciding = TreeHead.fit(raised, labels, seed).routes.any(dim=0)
        loss = BalancedConceptLoss(concepts, torch.where(deciding, self.settings.deciding_concept_weight, 1))
        head = HEADS[self.settings.head].fit(raised, labels, seed)
        # Undersampling thins each fold differently, so the prior comes from all cases outside the test part.
        prior = BalancedConceptLoss(np.delete(problem.concepts, fold.test, axis=0)).prior_logits
        network = self._new_network(len(problem.concept_names))
        model = ConceptBottleneck(network, head, problem.concept_names, problem.classes, prior)
        logits = self._fit("cbm", model, loss, problem.concepts)
        model.choose_thresholds(model.scores_from_logits(logits), problem.concepts[fold.validation])
        return model

    def _baseline(self) -> Classifier:
        labels, classes = self.problem.labels, self.problem.classes
        model = Classifier(self._new_network(1 if len(classes) == 2 else len(classes)), classes)
        logits = self._fit("baseline", model, balanced_cross_entropy(labels[self.fold.train]), labels)
        model.choose_threshold(logits, labels[self.fold.validation])
        return model

    def _stage(self, name: str, train: Callable[[], Model]) -> Fitted:
        """Train and save a model, unless an earlier call did. Its folder is written last, and marks it finished."""
        folder = self.run.folder / "models" / name / str(self.number)
        file = self.run.folder / "private" / "logits" / f"{name}-{self.number}.npz"
        if not (has_model(folder) and file.exists()):
            model = train()
            parts = {part: self._logits(model, getattr(self.fold, part)).numpy() for part in ("validation", "test")}
            with atomic_path(file) as scratch:
                np.savez(scratch, validation=parts["validation"], test=parts["test"])
            Trained(model, self.settings.network, self.problem.preprocessing).save(folder)
        with np.load(file) as logits:
            return Fitted(folder, torch.from_numpy(logits["validation"]), torch.from_numpy(logits["test"]))

    def _fit(self, name: str, model: Model, loss: Loss, targets: Rows) -> Tensor:
        """Train the model's network, and return its validation logits."""
        network, fold, settings = network_of(model).after_stem(), self.fold, self.settings
        examples = Examples(fold.train, images=self._inputs, targets=targets)
        self._say(f"training {name} on {len(fold.train):,} images")

        def validation_auc() -> float:
            return mean_auc(
                self.problem.labels[fold.validation], class_scores(model, self._logits(model, fold.validation))
            )

        fit(
            network,
            Supervised(network, loss, settings.training_crop),
            examples,
            settings.training,
            validate=validation_auc if settings.early_stopping else None,
            checkpoint=self.work / f"{name}.ckpt",
            device=self.run.device,
            seed=settings.seed,
        )
        return self._logits(model, fold.validation)

    def _logits(self, model: Model, positions: np.ndarray) -> Tensor:
        return predict(network_of(model).after_stem(), self._inputs, positions, self.settings.training.batch_size)

    def _new_network(self, outputs: int) -> Network:
        network = build_network(self.settings.network, outputs, self.settings.weights, self.settings.seed)
        if self._pretrained_backbone:
            network.backbone.load_state_dict(self._pretrained_backbone)
        return network.to(self.run.device)

    @cached_property
    def _pretrained_backbone(self) -> dict[str, Tensor]:
        """The backbone after pre-training on this fold's training images, which both models start from."""
        settings, folder = self.settings, self.work / "pretrained"
        if settings.pretraining is None:
            return {}
        if not has_model(folder):
            self._say("pre-training on inserted lesions")
            network = build_network(replace(settings.network, frozen_through=""), 1, settings.weights, settings.seed)
            fit(
                network,
                InsertedLesions(network),
                Examples(self.fold.train, images=self.problem.images),
                settings.pretraining,
                checkpoint=self.work / "pretraining.ckpt",
                device=self.run.device,
                seed=settings.seed,
            )
            save_model(folder, network.backbone, kind="backbone", config={}, preprocessing={})
        return read_model(folder).state

    @cached_property
    def _inputs(self) -> Rows:
        """What the trainable stages take: the images, or the frozen stages' output."""
        if not self.settings.network.frozen_through:
            return self.problem.images
        file = (self.work if self.settings.pretraining else self.run.work) / "features.f16"
        return cache_features(self._new_network(1).stem, self.problem.images, file)

    def _say(self, message: str) -> None:
        self.run.say(f"Fold {self.number + 1} of {len(self.problem.folds)}: {message}")


def class_scores(model: Model, logits: Tensor) -> Tensor:
    """Class probabilities from the network's logits. For a tree, its expected output under the concept scores."""
    if isinstance(model, ConceptBottleneck):
        return model.label_head(model.scores_from_logits(logits))
    return probabilities(logits)
