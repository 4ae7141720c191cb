"""An attack's only view of the model."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from advrobust.frozen import FrozenModel
from advrobust.victim import Surrogate, misjudged


def project(candidates: Tensor, clean: Tensor, epsilon: float) -> Tensor:
    """The nearest images that lie in [0, 1] and within epsilon of the clean ones in every pixel."""
    return candidates.clamp(clean - epsilon, clean + epsilon).clamp_(0, 1)


@dataclass
class Goal:
    """Clean images to be misjudged, and one loss. Methods take the `rows` that their candidates stand for."""

    model: FrozenModel
    loss: Surrogate
    images: Tensor
    labels: Tensor
    clean_logits: Tensor
    generator: torch.Generator
    """On the CPU, so that a seed means the same on every device."""
    batch_size: int
    queries: Tensor = field(init=False)
    """How often the model has been evaluated for each image."""

    def __post_init__(self) -> None:
        self.queries = self.labels.new_zeros(len(self.labels))

    def query(self, rows: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """One counted pass: each candidate's loss, and whether the model misjudges it."""
        self.queries[rows] += 1
        logits, labels = self.model(candidates), self.labels[rows]
        loss = self.loss(logits, labels, self.clean_logits[rows])
        if loss.shape != rows.shape:
            raise ValueError(f"A victim's loss must give one value per image, not the shape {tuple(loss.shape)}.")
        return loss, misjudged(self.model.decisions(candidates, logits), labels)

    @torch.no_grad()
    def score(self, rows: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """As `query`, in batches and without gradients."""
        losses, fooled = zip(*map(self.query, *self._batches(rows, candidates)), strict=True)
        return torch.cat(losses), torch.cat(fooled)

    def gradient(self, rows: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """The loss's gradient at each candidate (zero where there is none), and whether the model misjudges it."""
        gradients, fooled = zip(*map(self._batch_gradient, *self._batches(rows, candidates)), strict=True)
        return torch.cat(gradients), torch.cat(fooled)

    @torch.enable_grad()
    def _batch_gradient(self, rows: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
        candidates = candidates.detach().requires_grad_()
        loss, fooled = self.query(rows, candidates)
        if not loss.requires_grad:
            return torch.zeros_like(candidates), fooled
        (gradient,) = torch.autograd.grad(loss.sum(), candidates, materialize_grads=True)
        return gradient.nan_to_num(), fooled

    def _batches(self, *tensors: Tensor) -> list[tuple[Tensor, ...]]:
        return [tensor.split(self.batch_size) for tensor in tensors]
