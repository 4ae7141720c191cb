"""Take out the questions that change nothing, and give each leaf one class."""

import torch
from torch import Tensor
from torch.nn import functional

from prototrees.router import NEVER, Router


@torch.no_grad()
def prune(router: Router, tolerance: float = 0.01) -> None:
    """Drop subtrees whose leaves are all within `tolerance` of knowing nothing, and merge those that all say the same.

    Each class keeps the leaf that favours it most.
    """
    for fixed, leaves in zip(router.fixed.view(router.trees, -1), router.log_leaves.exp(), strict=True):
        telling = leaves.amax(dim=1) > 1 / leaves.shape[1] + tolerance
        telling[distinct_best(-leaves)] = True
        # What each node of the heap can still say: a set of class distributions.
        says: list[set[tuple[float, ...]]] = [set() for _ in fixed]
        says += [{tuple(leaf)} if kept else set() for leaf, kept in zip(leaves.tolist(), telling.tolist(), strict=True)]
        answers = fixed.tolist()
        for node in reversed(range(router.nodes)):
            absent, present = says[2 * node + 1], says[2 * node + 2]
            if not answers[node] and not (absent and present and len(absent | present) > 1):
                answers[node] = -1 if absent else 1
            says[node] = {-1: absent, 0: absent | present, 1: present}[answers[node]]
        fixed.copy_(torch.tensor(answers))


@torch.no_grad()
def decide_leaves(router: Router) -> None:
    """Make each leaf certain of its likeliest class, and prune. Each class keeps the leaf that favours it most."""
    prune(router)
    for log_leaves in router.log_leaves:
        winners, classes = log_leaves.argmax(dim=1), log_leaves.shape[1]
        winners[distinct_best(-log_leaves)] = torch.arange(classes, device=winners.device)
        log_leaves.copy_(NEVER * (1 - functional.one_hot(winners, classes)))
    prune(router)


def distinct_best(costs: Tensor) -> list[int]:
    """For each column in turn, its cheapest row that no earlier column took. With none left, rows are taken again."""
    costs, rows = costs.cpu(), []
    free = torch.ones(len(costs), dtype=torch.bool)
    for column in costs.T:
        untaken = column.where(free, torch.inf)
        rows.append(int((untaken if untaken.isfinite().any() else column).argmin()))
        free[rows[-1]] = False
    return rows
