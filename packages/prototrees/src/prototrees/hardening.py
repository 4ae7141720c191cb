"""Make soft inference agree with the path that explains it, and choose where the tree operates."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.func import functional_call

from prototrees.objective import balancing_weights, one_hot_targets, weighted_loss
from prototrees.projection import project
from prototrees.pruning import decide_leaves
from prototrees.router import NEVER
from prototrees.scanning import Rows, scan
from prototrees.tree import PrototypeTree
from radcore.thresholds import best_f1_threshold

SHARPNESS = 50.0
_REFIT_STEPS, _REFIT_RATE = 60, 0.05
_SHIFTS = 401


def finish(
    model: PrototypeTree,
    inputs: Rows,
    targets: ArrayLike,
    positions: ArrayLike | None = None,
    *,
    images: Rows | None = None,
    sharpness: float = SHARPNESS,
) -> dict[int, int]:
    """After training: decide the leaves, prune, project and sharpen. The arguments and result are `project`'s."""
    decide_leaves(model.router)
    sources = project(model, inputs, targets, positions, images=images)
    used = torch.as_tensor(targets)
    sharpen(
        model,
        scan(model, inputs, positions),
        used if positions is None else used[torch.as_tensor(positions)],
        sharpness,
    )
    return sources


def sharpen(model: PrototypeTree, distances: Tensor, targets: ArrayLike, sharpness: float = SHARPNESS) -> None:
    """Make every answer nearly certain, and fit each node's radius and scale again on the training cases.

    Projection moved the prototypes, so the radii no longer fit. With decided leaves, a logit then says how far the
    image's margins are from a path to the other class, so cases in one leaf are still ranked.
    """
    if not sharpness >= 1:
        raise ValueError("The sharpness must be at least 1.")
    router = model.router
    router.sharpness.fill_(sharpness)
    truth = one_hot_targets(router, targets)
    weighted = truth * balancing_weights(truth)
    fitted = {name: value.detach().clone().requires_grad_() for name, value in router.named_parameters()}
    optimiser = torch.optim.Adam(fitted.values(), _REFIT_RATE)
    rates = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _REFIT_STEPS)
    with torch.enable_grad():
        for _ in range(_REFIT_STEPS):
            optimiser.zero_grad()
            weighted_loss(functional_call(router, fitted, distances.detach()), weighted).backward()
            optimiser.step()
            rates.step()
    router.load_state_dict(fitted, strict=False)


@torch.no_grad()
def choose_operating_point(*validations: tuple[PrototypeTree, Tensor, ArrayLike]) -> None:
    """Move the radii to where hard inference has the best F1, given a model, its validation distances and targets.

    A threshold on the score would not show in the path. Instead all margins shift towards one class, by one amount for
    each tree. Several models, such as one for each view, share that amount, so their scores stay comparable.
    """
    routers = [model.router for model, _, _ in validations]
    if any(router.counts.shape[2] != 2 for router in routers):
        raise ValueError("An operating point needs two classes, or a multi-label model.")
    margins = [model.router.margins(distances) for model, distances, _ in validations]
    reach = max(float(part.abs()[part.abs() < -NEVER].max()) for part in margins if len(part))
    towards, tipping = [], []
    for router, part in zip(routers, margins, strict=True):
        signs = torch.zeros_like(router.bias)
        for question in router.questions():
            signs[question.prototype] = question.lean()[1].sign()
        shifts = torch.linspace(-reach, reach, _SHIFTS).tolist()
        called = torch.stack([router.hard_decisions(part + shift * signs) for shift in shifts])
        tipping.append(reach * (1 - 2 * called.float().mean(dim=0)))  # the shift at which each case turns positive
        towards.append(signs)
    truth = torch.cat([one_hot_targets(model.router, targets).cpu() for model, _, targets in validations])
    chosen = [
        -best_f1_threshold(answers[known, 1], -points[known], default=0)
        for answers, points, known in zip(truth.unbind(1), torch.cat(tipping).cpu().T, truth.any(dim=2).T, strict=True)
    ]
    for router, signs in zip(routers, towards, strict=True):
        router.bias += signs.new_tensor(chosen).repeat_interleave(router.nodes) * signs / router.log_scale.exp()
