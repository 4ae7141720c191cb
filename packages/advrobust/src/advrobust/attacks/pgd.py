"""Projected gradient descent (Madry et al., 2018)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from advrobust.attacks.base import Attack, Search
from advrobust.goal import Goal, project
from advrobust.inputs import require_above_zero


@dataclass(frozen=True)
class PGD(Attack):
    """Signed gradient steps, each projected into the budget. Each budget of a curve starts where the last ended."""

    steps: int = 10
    relative_step: float | None = None
    """The step as a share of the budget; by default 2.5 / steps, enough to cross it."""
    random_start: bool = True
    stop_early: bool = True
    """Leave an image as soon as it is misjudged."""
    descend: bool = True

    def __post_init__(self) -> None:
        require_above_zero(steps=self.steps, relative_step=1 if self.relative_step is None else self.relative_step)

    def first(self, clean: Tensor, epsilon: float, generator: torch.Generator | None = None) -> Tensor:
        """The starting point."""
        if not self.random_start:
            return clean.clone()
        noise = torch.empty(clean.shape).uniform_(-epsilon, epsilon, generator=generator)
        return project(clean + noise.to(clean), clean, epsilon)

    def step(self, current: Tensor, gradient: Tensor, clean: Tensor, epsilon: float) -> Tensor:
        """The next point."""
        size = (self.relative_step or 2.5 / self.steps) * epsilon
        return project(current + size * gradient.sign(), clean, epsilon)

    def begin(self, goal: Goal) -> Search:
        latest = goal.images.clone()
        visited = torch.zeros(len(latest), dtype=torch.bool, device=latest.device)

        def search(rows: Tensor, epsilon: float) -> Tensor:
            resumed, fresh = rows[visited[rows]], rows[~visited[rows]]
            visited[rows] = True
            latest[fresh] = self.first(goal.images[fresh], epsilon, goal.generator)
            latest[resumed] = project(latest[resumed], goal.images[resumed], epsilon)
            if self.stop_early and len(resumed):  # many still fool the model, which takes no gradient to see
                resumed = resumed[~goal.score(resumed, latest[resumed])[1]]
            standing = torch.cat([fresh, resumed])
            for _ in range(self.steps):
                if not len(standing):
                    break
                gradient, fooled = goal.gradient(standing, latest[standing])
                if self.stop_early:
                    standing, gradient = standing[~fooled], gradient[~fooled]
                latest[standing] = self.step(latest[standing], gradient, goal.images[standing], epsilon)
            return latest[rows]

        return search
