from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raddata import read_dataset
from raddata.phantoms import chest_phantoms, write_mimic_layout
from radxai.options import Options
from radxai.run import open_run
from radxai.settings import load_settings
from radxai.studies.clinicxai.data import load_problem
from radxai.studies.clinicxai.settings import Settings
from reportconcepts import Labeller

CONCEPTS = {
    "mass": "Mass",
    "nodule": "Nodule",
    "hilum": "Irregular Hilum",
    "adenopathy": "Adenopathy",
    "metastases": "Irregular Parenchyma",
}


@pytest.fixture(scope="module")
def mimic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mimic")
    write_mimic_layout(chest_phantoms(120, 32), folder)
    return folder


@pytest.fixture
def table(mimic):
    cases = read_dataset(mimic).cases
    label = np.where(cases["mask"].notna(), "Cancer", "Healthy")
    return cases[["path", "patient", "report", "split"]].assign(label=label)


def problem(tmp_path, data, test_data=None, **settings):
    config = Path(__file__).with_name("clinicxai_tiny.toml")
    options = Options(data=data, test_data=test_data, out=tmp_path / "out", config=config, overrides=settings.items())
    with open_run("clinicxai", options, load_settings(Settings, options)) as run:
        return load_problem(run, run.settings)


def saved(table, path):
    table.to_csv(path, index=False)
    return path


def patients(loaded, part):
    return set(loaded.cases["patient"].iloc[part])


def test_by_default_every_case_is_tested_and_no_patient_is_in_two_parts(mimic, tmp_path):
    loaded = problem(tmp_path, mimic)
    assert sorted(np.concatenate([fold.test for fold in loaded.folds])) == list(range(len(loaded.cases)))
    for fold in loaded.folds:
        parts = [patients(loaded, part) for part in (fold.train, fold.validation, fold.test)]
        assert sum(map(len, parts)) == len(set.union(*parts))


def test_the_papers_protocol_undersamples_the_test_cases_too(mimic, tmp_path):
    loaded = problem(tmp_path, mimic, protocol="paper")
    assert sum(len(fold.test) for fold in loaded.folds) < len(loaded.cases)
    assert "flatters" in loaded.description[-1]


def test_the_official_split_is_kept(mimic, tmp_path):
    loaded = problem(tmp_path, mimic, split="official")
    (fold,) = loaded.folds
    assert fold.test.tolist() == np.flatnonzero(loaded.cases["split"] == "test").tolist()


def test_without_patients_the_supplied_split_is_kept_and_called_unchecked(table, tmp_path):
    loaded = problem(tmp_path, saved(table.drop(columns="patient"), tmp_path / "cases.csv"))
    assert len(loaded.folds[0].test) == (table["split"] == "test").sum()
    assert any("unchecked" in line for line in loaded.description)


def test_a_second_data_set_shares_no_patient_or_picture_with_training(mimic, table, tmp_path):
    test = saved(table[80:], tmp_path / "test.csv")
    for data in (saved(table[:100], tmp_path / "train.csv"), mimic):
        loaded = problem(tmp_path, data, test)
        (fold,) = loaded.folds
        assert loaded.labels[fold.test].tolist() == (table["label"][80:] == "Cancer").tolist()
        assert not patients(loaded, fold.test) & patients(loaded, [*fold.train, *fold.validation])
        assert len(set(loaded.images.digests)) == len(loaded.cases)


def test_the_labeller_recovers_the_planted_lesions_from_phantom_reports():
    phantoms = list(chest_phantoms(300, 16, seed=5))
    found = Labeller("clinicxai").table([phantom.report for phantom in phantoms]).abs() == 1
    planted = pd.DataFrame([{name: kind in phantom.lesions for kind, name in CONCEPTS.items()} for phantom in phantoms])
    healthy = ~planted.any(axis=1)
    assert (found[planted.columns] & planted).sum().sum() > 0.85 * planted.sum().sum()
    assert not found[planted.columns][healthy].any().any()
    assert found["Unremarkable"][healthy].mean() > 0.9
