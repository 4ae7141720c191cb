import numpy as np
import pytest

from raddata import Appearance, Crop
from raddata.folder import image_files
from raddata.phantoms import chest_phantoms


@pytest.fixture(scope="module")
def images():
    return np.stack([phantom.image for phantom in chest_phantoms(200, size=48)])[:, None] / np.float32(255)


def test_new_images_pass_at_any_exposure_and_unlike_ones_do_not(images):
    appearance, new = Appearance.of(images, range(100)), images[100:]
    assert sum(map(bool, appearance.objections(new))) <= 2
    assert appearance.objections(new * 0.6 + 0.2) == appearance.objections(new)
    assert all("inverted" in reason for reason in appearance.objections(1 - new))
    assert all(appearance.objections(new.swapaxes(2, 3)))
    assert all(appearance.objections(np.random.default_rng(0).random((5, 1, 48, 48))))
    assert appearance.objections(np.full((1, 1, 48, 48), 0.4)) == ["it is blank"]


def test_a_map_returns_to_where_its_box_was():
    crop, box = Crop(0.2, 0.1, 0.7, 0.9), (0.3, 0.5, 0.45, 0.7)
    rows, columns = np.nonzero(crop.restore(crop.box_mask([box], 40), (200, 100)) > 0.5)
    assert (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) == (30, 100, 45, 140)


def test_a_folder_is_listed_once_despite_a_link_to_itself(tmp_path):
    (tmp_path / "series").mkdir()
    for name in ("series/1.2.840.5", "b.PNG", "._b.PNG", "DICOMDIR", "notes.TXT"):
        (tmp_path / name).touch()
    (tmp_path / "series" / "loop").symlink_to(tmp_path)
    assert image_files([tmp_path, tmp_path / "b.PNG"]) == [tmp_path / "b.PNG", tmp_path / "series" / "1.2.840.5"]
