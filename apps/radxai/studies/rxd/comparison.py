"""Section 3.2: the AUC and IoU of each method, and the headline."""

import math
from dataclasses import asdict

import pandas as pd

from radcore.bootstrap import Estimate, ratio
from radxai.page import Findings, Section, Table, interval, number
from radxai.page.tables import estimate_of
from radxai.studies.rxd import paper
from radxai.studies.rxd.evidence import BLOB, HALF, Evidence
from radxai.studies.rxd.plan import BASELINE, DEFAULT, METHODS, other_baselines, title
from xaieval.classification import auc_difference
from xaieval.summaries import summarise


def headline(evidence: Evidence) -> Findings:
    """The default loss against the baseline at the largest size, seed by seed."""
    settings, tested = evidence.settings, evidence.tested
    rows = tested[tested["size"] == settings.largest]
    others = {method: method for method in other_baselines(settings)}
    figures = {
        f"{role}_{measure}": float(rows.loc[rows["method"] == method, measure].mean(skipna=False))
        for role, method in {"baseline": BASELINE, "supervised": DEFAULT, **others}.items()
        for measure in ("auc", "iou", "undefined", "iou_with_undefined")
    } | {"centre_iou": float(evidence.blob_ious[:, HALF].mean())}
    gains = [_gains(evidence, repeat) for repeat in range(settings.seeds)]
    summary = [
        f"With {settings.largest} training samples, the {METHODS[DEFAULT].lower()} gives an AUC of "
        f"{number(figures['supervised_auc'])} and an IoU of {number(figures['supervised_iou'])}, against "
        f"{number(figures['baseline_auc'])} and {number(figures['baseline_iou'])} for the baseline. A centred blob's "
        f"IoU is {number(figures['centre_iou'])}.",
        f"Seeds whose gain is shown to be above zero: {sum(gain['auc'].low > 0 for gain in gains)} of {len(gains)} for "
        f"the AUC, and {sum(gain['iou'].low > 0 for gain in gains)} of {len(gains)} for the IoU.",
    ]
    summary += [
        f"{title(other)}: AUC {number(figures[f'{other}_auc'])}, IoU {number(figures[f'{other}_iou'])}."
        for other in others
    ]
    if not figures["supervised_iou"] > figures["centre_iou"]:
        summary.append("The supervised maps do not beat the centred blob.")
    text = (
        f"The test has {len(evidence.cases):,} images of patients unseen in training, with {len(evidence.nodules):,} "
        "outlined nodules. A map without a positive pixel has no IoU, and is left out of the mean. The mean seed has "
        f"{figures['supervised_undefined']:.1f} such maps with supervision, and {figures['baseline_undefined']:.1f} "
        f"without. Counted as misses, they would make the IoUs {number(figures['supervised_iou_with_undefined'])} and "
        f"{number(figures['baseline_iou_with_undefined'])}."
    )
    data = pd.DataFrame(
        {"repeat": repeat, "measure": measure, **asdict(estimate)}
        for repeat, gain in enumerate(gains)
        for measure, estimate in gain.items()
    )
    shown = pd.DataFrame(
        {"Seed": repeat + 1, "Gain in AUC": interval(gain["auc"]), "Gain in IoU": interval(gain["iou"])}
        for repeat, gain in enumerate(gains)
    )
    table = Table("gains", data, shown, "On the same sample, with 95% intervals from resampling test patients.")
    return Findings(Section("What supervision gains", [text], [table]), figures, summary)


def _gains(evidence: Evidence, repeat: int) -> dict[str, Estimate]:
    settings, problem = evidence.settings, evidence.problem
    ours, plain = (evidence.tests[evidence.trials(method, settings.largest)[repeat]] for method in (DEFAULT, BASELINE))
    truth, patients = problem.labels[evidence.cases], problem.patients[evidence.cases]
    effort = {"resamples": settings.resamples, "seed": settings.seed}
    overlap = summarise((ours.ious - plain.ious)[:, HALF], problem.patients[evidence.nodules], seed=settings.seed)
    return {
        "auc": auc_difference(truth, ours.logits[:, 0], plain.logits[:, 0], patients, **effort),
        "iou": estimate_of(overlap.iloc[0]),
    }


def table_2(evidence: Evidence) -> Findings:
    """Means and deviations over the seeds. A change is measured against the baseline on the same seeds."""
    tested = evidence.tested
    baseline = tested.loc[tested["method"] == BASELINE, ["size", "repeat", "auc", "iou"]]
    paired = tested.merge(baseline, on=["size", "repeat"], suffixes=("", "_of_baseline"))
    groups = paired.groupby(["size", "method"], sort=False)
    means = groups.mean()
    data = means[["auc", "iou", "undefined", "iou_with_undefined"]].assign(seeds=groups.size())
    for measure in ("auc", "iou"):
        data[f"{measure}_deviation"] = groups[measure].std()
        data[f"{measure}_change"] = ratio(means[measure], means[f"{measure}_of_baseline"]) - 1
    data = data.reset_index()
    tables = [_at_size(data, size, float(evidence.blob_ious[:, HALF].mean())) for size in data["size"].unique()[::-1]]
    text = (
        "Means and standard deviations over the seeds, on the test patients. A change is from the baseline on the same "
        "seeds, so a negative one means that the method does not beat it. A few seeds cannot rank close methods."
    )
    stored = [Table("table2", data), Table("test_trials", tested), Table("validation_trials", evidence.validated)]
    return Findings(Section("Every method at every size (Table 2)", [text], [*tables, *stored]))


def _at_size(data: pd.DataFrame, size: int, blob: float) -> Table:
    rows = data[data["size"] == size]
    measured = [
        {"Method": title(row["method"]), "Seeds": row["seeds"]}
        | _cells(row["method"], *row[["auc", "auc_deviation", "auc_change", "iou", "iou_deviation", "iou_change"]])
        | {"Maps without an IoU": f"{row['undefined']:.1f}"}
        for _, row in rows.iterrows()
    ]
    shown = pd.DataFrame([*measured, {"Method": BLOB, "IoU": number(blob)}], dtype=object).fillna("")
    published = []
    for (samples, method), (auc, auc_deviation, iou, iou_deviation) in paper.TABLE_2.items():
        if samples == size:
            plain_auc, _, plain_iou, _ = paper.TABLE_2[samples, BASELINE]
            cells = _cells(method, auc, auc_deviation, auc / plain_auc - 1, iou, iou_deviation, iou / plain_iou - 1)
            published.append({"Method": METHODS[method], "Seeds": 5} | cells)
    caption = f"Trained on {size} samples." + " The paper's changes follow from its rounded means." * bool(published)
    return Table(f"table2_{size}", rows, shown, caption, pd.DataFrame(published) if published else None)


def _cells(method: str, *figures: float) -> dict[str, str]:
    """From the mean, deviation and change of the AUC, and then of the IoU."""
    cells = {}
    for measure, (mean, deviation, change) in {"AUC": figures[:3], "IoU": figures[3:]}.items():
        cells[measure] = number(mean) + ("" if math.isnan(deviation) else f" ± {number(deviation)}")
        shown = "undefined" if math.isnan(change) else f"{change:+.1%}".replace("-", "\N{MINUS SIGN}")
        cells[f"Change in {measure}"] = "" if method == BASELINE else shown
    return cells
