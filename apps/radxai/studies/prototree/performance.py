"""Table 2 and Figures 3 to 6: AUC against interpretation complexity. And how faithful the paths are."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd
import torch

from prototrees import fidelity
from radxai.page import Findings, Section, Table, number
from radxai.studies.prototree import paper
from radxai.studies.prototree.charts import against_complexity, regression_table, with_interval
from radxai.studies.prototree.data import slugs
from radxai.studies.prototree.outcome import BASELINE, Outcome, model_title
from radxai.studies.prototree.settings import Settings
from xaieval.multilabel import MEAN, auc_table
from xaieval.regression import regressions

_AS_LINES = {"auc": "value", "auc_low": "low", "auc_high": "high"}


def measure_aucs(outcomes: Sequence[Outcome], settings: Settings) -> pd.DataFrame:
    """`xaieval.multilabel.auc_table` for each data set and run, with the `complexity` of each model."""
    tables = []
    for (name, number_of_run), group in groupby(outcomes, lambda one: (one.task.problem.name, one.task.run)):
        members = list(group)
        problem = members[0].task.problem
        test = problem.folds[number_of_run].test
        labels = problem.labels.iloc[test]
        scores = {str(size): np.zeros(labels.shape) for size in members[0].answers}
        for column, outcome in enumerate(members):
            for size, answers in outcome.answers.items():
                scores[str(size)][labels.iloc[:, column] >= 0, column] = answers.scores.numpy()
        patients = problem.cases["patient"].to_numpy(str)[test]
        table = auc_table(
            labels, scores, patients, reference=str(BASELINE), resamples=settings.resamples, seed=settings.seed
        )
        keys = pd.DataFrame({"data": name, "run": number_of_run, "complexity": table.pop("model").astype(int)})
        tables.append(keys.join(table))
    return pd.concat(tables, ignore_index=True)


def performance(aucs: pd.DataFrame, settings: Settings) -> Findings:
    """The trees beside the baseline, on the same test images."""
    averaged = aucs.drop(columns="run").groupby(["data", "finding", "complexity"], sort=False, as_index=False).mean()
    means, each = (averaged[(averaged["finding"] == MEAN) == wanted] for wanted in (True, False))
    chosen = means[means["complexity"] == settings.headline_complexity]
    headline = {
        "baseline_auc": float(means.loc[means["complexity"] == BASELINE, "auc"].mean()),
        "tree_auc": float(chosen["auc"].mean()),
    }
    summary = [
        f"{row['data']}: trees of complexity {row['complexity']} have a mean AUC of {number(row['auc'])}, and the "
        f"baseline {number(row['auc'] - row['lead'])}. The difference is "
        f"{with_interval(row['lead'], row['lead_low'], row['lead_high'])}{_verdict(row['lead_low'], row['lead_high'])}."
        for row in chosen.to_dict("records")
    ]
    trees = aucs[(aucs["complexity"] != BASELINE) & (aucs["finding"] != MEAN)]
    lines = regressions(trees, "complexity", "auc", ["data", "finding"])
    intervals = f"95% intervals from resampling patients{', averaged over the runs' * (settings.runs > 1)}"
    tables = [
        _table_2(means, each, intervals),
        Table("auc", aucs, _across_models(each, ["data", "finding"]), f"Each finding's AUC, with {intervals}."),
        regression_table("auc_regressions", lines, "finding", "Least squares of AUC on complexity."),
    ]
    figures = {
        f"auc-{slugs([str(name)])[0]}": (
            against_complexity(_panels(rows, "finding"), "AUC"),
            f"Figures 3 to 5: each finding in {name}. The band is the trees' 95% interval.",
        )
        for name, rows in each.groupby("data", sort=False)
    }
    figures["auc-mean"] = against_complexity(_panels(means, "data"), "Mean AUC"), "Figure 6: the mean of the findings."
    text = (
        "Interpretation complexity (IC) is a tree's number of questions before pruning. The baseline sees both views, "
        "and each test image goes to the tree of its own view. Every figure is that of the pruned and projected trees, "
        "the ones that the pictures show. Guessing gives an AUC of 0.5."
    )
    return Findings(Section("Performance (Table 2)", [text], tables, figures), headline, summary)


def faithfulness(outcomes: Sequence[Outcome], settings: Settings) -> Findings:
    """How often the one path that is drawn gives the decision of the whole soft tree."""
    each = pd.DataFrame(
        outcome.keys | _fidelity([outcome], size) for outcome in outcomes for size in settings.complexities
    )
    pooled = pd.DataFrame(_fidelity(outcomes, size) for size in settings.complexities)
    shown = pd.DataFrame(
        {
            "Model": model_title(row["complexity"]),
            "Questions after pruning": f"{row['questions']:.1f}",
            **{
                f"Fidelity when called {side}": f"{number(row[side])} ({row[f'called_{side}']:,} decisions)"
                for side in ("positive", "negative")
            },
        }
        for row in pooled.to_dict("records")
    )
    (chosen,) = pooled[pooled["complexity"] == settings.headline_complexity].to_dict("records")
    text = (
        "Soft inference weighs every path, and gives the scores. Hard inference follows one path, which is the "
        "explanation. Fidelity is the share of soft decisions that the path repeats. The trees are sharpened after "
        "training so that the two agree. High fidelity says that the pictures show a decision, not that it is right."
    )
    tables = [
        Table("fidelity", pooled, shown, "Over all findings, views and runs."),
        Table("fidelity_by_finding", each),
    ]
    summary = (
        f"At complexity {chosen['complexity']}, the drawn path repeats the decision in {number(chosen['positive'])} "
        f"of positive calls and {number(chosen['negative'])} of negative ones."
    )
    headline = {"hard_fidelity": chosen["lowest"]} | {
        f"hard_fidelity_{side}": chosen[side] for side in ("positive", "negative")
    }
    return Findings(Section("Do the paths show the decisions?", [text], tables), headline, [summary])


def _fidelity(outcomes: Sequence[Outcome], complexity: int) -> dict[str, object]:
    soft, hard, questions = (
        torch.cat([getattr(outcome.answers[complexity], name) for outcome in outcomes])
        for name in ("called", "hard", "questions")
    )
    found = fidelity(soft, hard)
    row: dict[str, object] = {"complexity": complexity, "questions": float(questions.double().mean())}
    for side, share, count in zip(("negative", "positive"), found.by_class, found.predicted, strict=True):
        row |= {side: share, f"called_{side}": count}
    return row | {"lowest": found.lowest, "overall": found.overall}


def _verdict(low: float, high: float) -> str:
    return (
        ", so the trees are worse" if high < 0 else ", so the trees are better" if low > 0 else ", which may be chance"
    )


def _panels(rows: pd.DataFrame, by: str) -> dict[str, pd.DataFrame]:
    return {str(name): part.rename(columns=_AS_LINES) for name, part in rows.groupby(by, sort=False)}


def _across_models(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    return pd.DataFrame(
        {"Measured here": ": ".join(map(str, names))}
        | {
            model_title(row["complexity"]): with_interval(row["auc"], row["auc_low"], row["auc_high"])
            for row in part.to_dict("records")
        }
        for names, part in rows.groupby(by, sort=False)
    )


def _table_2(means: pd.DataFrame, each: pd.DataFrame, intervals: str) -> Table:
    spread = each.groupby(["data", "complexity"])["auc"].std().rename("sd_of_findings")
    titles = ["Measured here", *map(model_title, (BASELINE, *paper.COMPLEXITIES))]
    published = pd.DataFrame([(name, *map(number, values)) for name, values in paper.AUC.items()], columns=titles)
    data = means.drop(columns="finding").join(spread, on=["data", "complexity"])
    caption = f"Table 2: the mean AUC of the findings, with {intervals}."
    return Table("mean_auc", data, _across_models(means, ["data"]), caption, published)
