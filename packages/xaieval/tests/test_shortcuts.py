import pytest
import torch

from xaieval.shortcuts import margin_reliance


@pytest.mark.parametrize(("place", "expected"), [((0, 15), 1), ((8, 8), 0), ((1, 1), 0.5), ((5, 5), 0.5)])
def test_the_answer_follows_the_part_that_the_model_reads(place, expected):
    labels, images = torch.arange(9) % 3, torch.zeros(9, 1, 16, 16)
    images[:, 0, 0, 15] = images[:, 0, 8, 8] = labels / 2

    def probabilities(batch):
        return (-(2 * batch[:, :, *place] - torch.arange(3)).abs()).softmax(dim=1)

    assert margin_reliance(probabilities, images, labels).tolist() == [expected] * 9
