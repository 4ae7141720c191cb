"""The model: an embedding under a softmax head, with the margin head and the prototype memory that shape it."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from torch import Tensor, nn

from prototrees.margin import MarginHead
from prototrees.memory import PrototypeMemory
from radtrain import Classifier, Network


class Nexus(Classifier):
    """`network` gives the embedding. The softmax head alone makes the prediction.

    `margin` and `memory` are the options of those parts, or None for a model without the part.
    """

    network: Network

    def __init__(
        self,
        network: Network,
        classes: Sequence[str],
        margin: Mapping[str, Any] | None = None,
        memory: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(network, classes)
        shape, self.options = (network.head.linear.out_features, len(classes)), {"margin": margin, "memory": memory}
        self.softmax_head = nn.Linear(*shape)
        self.margin_head = None if margin is None else MarginHead(*shape, **margin)
        self.memory = None if memory is None else PrototypeMemory(*shape, **memory)

    @property
    def config(self) -> dict[str, Any]:
        return {"classes": list(self.classes), **self.options}

    @classmethod
    def from_config(cls, network: nn.Module, config: Mapping[str, Any]) -> Self:
        assert isinstance(network, Network)
        return cls(network, config["classes"], config["margin"], config["memory"])

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps its pretrained statistics, so an image and its counterfactual meet the same network."""
        super().train(mode)
        self.network.backbone.eval()
        return self

    def forward(self, images: Tensor) -> Tensor:
        return self.classify(self.network(images))

    def classify(self, embeddings: Tensor) -> Tensor:
        """Logits that sum to 0. Else a term common to all classes could move Grad-CAM and no decision."""
        logits = self.softmax_head(embeddings)
        return logits - logits.mean(dim=1, keepdim=True)
