import numpy as np
import pytest
from imblearn.under_sampling import OneSidedSelection

from radcore import InputError
from raddata import one_sided_selection, patient_folds, supplied_fold


@pytest.mark.parametrize("seed", range(12))
def test_folds_share_no_patient_and_test_each_case_once(seed):
    generator = np.random.default_rng(seed)
    patients = generator.zipf(1.3, size=900) % 400
    labels = generator.choice(3, size=900, p=[0.8, 0.15, 0.05])
    folds = patient_folds(labels, patients, int(generator.integers(2, 11)), seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(900))
    for fold in folds:
        parts = (fold.train, fold.validation, fold.test)
        assert sum(len(set(patients[part])) for part in parts) == len(set(patients))
        assert all(set(labels[part]) == {0, 1, 2} for part in parts)


def test_folds_are_stratified_and_follow_the_seed():
    labels = np.arange(1000) < 50
    folds = patient_folds(labels, range(1000), 10, seed=1)
    assert {(len(fold.test), labels[fold.test].sum()) for fold in folds} == {(100, 5)}
    assert folds[0].test.tolist() == patient_folds(labels, range(1000), 10, seed=1)[0].test.tolist()
    assert folds[0].test.tolist() != patient_folds(labels, range(1000), 10, seed=2)[0].test.tolist()


def test_many_images_of_few_patients_are_too_few():
    with pytest.raises(InputError, match="'ill' has too few patients: 2, and 5"):
        patient_folds(["ill"] * 20 + ["well"] * 20, [1, 2] * 10 + list(range(3, 23)), 5)


def test_a_supplied_split_is_kept_and_gains_a_validation_part():
    fold = supplied_fold([0, 1] * 10, range(20), ["Train"] * 16 + ["TEST"] * 4)
    assert fold.test.tolist() == [16, 17, 18, 19]
    assert sorted([*fold.train, *fold.validation]) == list(range(16))
    assert {position % 2 for position in fold.validation} == {0, 1}


@pytest.mark.parametrize(
    ("patients", "split", "cause"),
    [
        ([1, 1], ["train", "test"], "two parts"),
        ([1, 2], ["train", "spare"], "'spare'"),
        ([1, 2], ["train"] * 2, "no test"),
    ],
)
def test_a_faulty_split_is_refused(patients, split, cause):
    with pytest.raises(InputError, match=cause):
        supplied_fold([0, 1], patients, split)


def test_undersampling_keeps_what_imbalanced_learn_keeps():
    labels = np.arange(300) < 30
    features = np.random.default_rng(0).normal(size=(300, 2)) + 2 * labels[:, None]
    expected = OneSidedSelection(random_state=3).fit_resample(features, labels)[0]
    kept = one_sided_selection(features, labels, seed=3)
    assert sorted(features[kept].tolist()) == sorted(expected.tolist())
    assert labels[kept].sum() == 30 < len(kept) < 300
