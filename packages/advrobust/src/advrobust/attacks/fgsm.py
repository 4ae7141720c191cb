"""The fast gradient sign method (Goodfellow et al., 2015)."""

from dataclasses import dataclass

import torch

from advrobust.attacks.base import Attack, Search
from advrobust.goal import Goal


@dataclass(frozen=True)
class FGSM(Attack):
    """One step of the whole budget. All budgets share one gradient."""

    descend: bool = False

    def begin(self, goal: Goal) -> Search:
        gradient, _ = goal.gradient(torch.arange(len(goal.images), device=goal.images.device), goal.images)
        direction = gradient.sign()
        return lambda rows, epsilon: goal.images[rows] + epsilon * direction[rows]
