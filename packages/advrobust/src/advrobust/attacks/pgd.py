"""Projected gradient descent (Madry et al., 2018)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from advrobust.attacks.base import Attack, Search
from advrobust.goal import Goal, project
from advrobust.inputs import require_above_zero


@dataclass(frozen=True)
class PGD(Attack):
    """Signed gradient steps, each projected into the budget."""

    steps: int = 10
    relative_step: float | None = None
    """A fixed step, as a share of the budget. By default steps shrink from the whole budget along half a cosine,
    which fells easy images sooner and settles better on hard ones."""
    random_start: bool = True
    stop_early: bool = True
    """Leave an image as soon as it is misjudged."""
    descend: bool = True

    def __post_init__(self) -> None:
        require_above_zero(steps=self.steps, relative_step=1 if self.relative_step is None else self.relative_step)

    def start(self, clean: Tensor, epsilon: float, generator: torch.Generator | None = None) -> Tensor:
        """The first point."""
        if not self.random_start:
            return clean.clone()
        noise = torch.empty(clean.shape).uniform_(-epsilon, epsilon, generator=generator)
        return project(clean + noise.to(clean), clean, epsilon)

    def move(self, step: int, current: Tensor, gradient: Tensor, clean: Tensor, epsilon: float) -> Tensor:
        """The point after this step, counted from 0."""
        share = self.relative_step or (1 + math.cos(math.pi * step / self.steps)) / 2
        return project(current + share * epsilon * gradient.sign(), clean, epsilon)

    def begin(self, goal: Goal) -> Search:
        def search(rows: Tensor, epsilon: float) -> Tensor:
            clean = goal.images[rows]
            current, standing = self.start(clean, epsilon, goal.generator), torch.arange(len(rows), device=rows.device)
            for step in range(self.steps):
                gradient, fooled = goal.gradient(rows[standing], current[standing])
                if self.stop_early:
                    standing, gradient = standing[~fooled], gradient[~fooled]
                if not len(standing):
                    break
                current[standing] = self.move(step, current[standing], gradient, clean[standing], epsilon)
            return current

        return search
