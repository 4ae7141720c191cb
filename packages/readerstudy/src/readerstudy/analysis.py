"""Every figure of a study, as tables. A table is absent where the study did not ask what it needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from radcore.bootstrap import Estimate, Floats
from readerstudy.design import ANSWER, MAX_POINTS, SCORE
from readerstudy.ratings import Ratings
from readerstudy.stats.agreement import agreement
from readerstudy.stats.clustered import Clusters, Spread, holm
from readerstudy.stats.mrmc import obuchowski_rockette

ALL = "all cases"
Tables = dict[str, pd.DataFrame]
_FEWEST_TO_CORRELATE = 3


@dataclass(frozen=True)
class Analysis:
    ratings: Ratings
    tables: Tables
    """In each, `value` is the figure, and `low` and `high` bound its 95% interval. NaN means undefined."""
    auc_note: str
    """Why there is no analysis of AUCs, or whom it leaves out."""


class _NotCrossedError(Exception):
    pass


def analyse(ratings: Ratings) -> Analysis:
    table = ratings.table
    clusters = Clusters.of(table["reader"], table["patient"])
    tables = {"readings": _readings(ratings)}
    if ANSWER in table:
        tables |= _detection(ratings, clusters)
    tables |= _scales(ratings, clusters) | _agreement(ratings)
    if ANSWER in table and "scales" in tables:
        tables |= _perceived(ratings, clusters, tables)
    try:
        aucs, note = _aucs(ratings)
    except _NotCrossedError as error:
        aucs = {}
        note = (
            "There is no multi-reader AUC analysis. It needs confidence scores from two or more readers, on the same "
            f"cases with every method, and {error}. The mrmc template has that design."
        )
    return Analysis(ratings, {name: found for name, found in (tables | aucs).items() if len(found)}, note)


def _figures(estimate: Estimate) -> dict[str, float]:
    return {"value": estimate.value, "low": estimate.low, "high": estimate.high}


def _tested(spread: Spread, limit: float) -> dict[str, float]:
    return _figures(spread.interval(-limit, limit)) | {"p": spread.p}


def _only(values: pd.Series, rows: pd.Series) -> Floats:
    return values.where(rows).to_numpy(float)


def _readings(ratings: Ratings) -> pd.DataFrame:
    by_method = ratings.table.groupby("method")
    counts = by_method.agg(readings=("case", "size"), readers=("reader", "nunique"), cases=("case", "nunique"))
    for name in ratings.table.filter(["answer_seconds", "seconds"]).columns:
        counts[f"median_{name}"] = by_method[name].median()
    return counts.loc[list(ratings.methods)].reset_index()


def _rightness(table: pd.DataFrame) -> pd.Series:
    """1, 0, or NaN where there is no answer."""
    return (table[ANSWER] == table["truth"]).astype(float).where(table[ANSWER].notna())


def _f1(jaccard: Floats) -> Floats:
    """F1 is no proportion, but it follows from one: the share right among all but the true negatives."""
    return 2 * jaccard / (1 + jaccard)


def _detection(ratings: Ratings, clusters: Clusters) -> Tables:
    table, right = ratings.table, _rightness(ratings.table)
    present = table["truth"] == 1
    counted = {"f1": present | (table[ANSWER] == 1), "sensitivity": present, "specificity": ~present}
    figures, differences = [], []
    for measure, rows in (counted | {"accuracy": right.notna()}).items():
        link = _f1 if measure == "f1" else np.asarray
        hits = {method: _only(right, rows & (table["method"] == method)) for method in ratings.methods}
        for method, own in hits.items():
            share, key = _figures(clusters.proportion(own)), {"method": method, "measure": measure}
            linked = dict(zip(share, link(np.array(list(share.values()))), strict=True))
            figures.append(key | linked | {"readings": int((~np.isnan(own)).sum())})
            if ratings.control and method != ratings.control:
                differences.append(key | _tested(clusters.difference(own, hits[ratings.control], link), 1))
    against = pd.DataFrame(differences)
    if differences:
        against["p_holm"] = against.groupby("measure")["p"].transform(holm)
    return {"detection": pd.DataFrame(figures), "against_control": against}


def _scales(ratings: Ratings, clusters: Clusters) -> Tables:
    table, groups = ratings.table, {ALL: pd.Series(True, ratings.table.index)}
    if "class" in table and 1 < table["class"].nunique() <= MAX_POINTS:
        groups |= {name: table["class"] == name for name in sorted(table["class"].unique())}
    means, counts = [], []
    for scale, points in ratings.scales.items():
        for group, rows in groups.items():
            for method in ratings.methods:
                values = _only(table[scale], rows & (table["method"] == method))
                if not (given := int((~np.isnan(values)).sum())):
                    continue
                key = {"scale": scale, "group": group, "method": method}
                means.append(key | _figures(clusters.mean(values).interval(points[0], points[-1])) | {"ratings": given})
                counts += [key | {"rating": point, "count": int((values == point).sum())} for point in points]
    return {"scales": pd.DataFrame(means), "distributions": pd.DataFrame(counts)} if means else {}


def _agreement(ratings: Ratings) -> Tables:
    table, rows = ratings.table, []
    items = table.groupby(["case", "method"]).ngroup()
    for question in table.filter([ANSWER, SCORE, *ratings.scales]):
        found = agreement(table[question], items, table["patient"])
        rows.append(
            {"question": question, **_figures(found.alpha), "equal_pairs": found.equal_pairs, "items": found.items}
        )
    return {"agreement": pd.DataFrame(rows)}


def _perceived(ratings: Ratings, clusters: Clusters, tables: Tables) -> Tables:
    """Whether the better-rated methods gave the better F1, and whether a reading was rated higher when it was right."""
    f1 = tables["detection"].query("measure == 'f1'").set_index("method")["value"]
    right, rows = _rightness(ratings.table), []
    for scale, means in tables["scales"][tables["scales"]["group"] == ALL].groupby("scale", sort=False):
        pairs = pd.DataFrame({"rating": means.set_index("method")["value"], "f1": f1}).dropna().round(12)
        comparable = len(pairs) >= _FEWEST_TO_CORRELATE and pairs.nunique().min() > 1
        values = ratings.table[str(scale)]
        gap = clusters.difference(_only(values, right == 1), _only(values, right == 0))
        spearman = pairs["rating"].rank().corr(pairs["f1"].rank()) if comparable else np.nan
        width = len(ratings.scales[str(scale)]) - 1
        rows.append({"scale": scale, "methods": len(pairs), "spearman_with_f1": spearman, **_tested(gap, width)})
    return {"perceived_and_actual": pd.DataFrame(rows)}


def _aucs(ratings: Ratings) -> tuple[Tables, str]:
    if SCORE not in ratings.table:
        raise _NotCrossedError("none were collected")
    scored = ratings.table.dropna(subset=SCORE)
    methods = [method for method in ratings.methods if (scored["method"] == method).any()]
    cases, done = scored.groupby("case")[["truth", "patient"]].first(), scored.groupby("reader").size()
    readers = list(done.index[done == len(cases) * len(methods)])
    if len(readers) < 2:
        raise _NotCrossedError(f"{len(readers)} of the {len(done)} readers scored all {len(cases)} cases so")
    if min((cases["patient"][cases["truth"] == truth].nunique() for truth in (0, 1)), default=0) < 2:
        raise _NotCrossedError("there are not two patients with the finding and two without")
    cells = pd.MultiIndex.from_product([methods, readers, cases.index])
    scores = scored.set_index(["method", "reader", "case"])[SCORE].reindex(cells).to_numpy(float)
    found = obuchowski_rockette(scores.reshape(len(methods), len(readers), -1), cases["truth"], cases["patient"])
    test = {"f": found.f, "numerator_df": len(methods) - 1, "denominator_df": found.denominator_freedom, "p": found.p}
    tables = {
        "auc": pd.DataFrame(
            {"method": method, **_figures(spread.interval(0, 1))}
            for method, spread in zip(methods, found.methods, strict=True)
        ),
        "auc_by_reader": pd.DataFrame(
            {"method": methods[row], "reader": readers[column], "value": auc}
            for (row, column), auc in np.ndenumerate(found.aucs)
        ),
        "auc_differences": pd.DataFrame(
            {"method": methods[later], "against": methods[earlier], **_tested(spread, 1)}
            for (earlier, later), spread in found.differences.items()
        ),
        "auc_test": pd.DataFrame([test | {"readers": len(readers), "cases": len(cases)}] * (len(methods) > 1)),
    }
    unfinished = len(done) - len(readers)
    return tables, f"Left out for not scoring every case: {unfinished} of {len(done)} readers." if unfinished else ""
