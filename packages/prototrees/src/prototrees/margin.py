"""The additive-margin softmax head, AM-Softmax (Wang et al., 2018)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class MarginHead(nn.Module):
    """Scores an embedding by its angle to one direction per class.

    In training, the true class's cosine must beat every other by `margin`.
    """

    def __init__(self, features: int, classes: int, scale: float = 30.0, margin: float = 0.35) -> None:
        super().__init__()
        if classes < 2 or scale <= 0 or not 0 <= margin < 2:
            raise ValueError("A margin head needs two classes or more, a scale above 0 and a margin from 0 to under 2.")
        self.scale, self.margin = scale, margin
        self.directions = nn.Parameter(functional.normalize(torch.randn(classes, features)))

    def forward(self, embeddings: Tensor) -> Tensor:
        """Logits (N x classes) without the margin, for prediction."""
        return self.scale * cosines(embeddings, self.directions)

    def loss(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        """The cross-entropy of `scale * (cosine - margin)` for the true class and `scale * cosine` for the others."""
        logits = self(embeddings)
        handicap = self.scale * self.margin * functional.one_hot(labels, logits.shape[1])
        return functional.cross_entropy(logits - handicap, labels)


def cosines(embeddings: Tensor, directions: Tensor) -> Tensor:
    """N x directions, in float32 even under autocast: bfloat16 cannot tell a cosine of 0.999 from 1."""
    if embeddings.shape[1:] != directions.shape[1:]:
        raise ValueError(f"Embeddings must be N x {directions.shape[1]}; got {tuple(embeddings.shape)}.")
    with torch.autocast(embeddings.device.type, enabled=False):
        return functional.normalize(embeddings.float()) @ functional.normalize(directions.float()).T
