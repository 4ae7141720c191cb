"""The folds' test predictions, pooled."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from cbm import ConceptBottleneck
from radxai.studies.clinicxai.data import Problem
from radxai.studies.clinicxai.training import Fitted, class_scores
from xaieval.classification import mean_auc


@dataclass(frozen=True)
class Outcome:
    """One kind of model's answers, in the order of `tested`."""

    fitted: Sequence[Fitted]
    scores: NDArray[np.float32]
    predictions: NDArray[np.int64]
    concept_scores: NDArray[np.float32]
    """No columns for a black box."""
    validation_aucs: list[float]

    @property
    def best_fold(self) -> int:
        """The fold whose model did best on its own validation cases."""
        return int(np.argmax(self.validation_aucs))

    @property
    def best_folder(self) -> Path:
        return self.fitted[self.best_fold].folder


def tested(problem: Problem) -> NDArray[np.int64]:
    """The positions of the tested cases, fold after fold."""
    return np.concatenate([fold.test for fold in problem.folds])


def fold_numbers(problem: Problem) -> NDArray[np.int64]:
    """The fold of each of `tested`."""
    return np.repeat(np.arange(len(problem.folds)), [len(fold.test) for fold in problem.folds])


def pool(problem: Problem, fitted: Sequence[Fitted]) -> Outcome:
    """Apply each fold's own head and thresholds to its test cases."""
    rows, validation_aucs = [], []
    for fold, result in zip(problem.folds, fitted, strict=True):
        model, logits = result.load(), result.test_logits
        if isinstance(model, ConceptBottleneck):
            concepts = model.scores_from_logits(logits)
            rows.append((class_scores(model, logits), model.decide_from_scores(concepts), concepts))
        else:
            rows.append((class_scores(model, logits), model.decide_from_logits(logits), logits[:, :0]))
        validation_aucs.append(mean_auc(problem.labels[fold.validation], class_scores(model, result.validation_logits)))
    scores, predictions, concept_scores = (torch.cat(column).numpy() for column in zip(*rows, strict=True))
    return Outcome(fitted, scores, predictions, concept_scores, validation_aucs)


def prediction_table(problem: Problem, outcomes: dict[str, Outcome]) -> pd.DataFrame:
    """A row per tested image. It names patients."""
    table = problem.cases.iloc[tested(problem)][["id", "patient", "label"]].assign(fold=fold_numbers(problem))
    for name, outcome in outcomes.items():
        table[f"{name}_label"] = np.array(problem.classes)[outcome.predictions]
        table[[f"{name}_p_{label}" for label in problem.classes]] = outcome.scores
    table[[f"c_{concept}" for concept in problem.concept_names]] = outcomes["cbm"].concept_scores
    return table
