import numpy as np
import pytest
from PIL import Image

from raddata import Crop, Preprocessing


@pytest.mark.parametrize(("seed", "suffix"), [(0, "png"), (1, "png"), (2, "jpg"), (3, "jpg")])
def test_boxes_and_masks_stay_on_their_lesion(tmp_path, seed, suffix):
    generator = np.random.default_rng(seed)
    top, left = generator.integers(20, 120, size=2)
    row, column = generator.integers(150, 300, size=2)
    image, mask = np.zeros((600, 500), np.uint8), np.zeros((600, 500), bool)
    image[top:540, left:450] = 90
    mask[row : row + 90, column : column + 70] = True
    image[mask] = 250
    image[4:10, 4:10] = 255  # a side marker in the border
    Image.fromarray(image).save(tmp_path / f"scan.{suffix}")

    prepared, crop = Preprocessing(64)(tmp_path / f"scan.{suffix}")
    assert crop == pytest.approx((left / 500, top / 600, 0.9, 0.9), abs=0.012)
    lesion, moved = prepared > 170, crop.mask(mask, 64)
    assert (lesion & moved).sum() / (lesion | moved).sum() > 0.9
    boxed = crop.box_mask([column / 500, row / 600, (column + 70) / 500, (row + 90) / 600], 64)
    assert boxed[lesion].all()
    assert boxed.sum() < 1.3 * lesion.sum()


def test_a_tiny_mask_survives_and_an_empty_one_stays_empty():
    mask = np.zeros((512, 512), bool)
    assert not Crop().mask(mask, 16).any()
    mask[100, 300] = True
    assert np.argwhere(Crop().mask(mask, 16)).tolist() == [[3, 9]]


def test_a_box_in_the_border_is_lost_with_it():
    assert not Crop(0.2, 0.2, 0.8, 0.8).box_mask([0, 0.3, 0.1, 0.5], 16).any()


def test_a_blank_image_is_kept_whole(tmp_path):
    Image.new("L", (40, 30)).save(tmp_path / "blank.png")
    assert Preprocessing(8)(tmp_path / "blank.png")[1] == Crop()
