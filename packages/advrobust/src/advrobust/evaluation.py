"""The public ways to attack a model. Epsilon is the most that any pixel may change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd
from numpy.typing import ArrayLike
from torch import Tensor, nn

from advrobust.attacks.base import Attack
from advrobust.attacks.fgsm import FGSM
from advrobust.attacks.pgd import PGD
from advrobust.attacks.simba import SimBA
from advrobust.checks import Check, run_checks
from advrobust.curves import SuccessCurve, worst_case
from advrobust.inputs import require_above_zero
from advrobust.trial import AttackResult, Trial
from advrobust.victim import Victim

EPSILONS = tuple(tenth / 10 * 4 / 255 for tenth in range(1, 11))
"""Ten even steps up to 4 grey levels of 255."""


@dataclass(frozen=True)
class Robustness:
    """A model's clean accuracy, its curve under each attack, and whether to believe them."""

    clean_accuracy: float
    clean_balanced_accuracy: float
    curves: dict[str, SuccessCurve]
    worst_case: SuccessCurve
    checks: tuple[Check, ...]

    def table(self) -> pd.DataFrame:
        """One row per attack and one for the worst case, each beside the clean accuracy and the failed checks."""
        context = {
            "clean accuracy": self.clean_accuracy,
            "clean balanced accuracy": self.clean_balanced_accuracy,
            "failed checks": ", ".join(check.name for check in self.checks if check.passed is False),
        }
        return pd.DataFrame(
            {
                "attack": curve.attack,
                "cases": len(curve.fell_at),
                "area": curve.area,
                "class-averaged area": curve.class_averaged_area,
                "final success": curve.rates[-1],
                **context,
            }
            for curve in (*self.curves.values(), self.worst_case)
        )


def evaluate(
    victim: Victim | nn.Module,
    images: Tensor,
    labels: ArrayLike | Tensor,
    attacks: Sequence[Attack] | Mapping[str, Attack] = (FGSM(), PGD()),
    epsilons: Sequence[float] = EPSILONS,
    *,
    check_cases: int = 16,
    check_queries: int = 200,
    batch_size: int = 32,
    seed: int = 0,
) -> Robustness:
    """Success curves over epsilon, their worst case, and the checks for false robustness.

    The checks attack up to `check_cases` cases again: with huge budgets and, unless `attacks` has a black-box
    attack, with `check_queries` queries of SimBA.
    """
    require_above_zero(attacks=len(attacks), check_cases=check_cases, check_queries=check_queries)
    named = attacks if isinstance(attacks, Mapping) else {method.name: method for method in attacks}
    if len(named) < len(attacks):
        raise ValueError("Two attacks have the same name. Pass a mapping from your own names to the attacks.")
    trial = Trial(victim, images, labels, batch_size, seed)
    curves = {name: replace(trial.success_curve(method, epsilons), attack=name) for name, method in named.items()}
    white_box = [curves[name] for name, method in named.items() if method.white_box]
    black_box = [curves[name] for name, method in named.items() if not method.white_box]
    checks = run_checks(trial, white_box, black_box, check_cases, check_queries)
    return Robustness(trial.cases.accuracy, trial.cases.balanced_accuracy, curves, worst_case(curves.values()), checks)


def compare(models: Mapping[str, Robustness]) -> pd.DataFrame:
    """The tables of several models, such as one before and after hardening, under a first column `model`."""
    tables = pd.concat({name: robustness.table() for name, robustness in models.items()}, names=["model"])
    return tables.reset_index("model").reset_index(drop=True)


def attack(
    victim: Victim | nn.Module,
    images: Tensor,
    labels: ArrayLike | Tensor,
    method: Attack,
    epsilon: float,
    *,
    batch_size: int = 32,
    seed: int = 0,
) -> AttackResult:
    """The adversarial images themselves. A multi-label image is right only while all its known labels are."""
    return Trial(victim, images, labels, batch_size, seed).attack(method, epsilon)


def success_curve(
    victim: Victim | nn.Module,
    images: Tensor,
    labels: ArrayLike | Tensor,
    method: Attack,
    epsilons: Sequence[float] = EPSILONS,
    *,
    batch_size: int = 32,
    seed: int = 0,
) -> SuccessCurve:
    """One attack's curve over epsilon, without the checks that `evaluate` adds."""
    return Trial(victim, images, labels, batch_size, seed).success_curve(method, epsilons)


def query_curve(
    victim: Victim | nn.Module,
    images: Tensor,
    labels: ArrayLike | Tensor,
    method: SimBA,
    epsilon: float = 1.0,
    *,
    batch_size: int = 32,
    seed: int = 0,
) -> SuccessCurve:
    """SimBA's curve over every count of queries. As published, it is bound only by [0, 1] unless given an epsilon."""
    if not isinstance(method, SimBA):
        raise TypeError(f"A curve over queries needs SimBA, whose queries are counted per image; got {method.name}.")
    return Trial(victim, images, labels, batch_size, seed).query_curve(method, epsilon, method.queries)
