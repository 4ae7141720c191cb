"""After Figure 4: the explainers ranked by stand-ins for what the radiologists valued."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from radcore.bootstrap import Estimate
from radxai.lesions import Problem
from radxai.page import Findings, Section, Table, interval
from radxai.studies.prostate_xai import paper
from radxai.studies.prostate_xai.explaining import Explained
from xaieval.explainers import EXPLAINERS
from xaieval.ranking import ranking_table
from xaieval.summaries import localisation_table

BASELINES = {"random": "A random map", "centre": "A centred blob"}
MEASURES = ("precision", "clarity", "consistency")
_DEFINITIONS = [
    "The paper's radiologists valued precision, clarity, presentation and consistency with their own reasoning. No "
    "radiologist has a part in this ranking. Three of those qualities are measured by stand-ins from 0 to 1, which "
    "have not been validated against readers; presentation is the same for every method.",
    "Precision: of a map's strongest pixels, as many as the lesion has, the share on the lesion. Clarity: of the "
    "relevance in its strongest tenth, the share in one connected patch; any single blob is clear, right or wrong. "
    "Consistency: the share of its positive relevance in the lesion and its anatomical zone.",
]


def ranking(problem: Problem, explained: Explained, seed: int) -> Findings:
    """Measured on the explained images with a lesion, whether or not the model found it."""
    cases = explained.lesion_cases
    maps = {title: explanation.maps[: len(cases)] for title, explanation in explained.explanations.items()}
    lesions, patients = problem.lesions[cases], problem.patients[cases]
    data = ranking_table(maps, lesions, problem.zones[cases], patients, seed=seed)
    rows = {str(measure): part.set_index("method") for measure, part in data.groupby("measure")}
    order = [*rows["mean_rank"].sort_values("value", kind="stable").index, *BASELINES]
    measured = [measure for measure in MEASURES if rows[measure]["cases"].any()]
    notes = [
        f"{measure.capitalize()} is undefined and left out of the rank, since these cases have no {kind} masks."
        for measure, kind in {"precision": "lesion", "consistency": "zone"}.items()
        if measure not in measured
    ]
    caption = (
        f"{len(cases)} test images with a lesion, of {len(set(patients))} patients, with 95% intervals from resampling "
        "patients. Rank 1 is best. * marks a figure shown to beat both baselines. The last two columns are the paper's "
        f"Tables 3 and 4, on its own model and data; unaided, its radiologists' F1 was {paper.UNAIDED[0]}."
    )
    section = Section(
        "Ranking the explainers by stand-ins (after Figure 4)",
        [*_DEFINITIONS, *notes],
        [
            Table("ranking", data, pd.DataFrame(_row(method, rows) for method in order), caption),
            Table("localisation", localisation_table(maps, lesions, patients, seed=seed)),
        ],
        {"stand_ins": (_chart(rows, order, measured), "The same measurements. The baselines are grey.")},
    )
    keys = {kind.title: name for name, kind in EXPLAINERS.items()} | {name: name for name in BASELINES}
    headline = {
        f"{keys[method]}_{measure}": float(value)
        for method, measure, value in data[["method", "measure", "value"]].to_numpy()
    }
    return Findings(section, headline, _summary(rows, order[: len(maps)], measured))


def _summary(rows: dict[str, pd.DataFrame], methods: list[str], measured: list[str]) -> list[str]:
    lines = [
        f"By mean rank on {', '.join(measured)}, from the best: {', '.join(methods)}. These are measured stand-ins, "
        "not radiologists' ratings, and ranks whose intervals overlap are not settled."
    ]
    for measure in (measure for measure in measured if measure != "clarity"):  # no map is clearer than a blob
        strong = [method for method in methods if rows[measure]["beats_baselines"][method]]
        others = " The others are not." if 0 < len(strong) < len(methods) else ""
        lines.append(
            f"Shown to beat a random map and a centred blob on {measure}: {', '.join(strong) or 'none'}.{others}"
        )
    return lines


def _row(method: str, rows: dict[str, pd.DataFrame]) -> dict[str, str]:
    def cell(measure: str) -> str:
        (found,) = rows[measure].loc[[method]].to_dict("records")
        if measure == "mean_rank":
            return "{value:.1f} ({low:.1f} to {high:.1f})".format_map(found)
        text = interval(Estimate(found["value"], found["low"], found["high"]))
        if found["cases"] and found["undefined"]:
            text = text.replace(")", f"; {found['undefined']} undefined)")
        return text.replace(" (", "* (") if found["beats_baselines"] else text

    f1, *_, usefulness = paper.READERS.get(method, ("", ""))
    return {
        "Method": BASELINES.get(method, method),
        "Mean rank": "not ranked" if method in BASELINES else cell("mean_rank"),
        **{measure.capitalize(): cell(measure) for measure in MEASURES},
        "Published: radiologists' F1": str(f1),
        "Published: usefulness, 1 to 5": str(usefulness),
    }


def _chart(rows: dict[str, pd.DataFrame], order: list[str], measured: list[str]) -> Figure:
    figure = Figure((2 + 2.3 * len(measured), 3.4), layout="constrained")
    places, colours = np.arange(len(order)), ["#b0b6bd" if name in BASELINES else "#4c8cbf" for name in order]
    for axes, measure in zip(figure.subplots(1, len(measured), sharey=True, squeeze=False)[0], measured, strict=True):
        values = rows[measure].loc[order]
        axes.barh(places, values["value"], color=colours)
        axes.hlines(places, values["low"], values["high"], color="black", linewidth=1)
        axes.set_yticks(places, [BASELINES.get(name, name) for name in order])
        axes.set(title=measure.capitalize(), xlim=(0, 1), ylim=(len(order) - 0.4, -0.6))
        axes.spines[["top", "right"]].set_visible(False)
    return figure
