"""One image's path through a tree."""

from collections.abc import Sequence
from dataclasses import dataclass

from prototrees.router import Leaf, Question


@dataclass(frozen=True)
class Step:
    """A question and its answer. A prototype is present if its distance is under its radius, unless switched off."""

    prototype: int
    present: bool
    distance: float
    radius: float
    box: tuple[float, ...]
    """The image's nearest patch: left, top, right and bottom, as fractions of the image."""


@dataclass(frozen=True)
class Explanation:
    """`label` is the class of the leaf that the steps lead to, and `soft_label` the one that `scores` favour."""

    tree: int
    steps: tuple[Step, ...]
    label: str
    soft_label: str
    scores: dict[str, float]
    """They sum to 1, and are not calibrated."""

    @property
    def path(self) -> str:
        """The steps in words."""
        return ", ".join(f"prototype {step.prototype} {'present' if step.present else 'absent'}" for step in self.steps)


def follow(
    node: Leaf | Question,
    tree: int,
    names: Sequence[str],
    radii: Sequence[float],
    distances: Sequence[float],
    present: Sequence[bool],
    boxes: Sequence[Sequence[float]],
    scores: Sequence[float],
) -> Explanation:
    """Walk down from `node`. The sequences from `radii` to `boxes` have an entry for each prototype."""
    steps = []
    while isinstance(node, Question):
        at = node.prototype
        steps.append(Step(at, present[at], distances[at], radii[at], tuple(boxes[at])))
        node = node.present if present[at] else node.absent
    soft_label = names[scores.index(max(scores))]
    return Explanation(tree, tuple(steps), names[node.winner], soft_label, dict(zip(names, scores, strict=True)))
