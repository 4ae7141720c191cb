"""Integrated Gradients (Sundararajan et al., 2017)."""

from dataclasses import dataclass, field

from captum import attr
from torch import Tensor

from xaieval.engine.network import Network
from xaieval.explainers.base import Explainer
from xaieval.explanation import Explanation
from xaieval.inputs import baseline_like


@dataclass(frozen=True, eq=False, kw_only=True)
class IntegratedGradients(Explainer):
    """Gradients along the straight path from a baseline. With enough steps a map sums to the change in score."""

    baseline: float | Tensor = field(default=0.0, repr=False)
    """A grey level or one image."""
    steps: int = 50

    title = "Integrated Gradients"

    def explain(self, network: Network, images: Tensor, targets: Tensor) -> Explanation:
        if self.steps < 2:
            raise ValueError(f"steps must be at least 2; got {self.steps}.")
        attributions = attr.IntegratedGradients(network).attribute(
            images,
            baseline_like(images, self.baseline),
            int(targets),
            n_steps=self.steps,
            internal_batch_size=network.batch_size,
        )
        return Explanation(attributions.sum(dim=1).float(), targets)
