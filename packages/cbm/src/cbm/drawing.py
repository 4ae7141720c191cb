"""The decision tree as a picture."""

import textwrap
from collections.abc import Sequence

from matplotlib.figure import Figure

from cbm.heads import TreeHead

_CLASS_COLOURS = ("#cfe3f3", "#fbd9b5", "#cdebdc", "#ecd3e6", "#f7f1b8", "#dddddd")
Route = tuple[tuple[int, bool], ...]


def draw_tree(head: TreeHead, concepts: Sequence[str], classes: Sequence[str]) -> Figure:
    """Questions run from left to right, and each leaf gives its class and number of training cases."""
    leaves = {tuple(head.route(leaf)): leaf for leaf in range(len(head.routes))}
    rows = {route: row for row, route in enumerate(sorted(leaves, reverse=True))}
    depth = max(map(len, leaves))
    figure = Figure(figsize=(1.9 * (depth + 1), 0.72 * len(leaves) + 0.3))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.5, depth + 0.5), ylim=(len(leaves) - 0.35, -0.65))
    axes.set_axis_off()

    def box(route: Route, row: float, text: str, colour: str) -> float:
        frame = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": "#444444"}
        axes.text(len(route), row, text, ha="center", va="center", size=10, bbox=frame, parse_math=False)
        return row

    def draw(route: Route) -> float:
        """Draw the subtree at the end of this route, and return the row of its root."""
        if route in leaves:
            winner, cases = int(head.leaf_probabilities[leaves[route]].argmax()), int(head.leaf_cases[leaves[route]])
            text = f"{textwrap.fill(classes[winner], 18)}\n{cases:,} cases"
            return box(route, rows[route], text, _CLASS_COLOURS[winner % len(_CLASS_COLOURS)])
        level = len(route)
        concept = next(longer[level][0] for longer in leaves if longer[:level] == route)
        children = {"yes": draw((*route, (concept, True))), "no": draw((*route, (concept, False)))}
        row = sum(children.values()) / 2
        for answer, child in children.items():
            axes.plot([level, level, level + 1], [row, child, child], color="#444444", linewidth=1)
            axes.text(level + 0.42, child - 0.05, answer, ha="center", va="bottom", size=9, style="italic")
        return box(route, row, textwrap.fill(f"{concepts[concept]}?", 14), "white")

    draw(())
    return figure
