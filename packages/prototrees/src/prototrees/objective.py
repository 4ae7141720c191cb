"""Training: a loss for the backbone and the prototypes, and the leaves' update, which needs no derivative."""

import torch
from numpy.typing import ArrayLike
from torch import Tensor, distributed, nn
from torch.nn import functional

from prototrees.router import Router
from prototrees.tree import PrototypeTree

_SMOOTHING = 1e-3
"""Added to each count, as a share of what an average leaf holds."""


class TreeObjective(nn.Module):
    """From a batch of `images` and `targets` to the loss `tree`. While the model trains, each call updates the leaves.

    Targets are class numbers, or for a multi-label model a 0 or 1 for each label; -1 is unknown. Every class weighs
    the same in total, so a rare one keeps its leaves. The leaves remember about `batches_per_epoch` batches.
    Under DDP, wrap this module, or the one that calls it: every process then holds the same leaves.
    """

    weights: Tensor

    def __init__(self, model: PrototypeTree, training_targets: ArrayLike, batches_per_epoch: int) -> None:
        super().__init__()
        if batches_per_epoch < 1:
            raise ValueError("batches_per_epoch must be at least 1.")
        self.model, self.rate = model, 1 / batches_per_epoch
        self.register_buffer("weights", balancing_weights(one_hot_targets(model.router, training_targets)))

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        router = self.model.router
        log_paths = router.log_paths(router.margins(self.model.distances(batch["images"])))
        weighted = self._weighted(batch["targets"])
        loss = weighted_loss(router.mix(log_paths), weighted)
        if router.training and torch.is_grad_enabled():
            update_leaves(router, log_paths, weighted, self.rate)
        return {"tree": loss}

    @torch.no_grad()
    def loss(self, distances: Tensor, targets: ArrayLike) -> float:
        """The same loss on validation cases, from their distances."""
        return float(weighted_loss(self.model.router(distances), self._weighted(targets)))

    def _weighted(self, targets: ArrayLike) -> Tensor:
        truth = one_hot_targets(self.model.router, targets)
        return truth * self.weights.to(truth.device)


def one_hot_targets(router: Router, targets: ArrayLike) -> Tensor:
    """N x trees x classes on the router's device, all zero where the target is unknown."""
    numbers, classes = torch.as_tensor(targets).long(), router.counts.shape[2]
    numbers = numbers[:, None] if numbers.ndim == 1 else numbers
    if numbers.shape[1] != router.trees:
        raise ValueError(f"Targets need {router.trees} columns, one for each tree; they have {numbers.shape[1]}.")
    return functional.one_hot(numbers.to(router.bias.device) + 1, classes + 1)[..., 1:].float()


def balancing_weights(truth: Tensor) -> Tensor:
    """trees x classes, from one-hot targets."""
    return len(truth) / (truth.shape[2] * checked_counts(truth))


def checked_counts(truth: Tensor) -> Tensor:
    """The cases of each class, trees x classes, if there is one of each."""
    counts = truth.sum(dim=0)
    if not counts.all():
        raise ValueError("The training targets must hold every class, and both answers for every label.")
    return counts


def weighted_loss(logits: Tensor, weighted_truth: Tensor) -> Tensor:
    """Cross-entropy, averaged over cases and trees."""
    return -(logits.log_softmax(dim=2) * weighted_truth).sum(dim=2).mean()


@torch.no_grad()
def update_leaves(router: Router, log_paths: Tensor, weighted_truth: Tensor, rate: float) -> None:
    """One step of expectation maximisation, for all leaves at once.

    Each case is shared among the leaves by how much of its true class's probability they supplied. A leaf is its
    smoothed counts over their sum: ProtoTree's softmax of the counts turns every leaf negative when positives are rare.
    """
    shares = (log_paths[..., None] + router.log_leaves).softmax(dim=2)
    sums = (shares * weighted_truth[:, :, None]).sum(dim=0)
    totals = torch.cat([sums.flatten(), sums.new_full((1,), len(shares))])
    if distributed.is_available() and distributed.is_initialized():
        distributed.all_reduce(totals)
    updated = router.counts.lerp((totals[:-1] / totals[-1]).view_as(sums), rate)
    router.counts.copy_(torch.where(updated.isfinite().all(), updated, router.counts))  # float16 may overflow a step
    smoothed = router.counts + _SMOOTHING / sums.shape[1]
    router.log_leaves.copy_(smoothed.log().log_softmax(dim=2))
