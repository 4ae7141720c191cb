"""Table II, each concept's AUC, and the drawn tree."""

from dataclasses import asdict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cbm import ConceptBottleneck, TreeHead
from cbm.drawing import draw_tree
from radcore.bootstrap import Estimate
from radxai.page import Findings, Section, Table, interval, number
from radxai.studies.clinicxai import paper
from radxai.studies.clinicxai.data import Problem
from radxai.studies.clinicxai.outcome import Outcome, fold_numbers, tested
from radxai.studies.clinicxai.settings import Settings
from xaieval.classification import auc
from xaieval.concepts import concepts_captured, top_concepts

_OURS, _CONSTANT = "ClinicXAI", "Always the two commonest concepts"


def captured(problem: Problem, outcome: Outcome, settings: Settings) -> Findings:
    """How many true concepts the top two cover, beside a constant answer."""
    cases = tested(problem)
    truth, patients = problem.concepts[cases] == 1, problem.cases["patient"].to_numpy(str)[cases]
    frequencies = np.stack(
        [(np.delete(problem.concepts, fold.test, axis=0) == 1).sum(axis=0) for fold in problem.folds]
    )
    shown = {_OURS: top_concepts(outcome.concept_scores), _CONSTANT: top_concepts(frequencies)[fold_numbers(problem)]}
    groups = {"all images": np.ones(len(cases), bool)}
    groups |= {name: problem.labels[cases] == at for at, name in reversed(list(enumerate(problem.classes)))}

    def measure(flags: NDArray[np.bool_], rows: NDArray[np.bool_]) -> dict[str, Estimate]:
        return concepts_captured(
            truth[rows], flags[rows], patients[rows], resamples=settings.resamples, seed=settings.seed
        )

    figures = {
        name: {group: measure(flags, rows) for group, rows in groups.items() if rows.any()}
        for name, flags in shown.items()
    }
    ours, constant = (figures[name]["all images"]["captured"] for name in (_OURS, _CONSTANT))
    line = (
        f"ClinicXAI's top two concepts capture {interval(ours)} of the true concepts; always naming the two "
        f"commonest captures {number(constant.value)}."
    )
    if not ours.low > constant.value:
        line += " The explanations are not shown to beat that."
    source = "the reports" if problem.labeller else "the data set's findings"
    section = Section(
        "Concepts captured by the explanations (Table II)",
        [
            f"An explanation is the two concepts with the highest scores. Captured is the share of true concepts, from "
            f"{source}, that are among those two; precision is the share of the two that are true. "
            f"{int((~truth.any(axis=1)).sum()):,} images have no true concept, and are left out."
        ],
        [_table_two(figures, with_paper=len(groups) == 3 and bool(np.all([rows.any() for rows in groups.values()])))],
    )
    return Findings(section, {"concepts_captured": ours.value, "constant_concepts_captured": constant.value}, [line])


def _table_two(figures: dict[str, dict[str, dict[str, Estimate]]], with_paper: bool) -> Table:
    data = pd.DataFrame(
        {"model": name, "images": group, "measure": key, **asdict(estimate)}
        for name, groups in figures.items()
        for group, measures in groups.items()
        for key, estimate in measures.items()
    )
    shown = pd.DataFrame(
        {"Measured here": name}
        | {f"Captured: {group}": interval(measures["captured"]) for group, measures in groups.items()}
        | {"Precision": interval(groups["all images"]["precision"])}
        for name, groups in figures.items()
    )
    rows = [(name, *map(number, row)) for name, row in paper.TABLE_II.items()]
    published = pd.DataFrame(rows, columns=shown.columns[:-1]) if with_paper else None
    return Table("table2_concepts_captured", data, shown, "With 95% intervals from resampling patients.", published)


def concept_aucs(problem: Problem, outcome: Outcome, settings: Settings) -> Section:
    """How well each concept is seen in the image."""
    cases = tested(problem)
    patients, rows, shown = problem.cases["patient"].to_numpy(str)[cases], [], []
    for name, truth, scores in zip(
        problem.concept_names, problem.concepts[cases].T, outcome.concept_scores.T, strict=True
    ):
        known, present = truth >= 0, int((truth == 1).sum())
        area = Estimate(np.nan, np.nan, np.nan, settings.resamples)
        if known.any():
            area = auc(truth[known], scores[known], patients[known], resamples=settings.resamples, seed=settings.seed)
        rows.append({"concept": name, "present": present, "unknown": int((~known).sum()), **asdict(area)})
        verdict = "undefined" if np.isnan(area.value) else "yes" if area.low > 0.5 else "not shown"
        shown.append({"Concept": name, "Images with it": present, "AUC": interval(area), "Beats chance": verdict})
    caption = "Chance is 0.5. Images whose report is uncertain about a concept are left out of its row."
    return Section(
        "How well each concept is seen", tables=[Table("concept_auc", pd.DataFrame(rows), pd.DataFrame(shown), caption)]
    )


def tree(model: ConceptBottleneck) -> Section:
    """The chosen model's label head."""
    title = "From concepts to the label"
    if not isinstance(model.label_head, TreeHead):
        return Section(title, [f"The label head is an {model.label_head.kind.upper()}, so there is no tree to draw."])
    caption = (
        "The decision tree of the model that did best on its validation patients, with the number of training cases "
        "at each leaf. A concept counts as present when its score is above its threshold."
    )
    return Section(title, figures={"tree": (draw_tree(model.label_head, model.concepts, model.classes), caption)})
