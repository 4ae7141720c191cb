"""The simple black-box attack (Guo et al., 2019), for many images at once."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy import fft
from torch import Tensor

from advrobust.attacks.base import Attack, Search
from advrobust.goal import Goal, project
from advrobust.inputs import require_above_zero

# Of the image's side. The authors begin with the lowest 28 of 224 frequencies, and widen that block by 7.
_FIRST_BLOCK, _WIDENING = 1 / 8, 1 / 32


@dataclass(frozen=True)
class SimBA(Attack):
    """Tries a step against, then along, one unused direction after another, and keeps those that raise the loss."""

    queries: int = 1000
    """The most evaluations of the model per image, that of the clean image included."""
    basis: Literal["dct", "pixel"] = "dct"
    step: float = 0.2
    """The Euclidean length of a step, before the budget clips it."""
    descend: bool = True

    def __post_init__(self) -> None:
        require_above_zero(queries=self.queries, step=self.step)
        if self.basis not in ("dct", "pixel"):
            raise ValueError(f"The basis must be 'dct' or 'pixel', not {self.basis!r}.")

    @property
    def name(self) -> str:
        return "SimBA" if self.basis == "dct" else "SimBA (pixel)"

    @property
    def white_box(self) -> bool:
        return False

    def begin(self, goal: Goal) -> Search:
        directions = _Directions(goal.images, self.basis == "dct", goal.generator)

        def search(rows: Tensor, epsilon: float) -> Tensor:
            clean, best = goal.images[rows], goal.images[rows]
            best_loss, fooled = goal.score(rows, clean)
            tries = torch.zeros_like(rows)  # two per direction, so every image has a query in every batch
            for _ in range(self.queries - 1):
                (standing,) = (~fooled).nonzero(as_tuple=True)
                if not len(standing):
                    break
                direction, second_try = tries[standing] // 2, tries[standing] % 2
                steps = directions[direction] * (self.step * (2 * second_try - 1)).view(-1, 1, 1, 1)
                candidates = project(best[standing] + steps, clean[standing], epsilon)
                loss, fooled[standing] = goal.score(rows[standing], candidates)
                keep = fooled[standing] | (loss > best_loss[standing])
                best[standing[keep]], best_loss[standing[keep]] = candidates[keep], loss[keep]
                tries[standing] += torch.where(keep, 2 - second_try, 1)
            return best

        return search


class _Directions:
    """An orthonormal basis of images in random order, low frequencies first. It repeats once used up."""

    def __init__(self, images: Tensor, dct: bool, generator: torch.Generator) -> None:
        _, _, height, width = images.shape
        order = torch.randperm(images[0].numel(), generator=generator)
        factors = [np.eye(side) for side in images.shape[1:]]
        if dct:
            frequency = torch.maximum((order // width % height + 1) / height, (order % width + 1) / width)
            order = order[((frequency - _FIRST_BLOCK) / _WIDENING).ceil().clamp(min=0).argsort(stable=True)]
            factors[1:] = [fft.idct(identity, norm="ortho") for identity in factors[1:]]
        self.factors = [torch.from_numpy(factor).to(images) for factor in factors]
        self.indices = torch.stack([order // (height * width), order // width % height, order % width]).to(
            images.device
        )

    def __getitem__(self, positions: Tensor) -> Tensor:
        indices = self.indices[:, positions % self.indices.shape[1]]
        return torch.einsum("nc,nh,nw->nchw", *(factor[at] for factor, at in zip(self.factors, indices, strict=True)))
