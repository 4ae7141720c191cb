"""Figures against interpretation complexity, and the table of the regressions on it."""

import math
from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure

from radcore.bootstrap import Estimate
from radxai.page import Table, interval, number
from radxai.page.charts import draw_lines
from radxai.studies.prototree.outcome import BASELINE

_ACROSS = 3


def against_complexity(panels: Mapping[str, pd.DataFrame], label: str) -> Figure:
    """A panel for each table of `complexity` and `value`, with a band for `low` and `high` and a line for `chance`."""
    across = min(len(panels), _ACROSS)
    down = math.ceil(len(panels) / across)
    figure = Figure(figsize=(max(4.6, 2.95 * across), 2.7 * down), layout="constrained")
    for at, (title, table) in enumerate(panels.items(), start=1):
        trees = table[table["complexity"] != BASELINE].rename(columns={"complexity": "x"})
        baseline = table.loc[table["complexity"] == BASELINE, "value"].mean()
        lines = [trees.assign(line="Trees"), trees.assign(line="Baseline", value=baseline)]
        lines += [trees.assign(line="Trees, by chance", value=trees["chance"])] if "chance" in table else []
        axes = figure.add_subplot(down, across, at)
        draw_lines(
            axes, pd.concat(lines), ("Interpretation complexity", label), title, ["Baseline", "Trees, by chance"]
        )
        axes.lines[0].set_marker(".")
        axes.title.set_parse_math(False)
        axes.set_xticks(trees["x"])
        if "chance" in table:
            axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    return figure


def regression_table(name: str, lines: pd.DataFrame, subject: str, caption: str) -> Table:
    """The result of `xaieval.regression.regressions` by `data` and `subject`, with slopes for ten questions."""
    shown = pd.DataFrame(
        {
            "Data": row["data"],
            subject.capitalize(): row[subject],
            "Points": row["points"],
            "Change for 10 more questions": with_interval(*(10 * row[key] for key in ("slope", "low", "high"))),
            "R\N{SUPERSCRIPT TWO}": number(row["r_squared"]),
            "Adjusted p": "<0.001" if row["p_adjusted"] < 0.001 else number(row["p_adjusted"]),
        }
        for row in lines.to_dict("records")
    )
    caveat = " The points share test patients, so the p-values, Benjamini-Hochberg adjusted, are optimistic."
    return Table(name, lines, shown, caption + caveat)


def with_interval(value: float, low: float, high: float) -> str:
    return interval(Estimate(value, low, high))
