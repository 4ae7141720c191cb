"""Figures 9 and 10: whole trees and single paths. And what switching off each prototype does."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from prototrees import PrototypeTree
from prototrees.drawing import draw_path, draw_tree
from radxai.models import load_model
from radxai.page import Case, Findings, Section, Table, number
from radxai.run import Run
from radxai.studies.prototree.outcome import Outcome, model_folder
from radxai.studies.prototree.settings import Settings
from xaieval.classification import mean_auc

PICTURED_FINDINGS = 3
_KINDS = {(1, 1): "a true positive", (0, 1): "a false positive", (1, 0): "a false negative", (0, 0): "a true negative"}
_READING = (
    "Each question shows a patch of a training image, and beside it the place that it comes from. A prototype is "
    "present when the image's nearest patch lies within its radius. The network sees far beyond a box, so a box marks "
    "where the evidence is centred. No radiologist has judged these prototypes. The examples are the first of each "
    "kind among the test images."
)


def pictures(run: Run, outcomes: Sequence[Outcome], settings: Settings) -> tuple[Findings, list[Section]]:
    """For the first findings of each data set, in the first run and the commonest view."""
    sections: list[Section] = []
    effects = []
    for outcome in outcomes:
        task = outcome.task
        if task.run or task.finding not in task.problem.labels.columns[:PICTURED_FINDINGS]:
            continue
        view = task.views[0]
        trees = {size: _tree(run, outcome, size) for size in settings.pictured}
        figures = {
            f"{task.key}-tree{size}": (
                draw_tree(tree),
                f"Figure 9: the tree of complexity {size}, of whose questions pruning left {tree.complexity}.",
            )
            for size, tree in trees.items()
        }
        size = settings.headline_complexity
        title, cases = f"{task.problem.name}: {task.finding}, {view}", _paths(outcome, trees[size], size)
        sections.append(Section(title, [] if sections else [_READING], figures=figures, cases=cases))
        effects += [outcome.keys | {"view": view} | row for row in _switched_off(outcome, trees[size], size)]
    text = (
        "The trees and paths of Figures 9 and 10 show patients, so they are with the example cases. A prototype that "
        "shows an artefact can be switched off, with model.without(number): it is then absent from every image."
    )
    return Findings(Section("Switching off a prototype", [text], [_effect_table(pd.DataFrame(effects))])), sections


def _effect_table(effects: pd.DataFrame) -> Table:
    strongest = effects.sort_values("changed", ascending=False, kind="stable").groupby(["data", "finding"]).head(2)
    shown = pd.DataFrame(
        {
            "Tree": f"{row['data']}: {row['finding']}, {row['view']}",
            "Prototype": row["prototype"],
            "AUC with it": number(row["auc_before"]),
            "AUC without it": number(row["auc"]),
            "Decisions changed": f"{row['changed']:,} of {row['images']:,}",
        }
        for row in strongest.sort_index().to_dict("records")
    )
    caption = (
        "The two prototypes of each drawn tree on which the most test decisions depend. The CSV file has them all."
    )
    return Table("switched_off", effects, shown, caption)


def _tree(run: Run, outcome: Outcome, complexity: int) -> PrototypeTree:
    model = load_model(model_folder(run, outcome.task, complexity, outcome.task.views[0])).model
    assert isinstance(model, PrototypeTree)
    return model


def _paths(outcome: Outcome, tree: PrototypeTree, complexity: int) -> list[Case]:
    task, cases = outcome.task, []
    test = task.positions("test")
    own = np.isin(test, task.positions("test", tree.view))
    for (truth, called), kind in _KINDS.items():
        for at in test[own & (task.labels[test] == truth) & (outcome.answers[complexity].called.numpy() == called)][:1]:
            image = torch.from_numpy(task.problem.images[[at]])
            (explanation,) = tree.explain(image)
            facts = {
                "Label": tree.classes[truth],
                "The path leads to": explanation.label,
                "All paths together": explanation.soft_label,
            }
            title = f"Figure 10: {kind}, {task.problem.cases['id'].iloc[at]}"
            cases.append(Case(title, draw_path(tree, image[0], explanation), facts))
    return cases


@torch.no_grad()
def _switched_off(outcome: Outcome, tree: PrototypeTree, complexity: int) -> list[dict[str, float]]:
    distances, truth = (
        outcome.answers[complexity].distances,
        outcome.task.labels[outcome.task.positions("test", tree.view)],
    )
    assert distances is not None
    before, rows = tree.hard_decisions(distances), []
    for question in tree.router.questions():
        changed = tree.without(question.prototype)
        auc, whole = (mean_auc(truth, model.logits(distances).log_softmax(dim=1)) for model in (changed, tree))
        count = int((changed.hard_decisions(distances) != before).sum())
        rows.append(
            {"prototype": question.prototype, "auc": auc, "auc_before": whole, "changed": count, "images": len(truth)}
        )
    return rows
