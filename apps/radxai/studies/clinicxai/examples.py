"""Example cases with their explanations, mistakes included."""

from itertools import zip_longest

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cbm import ConceptBottleneck
from radxai.page import Case, Section
from radxai.studies.clinicxai.data import Problem
from radxai.studies.clinicxai.outcome import Outcome, fold_numbers, tested
from radxai.studies.clinicxai.settings import Settings
from reportconcepts import highlight

_BARS = 8


def examples(problem: Problem, outcomes: dict[str, Outcome], model: ConceptBottleneck, settings: Settings) -> Section:
    """Test cases of the chosen model's fold, drawn at random from each kind of right and wrong answer in turn."""
    ours, cases = outcomes["cbm"], tested(problem)
    rows = np.random.default_rng(settings.seed).permutation(np.flatnonzero(fold_numbers(problem) == ours.best_fold))
    kinds: dict[tuple[bool, int], list[int]] = {}
    for row in rows.tolist():
        truth = int(problem.labels[cases[row]])
        kinds.setdefault((truth != ours.predictions[row], -truth), []).append(row)
    turns = zip_longest(*(kinds[kind] for kind in sorted(kinds)))
    chosen = [row for turn in turns for row in turn if row is not None][: settings.examples]
    introduction = (
        "Test images that the saved model never trained on. They are drawn at random from its right and wrong answers "
        "in turn, so mistakes are far more frequent here than in the results."
    )
    return Section("Example cases", [introduction], cases=[_case(problem, outcomes, model, row) for row in chosen])


def _case(problem: Problem, outcomes: dict[str, Outcome], model: ConceptBottleneck, row: int) -> Case:
    position = int(tested(problem)[row])
    record, scores = problem.cases.iloc[position], torch.from_numpy(outcomes["cbm"].concept_scores[row])
    (explanation,) = model.explain_scores(scores[None])
    figure = Figure(figsize=(5.4, 2.7))
    picture = figure.add_axes((0, 0, 0.5, 1))
    picture.imshow(problem.images[[position]][0, 0], cmap="gray", vmin=0, vmax=1)
    picture.set_axis_off()
    _draw_scores(figure.add_axes((0.75, 0.15, 0.23, 0.83)), model, scores)
    true_concepts = [name for name, flag in zip(model.concepts, problem.concepts[position], strict=True) if flag == 1]
    facts = {
        "Image": str(record["id"]),
        "Truth": f"{record['label']} (concepts: {', '.join(true_concepts) or 'none'})",
        "ClinicXAI": explanation.label,
        "Top concepts": ", ".join(f"{name} {score:.2f}" for name, score in explanation.top_concepts),
        **({"Tree's path": explanation.path} if explanation.path else {}),
        "Black box": problem.classes[outcomes["baseline"].predictions[row]],
    }
    report = record.get("report")
    marked = highlight(problem.labeller.label(report)) if problem.labeller and isinstance(report, str) else None
    verdict = "rightly called" if explanation.label == record["label"] else "wrongly called"
    return Case(f"{verdict.capitalize()} {explanation.label}", figure, facts, marked)


def _draw_scores(axes: Axes, model: ConceptBottleneck, scores: torch.Tensor) -> None:
    """A bar for each of the highest scores, with a tick at its threshold."""
    order = scores.argsort(descending=True)[:_BARS].flip(0)
    shown, thresholds, rows = scores[order].numpy(), model.thresholds[order].numpy(), range(len(order))
    axes.barh(rows, shown, color=np.where(shown > thresholds, "#d95f02", "#9db4c8"))
    axes.scatter(thresholds, rows, marker="|", s=130, color="black")
    axes.set_yticks(rows, [model.concepts[at][:22] for at in order], size=8, parse_math=False)
    axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"], size=8)
    axes.set_xlabel("score | threshold", size=8, labelpad=1)
    axes.set_xlim(0, 1)
    axes.spines[["top", "right"]].set_visible(False)
