"""Line charts in the pages' style."""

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
