import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn.metrics import recall_score, roc_auc_score

from raddata.crops import find_crops
from raddata.phantoms.prostate import prostate_phantoms, write_prostatex_layout
from radxai.models import load_model
from radxai.options import Options, Preset
from radxai.run import open_run
from radxai.settings import load_settings
from radxai.studies.prostate_xai import study
from radxai.studies.prostate_xai.data import load_problem, unreduced
from radxai.studies.prostate_xai.settings import Settings

TINY = Path(__file__).with_name("prostate_tiny.toml")


@pytest.fixture(scope="module")
def finished(tiny_run):
    return tiny_run("prostate-xai", TINY)


@pytest.fixture(scope="module")
def crops(finished):
    return find_crops(next((finished / "cache").glob("prostate-phantoms-*")))


@pytest.fixture
def own_table(crops, tmp_path):
    """The phantoms as a user's files, with a split column."""
    table = crops.dataset.cases[["patient", "label"]].copy()
    for column, arrays in {"image": crops.images, "mask": crops.lesions}.items():
        table[column] = [f"{column}{at}.png" for at in table.index]
        for name, array in zip(table[column], arrays, strict=True):
            Image.fromarray(array).save(tmp_path / name)
    return table.assign(part=np.where(table.index < 18, "test", "train"))


def results(folder):
    return json.loads((folder / "results.json").read_text())


def problem_of(tmp_path, **options):
    options = Options(config=TINY, out=tmp_path / "out", device="cpu", **options)
    settings = load_settings(Settings, options)
    with open_run("prostate-xai", options, settings) as run:
        return load_problem(run, settings)


def test_the_headline_equals_scikit_learn_on_the_predictions(finished):
    table, headline = pd.read_csv(finished / "private/predictions.csv"), results(finished)["headline"]
    truth = table["label"] == "Lesion"
    assert headline["auc"] == pytest.approx(roc_auc_score(truth, table["score"]))
    assert headline["sensitivity"] == pytest.approx(recall_score(truth, table["called"] == 1))
    assert headline["specificity"] == pytest.approx(recall_score(~truth, table["called"] == 0))
    assert sum(headline[name] for name in headline if name.endswith("_mean_rank")) == pytest.approx(sum(range(1, 10)))


def test_the_headline_measures_the_saved_maps_against_their_own_masks(finished, crops):
    table = pd.read_csv(finished / "private/predictions.csv").dropna().sort_values("map_row")[:-1]
    zones = crops.resized(16).zones[pd.Index(crops.dataset.cases["id"]).get_indexer(table["id"])]
    maps = np.load(finished / "private/maps/smoothgrad.npz")["maps"][:-1]
    expected = np.mean((maps * zones).sum(axis=(1, 2)) / maps.sum(axis=(1, 2)))
    assert results(finished)["headline"]["smoothgrad_consistency"] == pytest.approx(expected, rel=1e-4)
    assert table["patient"].is_unique


def test_the_saved_model_is_the_grids_best_and_scores_a_crops_file(finished, crops, tmp_path):
    best = max(results(finished)["tables"]["grid_search"], key=lambda row: row["validation_auc"])
    folder = finished / f"models/rate{best['learning_rate']}-dropout{best['dropout']}/0"
    assert (folder / "model.json").read_text() == (finished / "model/model.json").read_text()
    row, trained = pd.read_csv(finished / "private/predictions.csv").iloc[0], load_model(finished / "model")
    Image.fromarray(crops.images[crops.dataset.cases["id"] == row["id"]][0]).save(tmp_path / "crop.png")
    pixels, _ = trained.preprocessing(tmp_path / "crop.png")
    score = trained.model(torch.tensor(pixels / 255).float()[None, None]).sigmoid().item()
    assert score == pytest.approx(row["score"], abs=1e-5)


def test_shareable_outputs_name_no_patient_and_say_that_they_are_phantoms(finished):
    shared = [finished / "report.html", finished / "results.json", *(finished / "tables").iterdir()]
    text = "".join(path.read_text() for path in shared)
    assert not any(private in text for private in ("ProstateX-0", str(finished)))
    assert "nothing clinical" in text
    assert [path.name for path in (finished / "figures").iterdir()] == ["stand_ins.png"]
    assert "ProstateX-0" in (finished / "cases.html").read_text()


def test_an_interrupted_run_does_only_what_is_missing(reproduce, finished, tmp_path, monkeypatch):
    monkeypatch.setattr(study, "pictures", lambda *_: [])  # drawing is most of a tiny run
    out = shutil.copytree(finished, tmp_path / "run")
    shutil.rmtree(min((out / "models").iterdir()))
    for name in ("private/maps/blrp.npz", "results.json"):
        (out / name).unlink()
    output = reproduce("prostate-xai", "--config", TINY, "--out", out).output
    assert (output.count("Training"), output.count("Explaining")) == (1, 1)
    assert results(out) == results(finished)


def test_own_table_keeps_its_split_and_masks(own_table, crops, tmp_path):
    own_table.to_csv(tmp_path / "cases.csv", index=False)
    problem = problem_of(tmp_path, data=tmp_path / "cases.csv", overrides=(("split", "part"),))
    assert problem.fold.test.tolist() == list(range(18))
    np.testing.assert_array_equal(problem.lesions, crops.resized(16).lesions)
    run = SimpleNamespace(options=Options(data=tmp_path / "cases.csv"))
    images, masks = zip(*unreduced(run, SimpleNamespace(seed=0), problem, problem.fold.test), strict=True)
    np.testing.assert_array_equal(masks, crops.lesions[:18])
    assert np.mean(images, axis=(1, 2)) == pytest.approx(crops.images[:18].mean(axis=(1, 2)), abs=1)


def test_test_data_is_tested_whole_and_its_patients_leave_training(finished, tmp_path):
    write_prostatex_layout(prostate_phantoms(2, seed=1), tmp_path / "other")
    problem = problem_of(tmp_path, cache=finished / "cache", test_data=tmp_path / "other")
    assert (len(problem.fold.test), len(problem.labels)) == (12, 72)
    assert set(problem.patients[problem.fold.test]).isdisjoint(problem.patients[problem.fold.train])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.assign(label=table.index % 3), "needs two"),
        (lambda table: table.assign(patient=table.index % 3), "too few patients"),
        (lambda table: table.assign(mask="gone.png"), "gone.png: no such file"),
    ],
)
def test_bad_data_stops_the_run_with_one_line(reproduce, own_table, tmp_path, change, cause):
    change(own_table).to_csv(tmp_path / "cases.csv", index=False)
    result = reproduce("prostate-xai", "--config", TINY, "--data", tmp_path, "--out", tmp_path / "out")
    (line,) = result.stderr.splitlines()
    assert (result.exit_code, cause in line, (tmp_path / "out/models").exists()) == (1, True, False)


@pytest.mark.parametrize(
    ("config", "cause"),
    [("grid.dropout = [0]", "greater than 0"), ("training.learning_rate = 0.1", "under [grid]")],
)
def test_bad_settings_are_named(reproduce, tmp_path, config, cause):
    (tmp_path / "my.toml").write_text(config)
    assert cause in reproduce("prostate-xai", "--config", tmp_path / "my.toml", "--out", tmp_path / "out").stderr


def test_the_paper_preset_is_the_papers():
    settings = load_settings(Settings, Options(preset=Preset.PAPER))
    assert (settings.network.backbone, settings.network.size, settings.test_tenths) == ("vgg16.tv_in1k", 120, 3)
