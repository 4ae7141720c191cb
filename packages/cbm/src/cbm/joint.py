"""Joint training (Koh et al., 2020): the label's loss reaches the concept network too."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass

from torch import Tensor
from torch.nn import functional

from cbm.bottleneck import ConceptBottleneck
from cbm.surrogates import soft_decision


@dataclass(frozen=True)
class JointObjective:
    """From a batch with `images`, `targets` (the concepts) and `labels` to named losses.

    A `LinearHead` learns with the network; any other head stays as it was fitted, and only guides it.
    """

    model: ConceptBottleneck
    concept_loss: Callable[[Tensor, Tensor], Tensor]
    _: KW_ONLY
    label_weight: float = 1.0
    """At 0 the network trains as in an independent bottleneck; the larger, the less its concepts mean their names."""
    class_weights: Tensor | None = None

    def __call__(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        logits = self.model.network(batch["images"])
        log_chances = soft_decision(self.model, logits)
        weights = None if self.class_weights is None else self.class_weights.to(log_chances)
        label_loss = functional.nll_loss(log_chances, batch["labels"].long(), weights)
        return {"concepts": self.concept_loss(logits, batch["targets"]), "label": self.label_weight * label_loss}
