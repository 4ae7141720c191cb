"""Discrimination, calibration, and the gaps between groups of patients."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from radcore.bootstrap import Estimate
from radxai.audit.evidence import Evidence
from radxai.audit.verdicts import Outcome, Tested, Verdict, judged
from radxai.page import Findings, Section, Table, interval, number
from radxai.page.charts import draw_lines, panels
from xaieval import fairness
from xaieval.calibration import calibration_estimates, reliability_curve
from xaieval.classification import classification_report

_TITLES = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "ece": "Calibration error",
    "brier": "Brier score",
}
_TOLERATED_ECE = 0.05
_SIGNIFICANCE = 0.05
_FEWEST_IN_A_BIN = 5


def performance(evidence: Evidence) -> Tested:
    """The model beside one that knows only how common each class is."""
    labels, settings = evidence.labels, evidence.settings
    prevalence = np.tile(np.bincount(labels) / len(labels), (len(labels), 1))
    answers = {
        "The model": (evidence.decisions, evidence.scores),
        "Prevalence alone": (prevalence.argmax(axis=1), prevalence),
    }
    figures = {
        name: classification_report(
            labels,
            decisions,
            scores,
            evidence.patients,
            evidence.classes,
            resamples=settings.resamples,
            seed=settings.seed,
        )
        | calibration_estimates(scores, labels, evidence.patients, bins=10, seed=settings.seed)
        for name, (decisions, scores) in answers.items()
    }
    titles = _TITLES | {f"accuracy: {name}": f"Right among “{name}”" for name in evidence.classes}
    data = pd.DataFrame(
        {"model": name, "measure": key, **asdict(row[key])} for name, row in figures.items() for key in titles
    )
    shown = pd.DataFrame(
        {"Measure": title} | {name: interval(row[key]) for name, row in figures.items()}
        for key, title in titles.items()
    )
    curve = reliability_curve(evidence.scores, labels, bins=10)
    drawn = curve[curve["count"] >= _FEWEST_IN_A_BIN]
    figure, (axes,) = panels(1)
    ends = [100 / len(evidence.classes), 100]
    ideal = pd.DataFrame({"line": "Perfect calibration", "x": ends, "value": ends})
    measured = pd.DataFrame({"line": "The model", "x": 100 * drawn["confidence"], "value": 100 * drawn["accuracy"]})
    axes.plot(measured["x"], measured["value"], "o", color="#0072b2")
    draw_lines(axes, pd.concat([measured, ideal]), ("Confidence (%)", "Right (%)"), baselines=["Perfect calibration"])
    section = Section(
        "Discrimination and calibration",
        tables=[
            Table("performance", data, shown, "With 95% intervals from resampling patients."),
            Table("reliability", curve),
        ],
        figures={
            "reliability": (
                figure,
                f"How often the likeliest class is right, in bins of {_FEWEST_IN_A_BIN} or more images.",
            )
        },
    )
    ours, trivial_brier = figures["The model"], figures["Prevalence alone"]["brier"].value
    verdicts = [
        judged(
            "Discrimination",
            not (ours["auc"].low > 0.5 and ours["balanced_accuracy"].low > 1 / len(evidence.classes)),
            f"AUC {number(ours['auc'].value)} and balanced accuracy {number(ours['balanced_accuracy'].value)}. "
            "Both must be clearly above chance; whether they are high enough depends on the use.",
        ),
        judged(
            "Calibration",
            ours["ece"].low > _TOLERATED_ECE or ours["brier"].low > trivial_brier,
            f"Confidence is off by {ours['ece'].value:.1%} on average, and the Brier score is "
            f"{number(ours['brier'].value)}. Clearly over {_TOLERATED_ECE:.0%}, or over the "
            f"{number(trivial_brier)} of prevalence alone, is a concern.",
        ),
    ]
    return Tested(verdicts, [Findings(section, {key: ours[key].value for key in _TITLES})])


def subgroups(evidence: Evidence) -> Tested:
    """Equality of opportunity: whether disease is found equally often in each group."""
    cases, settings, test = evidence.dataset.cases, evidence.settings, "Subgroup gaps"
    if not any(name in cases for name in fairness.ATTRIBUTES):
        return Tested([Verdict(test, Outcome.UNTESTED, "The data has no sex, age or race.")])
    audit = fairness.audit(
        evidence.diseased,
        evidence.decisions == evidence.labels,
        cases,
        evidence.patients,
        resamples=settings.resamples,
        seed=settings.seed,
    )
    attributes = audit.attributes.dropna(subset="p_value")
    if attributes.empty:
        return Tested([Verdict(test, Outcome.UNTESTED, "No two groups both have a positive case.")])
    unequal = attributes.loc[attributes["p_value"] < _SIGNIFICANCE / len(attributes), "attribute"]
    groups = audit.groups[audit.groups["attribute"].isin(fairness.ATTRIBUTES)]
    by_group = pd.DataFrame(
        {
            "Group": f"{row['attribute'].capitalize()} {row['group']}",
            "Images": row["cases"],
            "With disease": row["positives"],
        }
        | {
            title: interval(Estimate(row[key], row[f"{key}_low"], row[f"{key}_high"]))
            for key, title in {"tpr": "Found", "disparity": "Gap"}.items()
        }
        for row in groups.to_dict("records")
    )
    by_attribute = attributes.set_index("attribute")[["largest", "chance", "p_value"]].map(number).reset_index()
    by_attribute.columns = pd.Index(["Groups by", "Largest gap", "Expected by chance", "p"])
    tables = [
        Table("subgroups", audit.groups, by_group, "A gap is from the other sex, or from the median group."),
        Table(
            "subgroup_gaps",
            audit.attributes,
            by_attribute,
            "Chance is the largest gap when groups are dealt at random.",
        ),
    ]
    reason = (
        f"Disease is found less often in some groups by {', '.join(unequal)}."
        if len(unequal)
        else "No gap is beyond chance."
    )
    reason += f" There are {evidence.diseased.sum():,} images with disease; few cases hide even large gaps."
    return Tested([judged(test, len(unequal) > 0, reason)], [Findings(Section(test, tables=tables))])
