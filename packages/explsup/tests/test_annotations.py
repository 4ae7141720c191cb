import pytest
import torch

from explsup import Augment, from_boxes, from_readers, stack_masks
from explsup.annotations import to_cells
from radcore.seeding import seeded

NAN = torch.nan


def test_a_box_marks_every_pixel_that_it_touches():
    expected = torch.zeros(6, 8)
    expected[2:4, 1:5] = expected[5, 7] = 1
    torch.testing.assert_close(from_boxes([[1, 2, 4.2, 4], [7.4, 5.4, 7.5, 9]], (6, 8)), expected)
    assert not from_boxes([], (6, 8)).any()


@pytest.mark.parametrize(("box", "cause"), [([4, 4, 2, 2], "with an area"), ([20, 0, 30, 4], "outside the image")])
def test_a_box_in_other_units_is_refused(box, cause):
    with pytest.raises(ValueError, match=cause):
        from_boxes([box], (6, 8))


def test_readers_agree_by_half_and_abstain_with_nan():
    votes = torch.tensor([[1, 1, 1, 0, 1, NAN], [1, 1, 0, 0, NAN, NAN], [1, 0, 0, 0, NAN, NAN], [1, 0, 0, 0, 0, NAN]])
    assert str(from_readers(votes[:, None])[0].tolist()) == "[1.0, 1.0, 0.0, 0.0, 1.0, nan]"
    assert str(from_readers(votes[:, None], 1, ignore_disputed=True)[0].tolist()) == "[1.0, nan, nan, 0.0, nan, nan]"


def test_missing_masks_are_unknown_and_png_values_are_refused():
    assert stack_masks([None, torch.ones(2, 2, dtype=torch.bool)], (2, 2)).isnan().sum(dim=(1, 2)).tolist() == [4, 0]
    with pytest.raises(ValueError, match="by 255"):
        stack_masks([torch.full((2, 2), 255)], (2, 2))


@pytest.mark.parametrize("seed", range(5))
def test_one_pixel_survives_downsampling_even_beside_a_large_lesion(seed):
    row, column = torch.randint(100, (2,), generator=torch.Generator().manual_seed(seed)).tolist()
    masks = torch.zeros(1, 224, 224)
    masks[0, row, column] = masks[0, 160:, 160:] = 1
    inside, known = to_cells(masks, (7, 7))
    assert inside.nonzero()[:, 1:].tolist() == [[row // 32, column // 32], [5, 5], [5, 6], [6, 5], [6, 6]]
    assert known.all()


def test_masks_follow_every_move_at_any_resolution():
    masks = torch.zeros(64, 20, 30)
    masks[:, 3:9, 5:9] = 1
    masks[0] = NAN
    images = masks.nan_to_num().repeat_interleave(2, 1).repeat_interleave(2, 2)[:, None]
    with seeded(0):
        moved_images, moved = Augment(degrees=180, zoom=1.3, shift=0.3, gamma=1.5)(images, masks)
    difference = torch.nn.functional.avg_pool2d(moved_images, 2)[1:, 0] - moved[1:]
    assert difference.abs().max() < 0.4
    assert moved[0].isnan().all()
    assert moved[1:].sum(dim=(1, 2)).min() > 24 / 2 / 1.3**2
    assert (moved[1:] != masks[1:]).any(dim=(1, 2)).sum() > 30


def test_the_default_only_mirrors():
    with seeded(0):
        images = torch.rand(16, 1, 8, 8)
        moved, _ = Augment()(images, torch.zeros(16, 8, 8))
    same, mirrored = ((moved - other).abs().amax(dim=(1, 2, 3)) < 1e-5 for other in (images, images.flip(3)))
    assert (same ^ mirrored).all()
    assert 2 < mirrored.sum() < 14
