"""The folds' test predictions, pooled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from cbm import ConceptBottleneck, Xcb
from radcore.decisions import probabilities
from radcore.modes import evaluating
from radxai.models import Model, load_model
from radxai.studies.clinicxai.data import Problem
from xaieval.classification import mean_auc

NAMES = {
    "cbm": "ClinicXAI",
    "baseline": "the black box",
    "xcb": "XCBs",
    "hardened": "hardened ClinicXAI",
    "majority": "always the commonest class",
}


@dataclass(frozen=True)
class Fitted:
    """One model of one fold: where it is saved, and its network's logits on the fold's held-out parts."""

    fold: int
    folder: Path
    validation: Tensor
    test: Tensor

    @cached_property
    def model(self) -> Model:
        return load_model(self.folder).model

    @property
    def bottleneck(self) -> ConceptBottleneck:
        assert isinstance(self.model, ConceptBottleneck)
        return self.model

    @property
    def scores(self) -> Tensor:
        """The test cases' class probabilities."""
        return class_scores(self.model, self.test)

    @property
    def predictions(self) -> Tensor:
        """The model's decisions on the test cases."""
        return self.scores.argmax(dim=1) if isinstance(self.model, Xcb) else self.model.decide_from_logits(self.test)

    @property
    def concept_scores(self) -> Tensor:
        """The test cases' concept probabilities, for a bottleneck."""
        return self.bottleneck.scores_from_logits(self.test)


@dataclass(frozen=True)
class Outcome:
    """One kind of model over all folds. Its arrays are in the order of `tested`."""

    fitted: Sequence[Fitted]

    @cached_property
    def scores(self) -> NDArray[np.float32]:
        return torch.cat([fold.scores for fold in self.fitted]).numpy()

    @cached_property
    def predictions(self) -> NDArray[np.int64]:
        return torch.cat([fold.predictions for fold in self.fitted]).numpy()

    @cached_property
    def concept_scores(self) -> NDArray[np.float32]:
        return torch.cat([fold.concept_scores for fold in self.fitted]).numpy()

    def best(self, problem: Problem) -> Fitted:
        """The model that did best on its own validation cases."""

        def validation_auc(fitted: Fitted) -> float:
            labels = problem.labels[problem.folds[fitted.fold].validation]
            return mean_auc(labels, class_scores(fitted.model, fitted.validation))

        return max(self.fitted, key=validation_auc)


@torch.no_grad()
def class_scores(model: Model, logits: Tensor) -> Tensor:
    """Class probabilities from the network's logits. For a tree, its expected output under the concept scores."""
    if isinstance(model, ConceptBottleneck):
        return model.label_head(model.scores_from_logits(logits))
    if isinstance(model, Xcb):
        with evaluating(model):
            logits = model.image_classifier(model.binarise(logits))
    return probabilities(logits)


def tested(problem: Problem) -> NDArray[np.int64]:
    """The positions of the tested cases, fold after fold."""
    return np.concatenate([fold.test for fold in problem.folds])


def fold_numbers(problem: Problem) -> NDArray[np.int64]:
    """The fold of each of `tested`."""
    return np.repeat(np.arange(len(problem.folds)), [len(fold.test) for fold in problem.folds])


def prediction_table(problem: Problem, outcomes: dict[str, Outcome]) -> pd.DataFrame:
    """A row per tested image. It names patients."""
    table = problem.cases.iloc[tested(problem)][["id", "patient", "label"]].assign(fold=fold_numbers(problem))
    for name, outcome in outcomes.items():
        table[f"{name}_label"] = np.array(problem.classes)[outcome.predictions]
        table[[f"{name}_p_{label}" for label in problem.classes]] = outcome.scores
    table[[f"c_{concept}" for concept in problem.concept_names]] = outcomes["cbm"].concept_scores
    return table


def capitalised(name: str) -> str:
    """A model's name at the start of a sentence or row."""
    return name[0].upper() + name[1:]
