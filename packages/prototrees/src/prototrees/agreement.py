"""How often hard inference, which the explanations show, agrees with soft inference, which gives the scores."""

from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Fidelity:
    """A share of agreement. With a rare class `overall` flatters, so there is one for each softly predicted class."""

    overall: float
    by_class: tuple[float, ...]
    """NaN for a class that is never predicted."""
    predicted: tuple[int, ...]

    @property
    def lowest(self) -> float:
        """The lowest of `by_class`; NaN unless every class is predicted."""
        return float(torch.tensor(self.by_class, dtype=torch.float64).min())


def fidelity(soft: ArrayLike, hard: ArrayLike, classes: int = 2) -> Fidelity:
    """Compare decisions of equal shape."""
    first, second = (torch.as_tensor(decisions).cpu().long() for decisions in (soft, hard))
    if first.shape != second.shape:
        raise ValueError(f"The decisions differ in shape: {tuple(first.shape)} and {tuple(second.shape)}.")
    predicted, agreed = (
        part.bincount(minlength=classes).double() for part in (first.flatten(), first[first == second])
    )
    overall, by_class = agreed.sum() / predicted.sum(), agreed / predicted
    return Fidelity(float(overall), tuple(by_class.tolist()), tuple(predicted.long().tolist()))
