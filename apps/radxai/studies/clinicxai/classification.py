"""Table III: how well each model classifies."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from radcore.bootstrap import Estimate
from radxai.page import Findings, Section, Table, interval, number
from radxai.studies.clinicxai import paper
from radxai.studies.clinicxai.data import Problem
from radxai.studies.clinicxai.outcome import NAMES, Outcome, capitalised, fold_numbers, tested
from radxai.studies.clinicxai.settings import Settings
from xaieval.classification import auc_difference, classification_report


def classification(problem: Problem, outcomes: dict[str, Outcome], settings: Settings) -> Findings:
    """Pooled out-of-fold figures, beside the majority class and the paper."""
    cases, folds, classes = tested(problem), fold_numbers(problem), problem.classes
    labels, patients = problem.labels[cases], problem.patients[cases]
    commonest = np.array([np.bincount(problem.labels[fold.validation]).argmax() for fold in problem.folds])[folds]
    answers = {name: (outcome.predictions, outcome.scores) for name, outcome in outcomes.items()}
    answers["majority"] = (commonest, np.zeros((len(cases), len(classes)), np.float32))

    def report(name: str, rows: np.ndarray | slice, resamples: int) -> dict[str, Estimate]:
        predictions, scores = (column[rows] for column in answers[name])
        return classification_report(
            labels[rows], predictions, scores, patients[rows], classes, resamples=resamples, seed=settings.seed
        )

    pooled = {name: report(name, slice(None), settings.resamples) for name in answers}
    per_fold = pd.DataFrame(
        {"model": name, "fold": fold} | {key: found.value for key, found in report(name, folds == fold, 1).items()}
        for name in outcomes
        for fold in range(len(problem.folds))
    )
    summary = [_verdict(name, pooled[name], pooled["majority"]) for name in ("cbm", "baseline")]
    if len(classes) == 2:
        ours, theirs = (outcomes[name].scores[:, 1] for name in ("cbm", "baseline"))
        gap = auc_difference(labels, ours, theirs, patients, resamples=settings.resamples, seed=settings.seed)
        finding = "a gain" if gap.low > 0 else "a loss" if gap.high < 0 else "no clear difference"
        summary.append(f"ClinicXAI's AUC less the black box's is {interval(gap)}: {finding}.")
    scope = f"for {classes[1]}" if len(classes) == 2 else "means over the classes"
    rival = "XCBs, the paper's third model, " + (
        "learns its own concepts from the reports." if "xcb" in outcomes else "needs reports, and was not run."
    )
    section = Section(
        "Classification (Table III)",
        [
            "ClinicXAI first scores each clinical concept in the image, and then derives its label from the concepts "
            "alone. The black box is the same network trained directly on the label. " + rival,
            f"Precision (positive predictive value), recall (sensitivity), F1 and AUC are {scope}. Thresholds were "
            "chosen on validation patients. A tree gives too few distinct scores for an AUC, so ClinicXAI's AUC uses "
            "its expected output under the concept scores; its other figures use its actual decisions.",
        ],
        [_table_three(pooled, classes, len(cases)), Table("classification_by_fold", per_fold)],
    )
    headline = {f"{name}_{key}": pooled[name][key].value for name in outcomes for key in ("auc", "f1")}
    return Findings(section, headline, summary)


def _verdict(name: str, figures: dict[str, Estimate], majority: dict[str, Estimate]) -> str:
    line = f"{capitalised(NAMES[name])}: AUC {interval(figures['auc'])}, F1 {interval(figures['f1'])}."
    if not figures["auc"].low > 0.5:
        return f"{line} This is not shown to beat chance."
    if not figures["accuracy"].value > majority["accuracy"].value:
        return f"{line} Its accuracy does not beat always answering the commonest class."
    return line


def _table_three(pooled: dict[str, dict[str, Estimate]], classes: tuple[str, ...], cases: int) -> Table:
    titles = {"auc": "AUC", "precision": "Precision", "recall": "Recall", "f1": "F1"}
    titles |= {f"accuracy: {name}": f"Accuracy: {name}" for name in reversed(classes)} | {"accuracy": "Accuracy, all"}
    data = pd.DataFrame(
        {"model": name, "measure": key, **asdict(figures[key])} for name, figures in pooled.items() for key in titles
    )
    shown = pd.DataFrame(
        {"Measured here": capitalised(NAMES[name])} | {title: interval(figures[key]) for key, title in titles.items()}
        for name, figures in pooled.items()
    )
    published = None
    if len(classes) == 2:
        columns = [shown.columns[0], *shown.columns[2:]]
        published = pd.DataFrame([(name, *map(number, row)) for name, row in paper.TABLE_III.items()], columns=columns)
    caption = f"{cases:,} test images, pooled over the folds, with 95% intervals from resampling patients."
    return Table("table3_classification", data, shown, caption, published)
