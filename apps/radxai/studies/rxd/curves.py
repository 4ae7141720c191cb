"""Figures 4, 5, 10 and 11."""

import numpy as np
import pandas as pd
import torch
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from radxai.page import Findings, Section, Table
from radxai.page.charts import draw_bars, draw_lines, panels
from radxai.studies.rxd.evidence import BLOB, Evidence
from radxai.studies.rxd.plan import BASELINE, DEFAULT, METHODS, SWEPT
from xaieval.summaries import THRESHOLDS

_MEASURES = {"auc": "AUC", "iou": "IoU"}


def slack_sweep(evidence: Evidence) -> Findings:
    """Figure 4, on validation patients, since it serves to choose a setting."""
    swept = evidence.validated[evidence.validated["method"] == SWEPT]
    data = swept.groupby(["size", "slack"])[list(_MEASURES)].mean().reset_index()
    slacks = np.unique(data["slack"])
    figure, charts = panels(2)
    lines = pd.DataFrame({"line": data["size"].map("{} samples".format), "x": np.searchsorted(slacks, data["slack"])})
    for axes, (measure, title) in zip(charts, _MEASURES.items(), strict=True):
        draw_lines(axes, lines.assign(value=data[measure]), ("alpha", f"Validation {title}"))
        axes.set_xticks(range(len(slacks)), [f"{slack:g}" for slack in slacks])
    _one_legend(charts)
    text = (
        "Alpha is the share of error that RXD's hinge forgives. It changes training only once a batch's error falls "
        "below it, so small values can give the very same model. The paper finds a peak at 0.003."
    )
    figures = {"figure4": (figure, "RXD-G on the validation patients, who also chose each trial's epoch.")}
    return Findings(Section("The slack alpha (Figure 4)", [text], [Table("alpha_sweep", data)], figures))


def auc_drop(evidence: Evidence) -> Findings:
    """Figure 5, on the seeds that every size has."""
    settings, tested = evidence.settings, evidence.tested
    rows = tested[tested["method"].isin([BASELINE, SWEPT, DEFAULT]) & (tested["repeat"] < settings.other_seeds)]
    data = rows.groupby(["method", "size"], sort=False)[["auc"]].mean()
    data = data.assign(drop=1 - data["auc"] / data["auc"][BASELINE, settings.largest]).reset_index()
    figure, (axes,) = panels(1)
    bars = pd.DataFrame({"bar": data["method"].map(METHODS), "x": data["size"], "value": data["drop"]})
    draw_bars(axes, bars, "Drop in AUC")
    axes.axhline(0, color="#555555", linewidth=0.6)
    axes.set_xlabel("Training samples", size=9)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    caption = f"The drop in test AUC from the baseline trained on {settings.largest} samples. Below zero is a gain."
    return Findings(Section("Fewer samples (Figure 5)", [], [Table("auc_drop", data)], {"figure5": (figure, caption)}))


def threshold_curves(evidence: Evidence) -> Findings:
    """Figures 10 and 11: the two largest sizes."""
    sizes = sorted(set(evidence.settings.sizes))[-2:]
    figure, charts = panels(len(sizes))
    tables = []
    for axes, size in zip(charts, sizes, strict=True):
        curves = {
            title: torch.stack([evidence.tests[trial].ious.nanmean(dim=0) for trial in evidence.trials(method, size)])
            for method, title in METHODS.items()
        } | {BLOB: evidence.blob_ious}
        lines = pd.concat(
            pd.DataFrame({"line": title, "x": THRESHOLDS, "value": values.nanmean(dim=0).numpy()})
            for title, values in curves.items()
        )
        draw_lines(axes, lines, ("Threshold, as a share of the map's peak", "IoU"), f"{size} samples", [BLOB])
        axes.set_xticks(THRESHOLDS)
        tables.append(lines.set_axis(["method", "threshold", "iou"], axis=1).assign(size=size))
    _one_legend(charts)
    figures = {"figures10_11": (figure, "The mean IoU over the test nodules and the seeds.")}
    table = Table("iou_by_threshold", pd.concat(tables))
    return Findings(Section("IoU at each threshold (Figures 10 and 11)", [], [table], figures))


def _one_legend(charts: list[Axes]) -> None:
    """Beside the last chart, where it covers no line."""
    for axes in charts[:-1]:
        axes.legend().remove()
    charts[-1].legend(fontsize=7.5, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
