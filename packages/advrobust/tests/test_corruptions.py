import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

from advrobust import CORRUPTIONS, corrupt, corruption_table


@pytest.mark.parametrize("kind", CORRUPTIONS)
@pytest.mark.parametrize("channels", [1, 3])
def test_corruptions_are_seeded_in_range_and_grow_with_severity(kind, channels):
    images = torch.rand(4, channels, 8, 8).repeat_interleave(8, dim=2).repeat_interleave(10, dim=3)
    state, corrupted = torch.get_rng_state(), [corrupt(images, kind, severity) for severity in (1, 2, 3)]
    changes = [(each - images).abs().mean() for each in corrupted]
    assert 0 < changes[0] < changes[1] < changes[2]
    assert 0 <= corrupted[2].min() <= corrupted[2].max() <= 1
    assert torch.equal(corrupt(images, kind, 3), corrupted[2])
    assert torch.equal(corrupt(images, kind, 3, seed=1), corrupted[2]) == (kind == "blur")
    assert torch.equal(torch.get_rng_state(), state)


def test_strengths_are_the_documented_ones():
    ramp = torch.linspace(0.3, 0.7, 100).expand(8, 1, 100, 100)
    assert set((corrupt(ramp, "brightness", 3) / ramp).double().round(decimals=3).unique().tolist()) == {0.65, 1.35}
    assert set((corrupt(ramp, "contrast", 2).std((1, 2, 3)) / ramp[0].std()).mul(10).round().tolist()) == {7, 13}
    assert (corrupt(ramp, "noise", 2) - ramp).std() == pytest.approx(0.05, rel=0.02)
    assert corrupt(ramp, "crop and zoom", 3)[0].std() / ramp[0].std() == pytest.approx(0.7, abs=0.01)


def test_blur_is_scipys_with_sigma_scaled_to_the_image():
    image = torch.rand(112, 112)
    expected = gaussian_filter(image.numpy(), 1, mode="mirror", truncate=3)
    np.testing.assert_allclose(corrupt(image[None, None], "blur", 2)[0, 0], expected, atol=1e-5)


def test_table_gives_the_accuracy_on_the_corrupted_images(linear):
    table = corruption_table(linear.model, linear.images, linear.labels).set_index(["corruption", "severity"])
    decisions = linear.model(corrupt(linear.images, "noise", 3))[:, 0] > 0
    assert (len(table), table.loc[("none", 0), "accuracy"]) == (16, 1)
    assert table.loc[("noise", 3), "accuracy"] == pytest.approx((decisions == linear.labels).float().mean())


@pytest.mark.parametrize(("kind", "severity"), [("fog", 1), ("blur", 0)])
def test_unknown_corruptions_are_refused(kind, severity):
    with pytest.raises(ValueError, match="Choose from"):
        corrupt(torch.zeros(1, 1, 8, 8), kind, severity)
