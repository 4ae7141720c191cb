"""An analysis in words, for a page. Nothing here names a reader or a case."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from radcore.bootstrap import Estimate
from radcore.formatting import interval, number
from readerstudy import charts
from readerstudy.analysis import ALL, Analysis
from readerstudy.design import MAX_POINTS

NO_EXPLANATION = "No explanation"
MEASURES = {"f1": "F1", "sensitivity": "Sensitivity", "specificity": "Specificity", "accuracy": "Accuracy"}
_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Sheet:
    """One of the analysis's tables, and the same for people. The first column of `shown` heads the rows."""

    name: str
    data: pd.DataFrame
    shown: pd.DataFrame | None = None
    caption: str = ""


@dataclass(frozen=True)
class Part:
    """A heading with what stands under it. Figures go by name, with a caption each."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    sheets: list[Sheet] = field(default_factory=list)
    figures: dict[str, tuple[Figure, str]] = field(default_factory=dict)
    summary: list[str] = field(default_factory=list)


def present(analysis: Analysis) -> dict[str, Part]:
    """The parts that the study allows, each under the name of its main table."""
    makers = {
        "readings": _readings,
        "detection": _detection,
        "scales": _scales,
        "perceived_and_actual": _perceived,
        "agreement": _agreement,
    }
    return {name: make(analysis) for name, make in makers.items() if name in analysis.tables} | {"auc": _auc(analysis)}


def _by_method(analysis: Analysis, rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Figures with their intervals: a row per method, and a column for each value of `column`."""
    cells = rows.assign(cell=_intervals(rows)).pivot(index="method", columns=column, values="cell")
    order = [method for method in analysis.ratings.methods if method in cells.index]
    cells = cells.loc[order, list(rows[column].unique())].fillna("not asked").rename_axis(columns=None)
    cells = cells.rename(columns=lambda name: MEASURES.get(name, _title(name)))
    cells.insert(0, "Method", [_name(analysis, method) for method in order], allow_duplicates=True)
    return cells.reset_index(drop=True)


def _readings(analysis: Analysis) -> Part:
    table, data = analysis.ratings.table, analysis.tables["readings"]
    readers = table["reader"].nunique()
    line = f"{len(table):,} readings of {table['case'].nunique():,} cases by {readers} reader{'s' * (readers > 1)}."
    how = (
        "Brackets hold 95% intervals, which allow for other readers and other patients."
        if readers > 1
        else "Brackets hold 95% intervals, which allow for other patients, but speak of this one reader alone."
    )
    how += " A figure stands alone where the answers are too few or too alike to give an interval."
    shown = data.round(1).assign(method=[_name(analysis, method) for method in data["method"]]).rename(columns=_title)
    sheet = Sheet("readings", data, shown.astype(object).fillna("undefined"), "What was read.")
    return Part("The readings", [" ".join([line, *analysis.ratings.notes]), how], [sheet], summary=[line])


def _detection(analysis: Analysis) -> Part:
    data = analysis.tables["detection"]
    sheets = [
        Sheet("detection", data, _by_method(analysis, data, "measure"), "The readers' answers against the truth.")
    ]
    if (against := analysis.tables.get("against_control")) is None:
        return Part("Detection", ["No method is compared with a control, since there is not one of each."], sheets)
    accuracy = against[against["measure"] == "accuracy"]
    shown = _by_method(analysis, against, "measure").rename(columns={"Method": "Gain over no explanation"})
    shown["p for accuracy"] = accuracy["p_holm"].map(_p).to_numpy()
    caption = "The p-value is adjusted for the number of methods (Holm). The intervals are not."
    sheets.append(Sheet("against_control", against, shown, caption))
    settled = accuracy[accuracy["p_holm"] < _SIGNIFICANT]
    summary = [
        f"With {row['method']}, accuracy differed from that without an explanation by {_interval(row)}."
        for row in settled.to_dict("records")
    ]
    return Part("Detection", [], sheets, summary=summary or ["No method is shown to change the readers' accuracy."])


def _scales(analysis: Analysis) -> Part:
    data, counts, scales = analysis.tables["scales"], analysis.tables["distributions"], analysis.ratings.scales
    overall = data[data["group"] == ALL]
    ranges = ", ".join(f"{scale} from {points[0]} to {points[-1]}" for scale, points in scales.items())
    shown = _by_method(analysis, overall, "scale") if len(scales) > 1 else _by_method(analysis, data, "group")
    first = overall[overall["scale"] == overall["scale"].iloc[0]].sort_values("value", ascending=False, kind="stable")
    ranking = ", ".join(f"{row['method']} {row['value']:.2f}" for row in first.to_dict("records"))
    figures = {
        f"distribution_{scale}": (charts.distribution(rows), f"How often each rating of {scale} was given.")
        for scale, rows in counts.groupby("scale", sort=False)
        if len(scales[str(scale)]) <= MAX_POINTS
    }
    sheets = [Sheet("scales", data, shown, f"Mean ratings: {ranges}."), Sheet("distributions", counts)]
    return Part("Ratings", [], sheets, figures, [f"Mean {first['scale'].iloc[0]}, from the highest: {ranking}."])


def _perceived(analysis: Analysis) -> Part:
    data, means = analysis.tables["perceived_and_actual"], analysis.tables["scales"]
    shown = pd.DataFrame(
        {
            "Scale": data["scale"].map(_title),
            "Methods": data["methods"],
            "Rank correlation with F1": data["spearman_with_f1"].map(number),
            "Rating when right, less when wrong": _intervals(data),
        }
    )
    scale = data["scale"].iloc[0]
    figure = charts.perceived_against_actual(
        means[(means["scale"] == scale) & (means["group"] == ALL)],
        analysis.tables["detection"].query("measure == 'f1'"),
        analysis.ratings.control,
        scale,
    )
    caption = (
        "Spearman's correlation is across methods, which are few, so it only describes. The last column compares "
        "single readings by whether the reader's answer was right."
    )
    figures = {"perceived_and_actual": (figure, "What the readers said of each method, and how they did with it.")}
    return Part(
        "Perceived against actual usefulness", [], [Sheet("perceived_and_actual", data, shown, caption)], figures
    )


def _agreement(analysis: Analysis) -> Part:
    data, title = analysis.tables["agreement"], "Agreement between readers"
    if not data["items"].any():
        why = "It is undefined, since no two readers had the same case with the same method."
        return Part(title, [why], [Sheet("agreement", data)])
    shown = pd.DataFrame(
        {
            "Question": data["question"].map(_title),
            "Krippendorff's alpha": _intervals(data),
            "Pairs of equal answers": data["equal_pairs"].map(number),
            "Items": data["items"],
        }
    )
    caption = (
        "Alpha is ordinal: 1 is full agreement, and 0 is chance. An item is a case and method that two or more readers "
        "had. These intervals are for other patients and the same readers."
    )
    return Part(title, [], [Sheet("agreement", data, shown, caption)])


def _auc(analysis: Analysis) -> Part:
    tables, title = analysis.tables, "Multi-reader AUC analysis"
    paragraphs = [analysis.auc_note] if analysis.auc_note else []
    if "auc" not in tables:
        return Part(title, paragraphs)
    caption = "The readers' mean empirical AUC: Obuchowski-Rockette-Hillis, with DeLong's covariances."
    shown = _by_method(analysis, tables["auc"].assign(measure="AUC"), "measure")
    sheets, summary = [Sheet("auc", tables["auc"], shown, caption)], []
    if "auc_test" in tables:
        (test,), pairs = tables["auc_test"].to_dict("records"), tables["auc_differences"]
        aucs = ", ".join(f"{row['method']} {row['value']:.6f}" for row in tables["auc"].to_dict("records"))
        result = "F = {f:.7g} on {numerator_df} and {denominator_df:.7g} degrees of freedom, p = {p:.7g}"
        outcome = "undefined" if math.isnan(test["p"]) else result.format_map(test)
        summary.append(f"Mean AUC by method: {aucs}. The test that they are equal: {outcome}.")
        names = [f"{_name(analysis, a)} less {_name(analysis, b)}" for a, b in pairs[["method", "against"]].to_numpy()]
        shown = pd.DataFrame({"Methods": names, "Difference in AUC": _intervals(pairs), "p": pairs["p"].map(_p)})
        caption = "Not adjusted for the number of pairs."
        sheets += [Sheet("auc_differences", pairs, shown, caption), Sheet("auc_test", tables["auc_test"])]
    return Part(title, paragraphs + summary, sheets, summary=summary)


def _name(analysis: Analysis, method: str) -> str:
    return NO_EXPLANATION if method == analysis.ratings.control else method


def _title(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def _interval(row: Mapping[Hashable, Any]) -> str:
    return interval(Estimate(row["value"], row["low"], row["high"]))


def _intervals(rows: pd.DataFrame) -> list[str]:
    return [_interval(row) for row in rows.to_dict("records")]


def _p(p: float) -> str:
    return "under 0.001" if p < 0.001 else number(p)
