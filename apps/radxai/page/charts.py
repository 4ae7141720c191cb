"""Line and bar charts in the pages' style."""

from collections.abc import Sequence
from itertools import cycle

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's, safe for all readers
_BASELINE_DASHES = ("--", ":", "-.")


def panels(count: int) -> tuple[Figure, list[Axes]]:
    """A row of charts."""
    figure = Figure(figsize=(4.6 if count == 1 else 8.8, 3.2), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def draw_lines(
    axes: Axes, table: pd.DataFrame, labels: tuple[str, str], title: str = "", baselines: Sequence[str] = ()
) -> None:
    """A line for each `line` of a table with `x` and `value`, in a band where it has `low` and `high`."""
    colours, dashes = cycle(_COLOURS), cycle(_BASELINE_DASHES)
    for name, rows in table.groupby("line", sort=False):
        if name in baselines:
            axes.plot(rows["x"], rows["value"], next(dashes), color="#555555", linewidth=1.2, label=name)
            continue
        colour = next(colours)
        axes.plot(rows["x"], rows["value"], color=colour, label=name)
        if "low" in rows:
            axes.fill_between(rows["x"], rows["low"], rows["high"], color=colour, alpha=0.13, linewidth=0)
    axes.set_title(title, size=10)
    axes.set_xlabel(labels[0], size=9)
    axes.set_ylabel(labels[1], size=9)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize=7.5, framealpha=0.6, edgecolor="none")


def draw_bars(axes: Axes, table: pd.DataFrame, label: str, legend: bool = True) -> None:
    """At each `x` of a table, a bar for each `bar`, with a whisker where it has `low` and `high`."""
    places, bars = pd.Index(table["x"].unique()), table.groupby("bar", sort=False)
    width = 0.8 / len(bars)
    for number, ((name, rows), colour) in enumerate(zip(bars, cycle(_COLOURS))):
        centres = places.get_indexer(pd.Index(rows["x"])) - 0.4 + (number + 0.5) * width
        axes.bar(centres, rows["value"], 0.92 * width, color=colour, label=name)
        if "low" in rows:
            axes.vlines(centres, rows["low"], rows["high"], color="#1c2430", linewidth=0.8)
    axes.set_xticks(range(len(places)), places)
    axes.set_ylabel(label, size=9)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    if legend:
        axes.legend(fontsize=7.5, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
