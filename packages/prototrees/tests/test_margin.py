import math

import pytest
import torch

from prototrees.margin import MarginHead


def head_along_the_axes(**options):
    head = MarginHead(2, 2, **options)
    head.directions.data = torch.tensor([[2.0, 0.0], [0.0, 0.5]])
    return head


def test_the_loss_is_the_published_formula():
    head, embeddings = head_along_the_axes(scale=10, margin=0.35), torch.tensor([[4.0, 3.0], [40.0, 30.0]])
    torch.testing.assert_close(head(embeddings), torch.tensor([[8.0, 6.0]] * 2))

    def by_hand(own, other):
        return -math.log(math.exp(10 * (own - 0.35)) / (math.exp(10 * (own - 0.35)) + math.exp(10 * other)))

    expected = (by_hand(0.8, 0.6) + by_hand(0.6, 0.8)) / 2
    assert head.loss(embeddings, torch.tensor([0, 1])).item() == pytest.approx(expected)


def test_training_opens_the_margin():
    generator, labels = torch.Generator().manual_seed(0), torch.arange(30) % 3
    head, embeddings = MarginHead(8, 3), torch.randn(30, 8, generator=generator).requires_grad_()
    head.directions.data = torch.randn(3, 8, generator=generator)
    optimiser = torch.optim.Adam([embeddings, *head.parameters()], 0.1)
    for _ in range(100):
        optimiser.zero_grad()
        head.loss(embeddings, labels).backward()
        optimiser.step()
    best = (head(embeddings) / head.scale).topk(2)
    assert torch.equal(best.indices[:, 0], labels)
    assert (best.values[:, 0] - best.values[:, 1]).min() > head.margin


def test_autocast_does_not_round_the_cosines():
    head, embeddings = head_along_the_axes(), torch.tensor([[1.0, 0.04]])
    with torch.autocast("cpu", torch.bfloat16):
        assert head(embeddings)[0, 0].item() == pytest.approx(30 / math.hypot(1, 0.04))


def test_a_feature_map_or_a_single_class_is_refused():
    with pytest.raises(ValueError, match="N x 2"):
        head_along_the_axes()(torch.ones(1, 2, 4, 4))
    with pytest.raises(ValueError, match="two classes"):
        MarginHead(2, 1)
