import numpy as np
import pytest
import torch
from torch import nn

from cbm import ConceptBottleneck, TreeHead


@pytest.fixture
def bottleneck_with():
    """A five-concept bottleneck whose inputs are its logits. Cancer is A, or B and C together; D and E are noise."""

    def build(head=TreeHead, network=None):
        concepts = np.random.default_rng(0).random((400, 5)) < 0.4
        labels = (concepts[:, 0] | (concepts[:, 1] & concepts[:, 2])) * 1
        fitted = head.fit(concepts, labels)
        model = ConceptBottleneck(network or nn.Identity(), fitted, "ABCDE", ["Healthy", "Cancer"], [-1, 0, 1, 0, 0])
        model.thresholds.copy_(torch.tensor([0.1, 0.3, 0.7, 0.5, 0.2]))
        return model

    return build


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield
