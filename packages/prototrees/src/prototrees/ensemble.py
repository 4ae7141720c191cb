"""Several prototype trees as one classifier."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from prototrees.tree import PrototypeTree


class Ensemble(nn.Module):
    """The logits of the members' mean score. Each member explains its own part, and their complexities add up."""

    def __init__(self, members: Sequence[PrototypeTree]) -> None:
        super().__init__()
        if len({(member.classes, member.multilabel) for member in members}) != 1:
            raise ValueError("An ensemble needs one or more trees, all with the same classes.")
        self.members = nn.ModuleList(members)
        self.classes, self.multilabel = members[0].classes, members[0].multilabel

    def forward(self, images: Tensor) -> Tensor:
        logits = torch.stack([member(images) for member in self.members])
        if self.multilabel:
            return (-functional.softplus(-logits)).logsumexp(dim=0) - (-functional.softplus(logits)).logsumexp(dim=0)
        return logits.log_softmax(dim=2).logsumexp(dim=0) - math.log(len(self.members))
