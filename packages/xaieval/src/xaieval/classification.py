"""Precision, recall, F1, accuracy and AUC, with intervals that resample patients."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radcore.bootstrap import Estimate, Floats, bootstrap, ratio


def classification_report(
    labels: ArrayLike,
    predictions: ArrayLike,
    scores: ArrayLike,
    patients: ArrayLike,
    classes: Sequence[str],
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> dict[str, Estimate]:
    """`precision`, `recall`, `f1`, `auc`, `accuracy`, `balanced_accuracy`, and `accuracy: NAME` for each class.

    `labels` and `predictions` are positions in `classes`, and `scores` has a column for each. With two classes the
    first four figures are the second class's; with more they are means over the classes, each against the rest.
    A figure with nothing to divide by, such as the precision of a class that is never predicted, is NaN.
    """
    truth, called = _one_hot(labels, len(classes)), _one_hot(predictions, len(classes))
    columns = _checked_scores(scores, truth.shape)
    scored = [1] if len(classes) == 2 else list(range(len(classes)))
    rankings = [_Ranking(truth[:, at] > 0, columns[:, at]) for at in scored]

    def statistics(weights: Floats) -> dict[str, Floats]:
        hits, actual, predicted = weights @ (truth * called), weights @ truth, weights @ called
        recall = ratio(hits, actual)
        return {
            "precision": ratio(hits, predicted)[:, scored].mean(axis=1),
            "recall": recall[:, scored].mean(axis=1),
            "f1": ratio(2 * hits, actual + predicted)[:, scored].mean(axis=1),
            "auc": np.mean([ranking.auc(weights) for ranking in rankings], axis=0),
            "accuracy": ratio(hits.sum(axis=1), actual.sum(axis=1)),
            "balanced_accuracy": recall.mean(axis=1),
            **{f"accuracy: {name}": recall[:, at] for at, name in enumerate(classes)},
        }

    return bootstrap(statistics, patients, resamples=resamples, seed=seed)


def auc(truth: ArrayLike, scores: ArrayLike, patients: ArrayLike, *, resamples: int = 1000, seed: int = 0) -> Estimate:
    """The area under the ROC curve of one yes-or-no truth; NaN without both answers."""
    positive = np.asarray(truth, dtype=bool)
    ranking = _Ranking(positive, _checked_scores(scores, positive.shape))
    return bootstrap(lambda weights: {"auc": ranking.auc(weights)}, patients, resamples=resamples, seed=seed)["auc"]


def mean_auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The AUC of each class against the rest, averaged, without an interval. `scores` has a column per class."""
    columns = np.asarray(scores, dtype=np.float64)
    truth, once = _one_hot(labels, columns.shape[1]) > 0, np.ones((1, len(columns)))
    return float(np.mean([_Ranking(*pair).auc(once) for pair in zip(truth.T, columns.T, strict=True)]))


def auc_difference(
    truth: ArrayLike, scores: ArrayLike, others: ArrayLike, patients: ArrayLike, *, resamples: int = 1000, seed: int = 0
) -> Estimate:
    """One model's AUC less another's on the same cases, resampled together."""
    positive = np.asarray(truth, dtype=bool)
    first, second = (_Ranking(positive, _checked_scores(column, positive.shape)) for column in (scores, others))

    def statistics(weights: Floats) -> dict[str, Floats]:
        return {"difference": first.auc(weights) - second.auc(weights)}

    return bootstrap(statistics, patients, resamples=resamples, seed=seed)["difference"]


def class_averaged_mean(
    values: ArrayLike,
    labels: ArrayLike,
    patients: ArrayLike,
    classes: ArrayLike,
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> Estimate:
    """The mean over `classes` of each one's mean value; NaN if a class has no case."""
    members = np.equal.outer(np.asarray(labels), np.asarray(classes)).astype(np.float64)
    totals = members * np.asarray(values, dtype=np.float64)[:, None]

    def statistics(weights: Floats) -> dict[str, Floats]:
        return {"mean": ratio(weights @ totals, weights @ members).mean(axis=1)}

    return bootstrap(statistics, patients, resamples=resamples, seed=seed)["mean"]


class _Ranking:
    """Cases sorted once, so that each resample's Mann-Whitney statistic takes linear time."""

    def __init__(self, positive: NDArray[np.bool_], scores: Floats) -> None:
        self.positives = np.flatnonzero(positive)
        self.negatives = np.flatnonzero(~positive)[np.argsort(scores[~positive])]
        self.below = np.searchsorted(scores[self.negatives], scores[positive], side="left")
        self.not_above = np.searchsorted(scores[self.negatives], scores[positive], side="right")

    def auc(self, weights: Floats) -> Floats:
        lower = np.pad(weights[:, self.negatives].cumsum(axis=1), ((0, 0), (1, 0)))
        positives = weights[:, self.positives]
        wins = (positives * (lower[:, self.below] + lower[:, self.not_above])).sum(axis=1) / 2
        return ratio(wins, positives.sum(axis=1) * lower[:, -1])


def _one_hot(labels: ArrayLike, classes: int) -> Floats:
    labels = np.asarray(labels)
    if labels.ndim != 1 or not np.isin(labels, range(classes)).all():
        raise ValueError(f"Labels and predictions must be class numbers from 0 to {classes - 1}, one for each case.")
    return np.eye(classes)[labels.astype(int)]


def _checked_scores(scores: ArrayLike, shape: tuple[int, ...]) -> Floats:
    values = np.asarray(scores, dtype=np.float64)
    if values.shape != shape or np.isnan(values).any():
        raise ValueError(f"Scores must have the shape {shape} and no NaN; their shape is {values.shape}.")
    return values
