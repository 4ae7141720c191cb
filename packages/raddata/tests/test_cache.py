import numpy as np
import pytest
from PIL import Image

from raddata import Preprocessing, UnreadableImages, cache_images


class Counting(Preprocessing):
    decoded = []  # noqa: RUF012

    def __call__(self, path):
        self.decoded.append(path)
        return super().__call__(path)


@pytest.fixture
def files(tmp_path):
    Counting.decoded.clear()
    for grey in (50, 100, 150):
        Image.new("L", (20, 30), grey).save(tmp_path / f"{grey}.png")
    return [tmp_path / f"{grey}.png" for grey in (50, 100, 150)]


def greys(images):
    return (images[np.arange(len(images))].mean(axis=(1, 2, 3)) * 255).round().tolist()


def test_each_file_is_decoded_once_for_each_setting(tmp_path, files):
    cache_images(files[:2], Counting(8), tmp_path / "cache")
    images = cache_images([files[2], *files], Counting(8), tmp_path / "cache")
    assert greys(images) == [150, 50, 100, 150]
    assert greys(images.take([2])) == [100]
    assert len(Counting.decoded) == len(set(images.digests)) == 3
    assert cache_images(files, Counting(4), tmp_path / "cache")[[0, 1]].shape == (2, 1, 4, 4)


def test_a_changed_file_is_decoded_again(tmp_path, files):
    cache_images(files, Preprocessing(8), tmp_path / "cache")
    Image.new("L", (60, 60), 222).save(files[1])
    assert greys(cache_images(files, Preprocessing(8), tmp_path / "cache")) == [50, 222, 150]


def test_a_cut_pixel_file_is_refilled(tmp_path, files):
    store = cache_images(files, Preprocessing(8), tmp_path / "cache").file
    store.write_bytes(store.read_bytes()[:100])
    assert greys(cache_images(files, Preprocessing(8), tmp_path / "cache")) == [50, 100, 150]


def test_every_unreadable_file_is_reported_and_the_rest_stay_cached(tmp_path, files):
    files[1].write_text("not a picture")
    with pytest.raises(UnreadableImages, match=r"100\.png: unreadable.*1 more") as raised:
        cache_images([*files, tmp_path / "gone.png"], Preprocessing(8), tmp_path / "cache")
    assert list(raised.value.causes) == [1, 3]
    assert greys(cache_images(files[::2], Counting(8), tmp_path / "cache")) == [50, 150]
    assert not Counting.decoded
