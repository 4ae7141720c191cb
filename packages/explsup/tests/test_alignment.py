import pytest
import torch

from explsup.alignment import attention_alignment, attention_outside
from explsup.lung_prior import lung_prior


def test_by_hand_with_an_empty_map_undefined():
    prior = torch.tensor([[1, 1, 1, 0], [1, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]], dtype=torch.bool)
    maps = torch.tensor([[[5.0, 4.0], [1.0, -9.0]], [[-1.0, 0.0], [0.0, 0.0]]], requires_grad=True)
    torch.testing.assert_close(attention_outside(maps, prior), torch.tensor([0.4, torch.nan]), equal_nan=True)
    loss = attention_alignment(maps, prior)
    loss.backward()
    assert loss.item() == pytest.approx(0.2)
    assert maps.grad.sign().tolist() == [[[-1, 1], [1, 0]], [[0, 0], [0, 0]]]


@pytest.mark.parametrize("seed", range(3))
def test_scale_does_not_matter_and_descent_moves_attention_into_the_prior(seed):
    maps, prior = torch.rand(2, 7, 7, generator=torch.Generator().manual_seed(seed)), lung_prior(56, 56)
    plain = attention_alignment(maps, prior).item()
    assert attention_alignment(maps / 100, prior).item() == pytest.approx(plain, abs=1e-4)
    optimiser = torch.optim.Adam([maps.requires_grad_()], 0.05)
    for _ in range(40):
        optimiser.zero_grad()
        attention_alignment(maps, prior).backward()
        optimiser.step()
    assert attention_outside(maps, prior).max() < 0.1


def test_priors_for_another_number_of_images_are_refused():
    with pytest.raises(ValueError, match="N x H x W"):
        attention_alignment(torch.ones(2, 4, 4), torch.ones(3, 8, 8))
