import numpy as np
import pytest
import torch
from scipy import fft

from advrobust import SimBA, Victim, attack, query_curve
from advrobust.attacks.simba import _Directions


def directions(shape, dct):
    basis = _Directions(torch.zeros(1, *shape), dct, torch.Generator().manual_seed(0))
    return basis[torch.arange(np.prod(shape))]


@pytest.mark.parametrize("dct", [False, True])
def test_directions_are_an_orthonormal_basis(dct):
    flat = directions((3, 4, 6), dct).flatten(1)
    torch.testing.assert_close(flat @ flat.T, torch.eye(72))


def test_dct_directions_begin_with_the_lowest_frequencies():
    spectrum = fft.dctn(directions((1, 32, 32), True)[:16].sum(dim=0)[0].numpy(), norm="ortho")
    np.testing.assert_allclose(spectrum, np.pad(np.ones((4, 4)), (0, 28)), atol=1e-5)


@pytest.mark.parametrize("basis", ["pixel", "dct"])
def test_the_batch_equals_the_published_loop_image_by_image(linear, basis):
    def alone(image, sign):
        margin, queries = sign * linear.model(image[None]).item(), 1
        for direction in directions((1, 6, 6), basis == "dct"):
            for candidate in ((image + step * direction).clamp(0, 1) for step in (-0.2, 0.2)):
                new, queries = sign * linear.model(candidate[None]).item(), queries + 1
                if new < 0:
                    return queries
                if new < margin:
                    image, margin = candidate, new
                    break
        return np.inf

    expected = np.array([alone(*case) for case in zip(linear.images, linear.logits.sign(), strict=True)], dtype=float)
    found = query_curve(linear.model, linear.images, linear.labels, SimBA(20, basis))
    np.testing.assert_array_equal(found.fell_at, np.where(expected <= 20, expected, np.inf))
    assert found.rates[-1] > 0.5


def test_every_evaluation_is_counted_and_none_has_a_gradient(linear):
    asked = []

    def decide(logits):
        asked.append(len(logits))
        return logits > 0

    def loss(logits, labels, _):
        assert not logits.requires_grad
        return logits[:, 0] * (1 - 2 * labels)

    victim = Victim(linear.model, decide=decide, losses={"margin": loss})
    result = attack(victim, linear.images, linear.labels, SimBA(25), 0.02)
    assert result.queries.sum() == sum(asked) - 60  # the clean pass and the verdict are the judge's
    assert result.queries[~result.success].unique().tolist() == [25]
