from dataclasses import replace

import numpy as np
import pytest

from raddata import lesion_cohort, read_dataset, read_image
from raddata.phantoms import LESIONS, chest_phantoms, write_mimic_layout
from raddata.phantoms.chest import Anatomy, draw_chest, plant


def test_phantoms_follow_the_seed():
    first, again, other = (next(chest_phantoms(1, 32, seed)) for seed in (1, 1, 2))
    assert np.array_equal(first.image, again.image)
    assert first.report == again.report
    assert not np.array_equal(first.image, other.image)


@pytest.mark.parametrize("kind", LESIONS)
def test_a_lesion_brightens_its_mask(kind):
    spot, anatomy = plant(kind, np.random.default_rng(0)), Anatomy(0, True, 0.3)
    (ill, mask), (well, _) = (
        draw_chest(anatomy, [variant], 128, np.random.default_rng(1)) for variant in (spot, replace(spot, density=0))
    )
    gain = ill.astype(int) - well
    assert mask.flat[gain.argmax()]
    assert gain[mask].mean() > 3 * gain[~mask].mean()


def test_the_mimic_reader_gives_the_phantoms_back(tmp_path):
    phantoms = list(chest_phantoms(30, 48))
    write_mimic_layout(phantoms, tmp_path)
    dataset = read_dataset(tmp_path)
    assert dataset.synthetic
    assert dataset.cases["report"].tolist() == [phantom.report for phantom in phantoms]
    assert dataset.cases["age"].tolist() == [phantom.age for phantom in phantoms]
    assert dataset.cases["patient"].nunique() == len({phantom.patient for phantom in phantoms})
    cohort = lesion_cohort(dataset)
    assert cohort.labels.tolist() == cohort.dataset.cases["mask"].notna().tolist()
    first = dataset.cases["mask"].first_valid_index()
    assert np.array_equal(read_image(dataset.cases["mask"][first]), phantoms[first].mask)
