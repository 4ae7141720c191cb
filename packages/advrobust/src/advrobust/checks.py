"""Signs that a low success rate comes from a failed attack and not from a robust model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from advrobust.attacks.pgd import PGD
from advrobust.attacks.simba import SimBA
from advrobust.cases import Cases
from advrobust.curves import SuccessCurve, worst_case
from advrobust.frozen import full_precision
from advrobust.trial import Trial

_HUGE_BUDGETS = (1 / 16, 1 / 4, 1.0)


@dataclass(frozen=True)
class Check:
    """One test for false robustness."""

    name: str
    passed: bool | None
    """None where the cases cannot tell."""
    detail: str


def run_checks(
    trial: Trial, white_box: Sequence[SuccessCurve], black_box: Sequence[SuccessCurve], cases: int, queries: int
) -> tuple[Check, ...]:
    """The four checks. Each that needs more attacks runs them on at most `cases` cases."""
    right = trial.cases[trial.cases.right]
    standing = _sample(right[torch.from_numpy(np.isinf(worst_case([*white_box, *black_box]).fell_at))], cases, trial)
    # Masked gradients show among the cases that stood; where none did, any will do.
    gradients = _zero_gradients(trial, standing if len(standing) else _sample(right, cases, trial))
    others = _black_box(trial, white_box, black_box, standing, queries), _huge_budget(trial, standing)
    if not len(right):
        reason = "The model has no case right, so none was attacked."
        return *(Check(check.name, None, reason) for check in (gradients, *others)), _one_class(trial)
    return gradients, *others, _one_class(trial)


def _sample(cases: Cases, count: int, trial: Trial) -> Cases:
    return cases[torch.randperm(len(cases), generator=torch.Generator().manual_seed(trial.seed))[:count]]


def _zero_gradients(trial: Trial, cases: Cases) -> Check:
    flat = torch.ones(len(cases), dtype=torch.bool)
    with full_precision(trial.device):
        for loss in trial.victim.losses.values():
            for pool, goal in trial.goals(loss, cases.images, cases.labels, flat):
                gradient, _ = goal.gradient(torch.arange(len(pool), device=trial.device), goal.images)
                flat[pool] = ~gradient.flatten(1).any(dim=1).cpu()
    detail = f"{int(flat.sum())} of {len(cases)} cases tried have no gradient under any loss."
    return Check("zero gradients", not flat.any(), detail)


def _black_box(
    trial: Trial, white_box: Sequence[SuccessCurve], black_box: Sequence[SuccessCurve], standing: Cases, queries: int
) -> Check:
    name = "black-box beats white-box"
    if not white_box:
        return Check(name, None, "No white-box attack was run.")
    if black_box:
        fell_at = worst_case(black_box).fell_at[np.isinf(worst_case(white_box).fell_at)]
    else:
        fell_at = trial.success_curve(SimBA(queries), [white_box[0].budgets[-1]], standing).fell_at
    if not len(fell_at):
        return Check(name, True, "The white-box attacks left no case standing.")
    fallen = int(np.isfinite(fell_at).sum())
    detail = f"Queries alone felled {fallen} of {len(fell_at)} cases tried that the white-box attacks left standing."
    return Check(name, not fallen, detail)


def _huge_budget(trial: Trial, standing: Cases) -> Check:
    name = "a huge budget fails"
    if not len(standing):
        return Check(name, True, "Every case had already fallen.")
    unmoved = int(np.isinf(trial.success_curve(PGD(20, descend=False), _HUGE_BUDGETS, standing).fell_at).sum())
    return Check(name, not unmoved, f"{unmoved} of {len(standing)} cases tried withstand PGD with any pixel values.")


def _one_class(trial: Trial) -> Check:
    name = "answers one class"
    labels, decisions = (values.reshape(len(values), -1) for values in (trial.labels, trial.decisions))
    varied = torch.tensor([len(column[column >= 0].unique()) > 1 for column in labels.T])
    if not varied.any():
        return Check(name, None, "The images are all of one class.")
    constant = int((varied & (decisions == decisions[0]).all(dim=0)).sum())
    if trial.victim.multilabel:
        return Check(name, not constant, f"{constant} of {int(varied.sum())} labels that vary always get one answer.")
    return Check(name, not constant, f"The clean images get {len(decisions.unique())} of the classes as answers.")
