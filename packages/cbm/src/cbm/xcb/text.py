"""The text branch, which only training and the naming of concepts use."""

import torch
from torch import Tensor, nn

from cbm.xcb.words import PADDING


class TextConcepts(nn.Module):
    """Concepts compete for each word of a report, and each turns the words that it won into a logit."""

    def __init__(self, words: int, concepts: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words + 1, width, padding_idx=PADDING)
        self.keys, self.values = nn.Linear(width, width), nn.Linear(width, width)
        self.queries = nn.Parameter(torch.randn(concepts, width))
        self.readers = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))
            for _ in range(concepts)
        )

    def attend(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Each concept's share of each token (N x tokens x concepts; 0 for padding), and the tokens' values."""
        width = self.embedding.embedding_dim
        embedded = self.embedding(tokens) + _positions(tokens.shape[1], width).to(tokens.device)
        shares = (self.keys(embedded) @ self.queries.T / width**0.5).softmax(dim=2)
        return shares * (tokens != PADDING)[:, :, None], self.values(embedded)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Concept logits (N x concepts), and the vectors that they were read from (N x concepts x width)."""
        shares, values = self.attend(tokens[:, : max(1, int((tokens != PADDING).sum(dim=1).max()))])
        vectors = shares.mT @ values
        logits = [reader(vector) for reader, vector in zip(self.readers, vectors.unbind(dim=1), strict=True)]
        return torch.cat(logits, dim=1), vectors


def _positions(length: int, width: int) -> Tensor:
    angles = torch.outer(torch.arange(length), 1e-4 ** (torch.arange(0, width, 2) / width))
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)[:, :width]
