"""Logits to probabilities and decisions, for binary, multi-class and multi-label models. Needs the torch extra."""

import torch
from torch import Tensor


def class_logits(logits: Tensor) -> Tensor:
    """One column per class: a single logit z becomes (0, z), whose softmax is its sigmoid."""
    logits = logits.reshape(len(logits), -1)
    return torch.cat([torch.zeros_like(logits), logits], dim=1) if logits.shape[1] == 1 else logits


def probabilities(logits: Tensor, *, multilabel: bool = False) -> Tensor:
    """One float32 column per class or label."""
    return logits.float().sigmoid() if multilabel else class_logits(logits.float()).softmax(dim=1)


def decide(logits: Tensor, *, multilabel: bool = False) -> Tensor:
    """Class indices (N), or for a multi-label model zeros and ones (N x labels)."""
    return (logits > 0).long() if multilabel else class_logits(logits).argmax(dim=1)
