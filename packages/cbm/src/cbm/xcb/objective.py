"""Both branches classify, and are tied to find the same concepts."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

import torch
from torch import Tensor
from torch.nn import functional

from cbm.xcb.model import Xcb


@dataclass(frozen=True)
class XcbObjective:
    """From a batch with `images` (the backbone's inputs), `tokens` and `targets` (class indices) to named losses."""

    model: Xcb
    _: KW_ONLY
    class_weights: Tensor | None = None
    tie_weight: float = 30.0
    diversity_weight: float = 0.0
    """Of the mean cosine between a report's concept vectors. A variant in the authors' code uses 1."""

    def __call__(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        model, labels = self.model, batch["targets"].long()
        seen, (read, vectors) = model.concept_logits(batch["images"]), model.text_concepts(batch["tokens"])
        weights = None if self.class_weights is None else self.class_weights.to(seen)
        losses = {
            "image": functional.cross_entropy(model.image_classifier(model.binarise(seen)).float(), labels, weights),
            "text": functional.cross_entropy(model.text_classifier(model.binarise(read)).float(), labels, weights),
            "tie": self.tie_weight * jensen_shannon(seen, read.float()).mean(),
        }
        if self.diversity_weight:
            unit = functional.normalize(vectors.float(), dim=2)
            first, second = torch.triu_indices(unit.shape[1], unit.shape[1], offset=1)
            losses["diversity"] = self.diversity_weight * (unit @ unit.mT)[:, first, second].mean()
        model.steps += model.training
        return losses


def jensen_shannon(first_logits: Tensor, second_logits: Tensor) -> Tensor:
    """The divergence in nats between Bernoulli distributions, element by element."""
    logits = torch.stack([first_logits, second_logits])
    log_chances = functional.logsigmoid(torch.stack([logits, -logits]))  # outcome x distribution x ...
    log_mixture = log_chances.logsumexp(dim=1, keepdim=True) - math.log(2)
    divergences = functional.kl_div(log_mixture.expand_as(log_chances), log_chances, reduction="none", log_target=True)
    return divergences.sum(dim=0).mean(dim=0)
