"""Example cases with their explanations, mistakes included."""

from itertools import zip_longest

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from cbm import ConceptBottleneck, Explanation, Xcb, smallest_flips
from radxai.page import Case, Section
from radxai.studies.clinicxai.data import Problem
from radxai.studies.clinicxai.outcome import Fitted, Outcome
from radxai.studies.clinicxai.settings import Settings
from reportconcepts import highlight
from xaieval.explainers import Explainer, make_explainer
from xaieval.pictures import overlay

_BARS = 8
_PANEL_INCHES = 2.1
_PANELS_PER_ROW = 4


def examples(problem: Problem, outcomes: dict[str, Outcome], chosen: Fitted, settings: Settings) -> Section:
    """Test cases of the chosen model, drawn at random from each kind of right and wrong answer in turn."""
    labels, predictions = problem.labels[problem.folds[chosen.fold].test].tolist(), chosen.predictions.tolist()
    kinds: dict[tuple[bool, int], list[int]] = {}
    for row in np.random.default_rng(settings.seed).permutation(len(labels)).tolist():
        kinds.setdefault((labels[row] != predictions[row], -labels[row]), []).append(row)
    turns = zip_longest(*(kinds[kind] for kind in sorted(kinds)))
    rows = [row for turn in turns for row in turn if row is not None][: settings.examples]
    introduction = (
        "Test images that the saved model never trained on. They are drawn at random from its right and wrong answers "
        "in turn, so mistakes are far more frequent here than in the results. A bar is a concept's score, orange when "
        "it passes its threshold (the tick). Each concept that passes has a Grad-CAM map of where it was seen."
    )
    gradcam = make_explainer("gradcam", chosen.bottleneck.network, multilabel=True)
    cases = [_case(problem, outcomes, chosen, gradcam, row) for row in rows]
    return Section("Example cases", [introduction], cases=cases)


def textual_explanations(outcomes: dict[str, Outcome], fold: int, image: Tensor) -> dict[str, str]:
    """What a fold's ClinicXAI and XCBs say of one image."""
    (ours,) = outcomes["cbm"].fitted[fold].bottleneck.explain(image)
    facts = {"ClinicXAI": _in_words(ours)}
    if "xcb" in outcomes and isinstance(xcb := outcomes["xcb"].fitted[fold].model, Xcb):
        (theirs,) = xcb.explain(image)
        facts["XCBs"] = f"{theirs.label}: " + ", ".join(f"{word} {logit:+.1f}" for word, logit in theirs.top_concepts)
    return facts


def _in_words(explanation: Explanation) -> str:
    top = ", ".join(f"{name} {score:.2f}" for name, score in explanation.top_concepts)
    return f"{explanation.label}. Top concepts: {top}"


def _case(problem: Problem, outcomes: dict[str, Outcome], chosen: Fitted, gradcam: Explainer, row: int) -> Case:
    position, model = problem.folds[chosen.fold].test[row], chosen.bottleneck
    record, scores = problem.cases.iloc[position], chosen.concept_scores[row, None]
    (explanation,), (flip,) = model.explain_scores(scores), smallest_flips(model, scores)
    true_concepts = [name for name, flag in zip(model.concepts, problem.concepts[position], strict=True) if flag == 1]
    facts = {
        "Image": str(record["id"]),
        "Truth": f"{record['label']} (concepts: {', '.join(true_concepts) or 'none'})",
        "ClinicXAI": _in_words(explanation),
    }
    if explanation.path:
        facts["Tree's path"] = explanation.path
    if flip:
        changes = " and ".join(
            f"{name} were {'present' if there else 'absent'}" for name, there in flip.changes.items()
        )
        facts["Would change"] = f"to {flip.label} if {changes}"
    facts["Black box"] = problem.classes[outcomes["baseline"].fitted[chosen.fold].predictions[row]]
    report = record.get("report")
    marked = highlight(problem.labeller.label(report)) if problem.labeller and isinstance(report, str) else None
    verdict = "Rightly" if explanation.label == record["label"] else "Wrongly"
    picture = _picture(torch.from_numpy(problem.images[[position]]), model, scores[0], gradcam)
    return Case(f"{verdict} called {explanation.label}", picture, facts, marked)


def _picture(image: Tensor, model: ConceptBottleneck, scores: Tensor, gradcam: Explainer) -> Figure:
    """The image, the scores, and a map for each concept that was found."""
    found = [at for at in scores.argsort(descending=True).tolist() if scores[at] > model.thresholds[at]]
    rows, columns = -(-(2 + len(found)) // _PANELS_PER_ROW), min(2 + len(found), _PANELS_PER_ROW)
    figure = Figure(figsize=(_PANEL_INCHES * columns, (_PANEL_INCHES + 0.2) * rows), layout="constrained")
    cells = figure.subfigures(rows, columns, squeeze=False).ravel()
    overlay(plain := cells[0].subplots(), image[0])
    plain.set_title("Image", size=9)
    _draw_scores(cells[1].subplots(), model, scores)
    for cell, concept in zip(cells[2:], found, strict=False):
        overlay(axes := cell.subplots(), image[0], gradcam(image, concept).maps[0])
        axes.set_title(model.concepts[concept], size=9, parse_math=False)
    return figure


def _draw_scores(axes: Axes, model: ConceptBottleneck, scores: Tensor) -> None:
    """A bar for each of the highest scores, with a tick at its threshold."""
    order = scores.argsort(descending=True)[:_BARS].flip(0)
    shown, thresholds, rows = scores[order].numpy(), model.thresholds[order].numpy(), range(len(order))
    axes.barh(rows, shown, color=np.where(shown > thresholds, "#d95f02", "#9db4c8"))
    axes.scatter(thresholds, rows, marker="|", s=110, color="black")
    axes.set_yticks(rows, [model.concepts[at][:20] for at in order], size=7.5, parse_math=False)
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"], size=8)
    axes.set_xlim(0, 1)
    axes.spines[["top", "right"]].set_visible(False)
