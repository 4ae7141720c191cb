import torch
from torch import nn

from explsup import Restoration
from explsup.restoration import distort, paint_in, paint_out, remap_intensity, shuffle_locally
from radcore.seeding import seeded

RAMP = torch.linspace(0, 1, 40 * 60).reshape(1, 1, 40, 60).expand(32, 1, 40, 60)


def test_shuffling_keeps_every_pixel_and_keeps_it_near():
    with seeded(0):
        shuffled = shuffle_locally(RAMP)
    torch.testing.assert_close(shuffled.flatten(1).sort().values, RAMP.flatten(1))
    source, place = ((images * 2399).round() for images in (shuffled, RAMP))
    assert 0 < (source // 60 - place // 60).abs().max() <= 2 * 3
    assert (source % 60 - place % 60).abs().max() <= 2 * 5


def test_remapping_is_monotonic_either_way():
    with seeded(0):
        curves = remap_intensity(RAMP).flatten(1)
    rising = curves[:, -1] > curves[:, 0]
    assert (torch.where(rising, 1, -1)[:, None] * curves.diff() > -1e-6).all()
    assert 8 <= rising.sum() <= 24


def test_painting_covers_the_stated_areas():
    with seeded(0):
        filled, kept = ((paint(RAMP) != RAMP).float().mean(dim=(1, 2, 3)) for paint in (paint_in, paint_out))
    assert 0.02 < filled.min() < filled.max() <= 5 / 9
    assert 0 < kept.min() < kept.max() < 1 - 0.17


def test_the_target_is_the_flipped_original():
    with seeded(0):
        distorted, targets = distort(RAMP)
    flips = [RAMP[0], RAMP[0].flip(1), RAMP[0].flip(2), RAMP[0].flip(1, 2)]
    assert all(any(torch.equal(target, flip) for flip in flips) for target in targets)
    assert 0 <= distorted.min() < distorted.max() <= 1


def test_restoring_trains_the_backbone():
    with seeded(0):
        backbone, images = nn.Conv2d(1, 4, 5, 4, 2), 0.2 * RAMP[:4, :, :18, :18]
        before, restoration = backbone.weight.clone(), Restoration(backbone, images)
        optimiser, losses = torch.optim.Adam(restoration.parameters(), 0.01), []
        for _ in range(20):
            optimiser.zero_grad()
            losses.append(restoration.objective({"images": images})["restoration"])
            losses[-1].backward()
            optimiser.step()
    assert losses[-1] < losses[0] / 4
    assert not torch.equal(before, backbone.weight)
