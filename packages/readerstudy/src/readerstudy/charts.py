"""The analysis's charts. They are made without pyplot, so they need no display."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from readerstudy.analysis import ALL


def distribution(counts: pd.DataFrame) -> Figure:
    """From one scale's rows of `distributions`: the share of each rating by method, with a panel for each class."""
    groups = [group for group in counts["group"].unique() if group != ALL] or [ALL]
    methods, points = list(counts["method"].unique()), sorted(counts["rating"].unique())
    columns, rows = min(len(groups), 2), -(-len(groups) // 2)
    figure = Figure((2 + 3.4 * columns, 0.5 + rows * (0.8 + 0.3 * len(methods))), layout="constrained")
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    colours = colormaps["RdBu"](np.linspace(0.12, 0.88, len(points)))
    for axes, group in zip(panels, groups, strict=False):
        table = counts[counts["group"] == group].pivot(index="method", columns="rating", values="count")
        shares = 100 * table.div(table.sum(axis=1), axis=0).reindex(methods).fillna(0)
        starts = shares.cumsum(axis=1) - shares
        for point, colour in zip(points, colours, strict=True):
            edge = {"edgecolor": "#777777", "linewidth": 0.4}
            axes.barh(range(len(methods)), shares[point], left=starts[point], color=colour, label=str(point), **edge)
        axes.set_yticks(range(len(methods)), methods, size=9, parse_math=False)
        axes.set_title(f"{counts['scale'].iloc[0].capitalize()}: {group}", size=10, parse_math=False)
        axes.set(xlim=(0, 100), ylim=(len(methods) - 0.5, -0.5), xlabel="Share of ratings (%)")
    for axes in panels[len(groups) :]:
        axes.set_axis_off()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=len(points), frameon=False)
    return figure


def perceived_against_actual(means: pd.DataFrame, f1: pd.DataFrame, control: str | None, scale: str) -> Figure:
    """A point per method, from the rows of `scales` and `detection`. The control's F1 is a line."""
    figure = Figure((7.4, 3.8), layout="constrained")
    axes, actual, handles, names = figure.subplots(), f1.set_index("method"), [], []
    for at, rated in enumerate(means.to_dict("records")):
        found, colour = actual.loc[rated["method"]], colormaps["tab10"](at % 10)
        axes.plot([rated["low"], rated["high"]], [found["value"]] * 2, color=colour, alpha=0.4, linewidth=1)
        axes.plot([rated["value"]] * 2, [found["low"], found["high"]], color=colour, alpha=0.4, linewidth=1)
        handles += axes.plot(rated["value"], found["value"], "osD^vP*X<>h"[at % 11], color=colour, clip_on=False)
        names.append(rated["method"])
    if control:
        handles.append(axes.axhline(actual["value"][control], color="#555555", linestyle="--", linewidth=1))
        names.append("No explanation")
    axes.set_xlabel(f"Mean {scale}", parse_math=False)
    axes.set(ylabel="The readers' F1", ylim=(0, 1))
    axes.spines[["top", "right"]].set_visible(False)
    for text in figure.legend(handles, names, loc="outside right center", frameon=False, fontsize=9).get_texts():
        text.set_parse_math(False)
    return figure
