import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from filelock import FileLock
from sklearn.metrics import f1_score, roc_auc_score

from raddata import read_dataset
from radxai.models import load_model
from radxai.options import Options, Preset
from radxai.settings import load_settings
from radxai.studies.clinicxai import training
from radxai.studies.clinicxai.settings import Settings

TINY = Path(__file__).with_name("clinicxai_tiny.toml")


@pytest.fixture(scope="module")
def finished(tiny_run):
    return tiny_run("clinicxai", TINY)


@pytest.fixture(scope="module")
def phantoms(finished):
    return next((finished / "cache").glob("phantoms-*"))


@pytest.fixture
def own_table(phantoms):
    """The phantoms as a user's table with three classes and concept columns."""
    cases = read_dataset(phantoms).cases
    lesion, old = cases["mask"].notna(), cases["age"] > cases["age"].median()
    label = np.select([lesion & old, lesion], ["<b>late</b>", "=early"], "Healthy")
    return pd.DataFrame(
        {"image": cases["path"], "patient": cases["patient"], "label": label, "lesion": lesion, "old": old}
    )


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_the_headline_equals_scikit_learn_on_the_out_of_fold_predictions(finished):
    table, headline = pd.read_csv(finished / "private/predictions.csv"), results(finished)["headline"]
    truth = table["label"] == "Lung Lesion"
    for name in ("cbm", "baseline"):
        assert headline[f"{name}_auc"] == pytest.approx(roc_auc_score(truth, table[f"{name}_p_Lung Lesion"]))
        assert headline[f"{name}_f1"] == pytest.approx(f1_score(truth, table[f"{name}_label"] == "Lung Lesion"))
    assert table["id"].is_unique
    assert table.groupby("patient")["fold"].nunique().max() == 1


def test_a_saved_model_gives_the_runs_scores_from_the_image_file(finished, phantoms):
    row = pd.read_csv(finished / "private/predictions.csv").iloc[0]
    trained = load_model(finished / "models/cbm/0")
    pixels, _ = trained.preprocessing(next(phantoms.rglob(f"{row['id']}.jpg")))
    scores = trained.model.concept_scores(torch.tensor(pixels / 255).float()[None, None])[0]
    assert scores.tolist() == pytest.approx([row[f"c_{name}"] for name in trained.model.concepts], abs=1e-3)
    assert load_model(finished / "model").model.classes == ("No Finding", "Lung Lesion")


def test_shareable_outputs_name_no_patient_and_say_that_they_are_phantoms(finished):
    shared = [finished / "report.html", finished / "results.json", *(finished / "tables").iterdir()]
    text = "".join(path.read_text() for path in shared)
    assert not any(private in text for private in ("phantom-0", "10000001", "FINDINGS", str(finished)))
    assert "nothing clinical" in text
    assert "phantom-0" in (finished / "cases.html").read_text()


def test_an_interrupted_run_continues_to_the_same_results(reproduce, finished, tmp_path, monkeypatch):
    steps, step = [], training.Supervised.__call__

    def interrupted(objective, batch):
        steps.append(None)
        if len(steps) == 9:
            raise MemoryError
        return step(objective, batch)

    arguments = ("clinicxai", "--config", TINY, "--out", tmp_path, "--cache", finished / "cache")
    monkeypatch.setattr(training.Supervised, "__call__", interrupted)
    with pytest.raises(MemoryError):
        reproduce(*arguments)
    second = reproduce(*arguments)
    assert "Fold 1 of 2: training cbm" not in second.output
    assert results(tmp_path) == results(finished)
    assert not (tmp_path / "work").exists()


def test_other_settings_other_data_and_a_second_process_never_overwrite_a_run(reproduce, finished, own_table, tmp_path):
    before, arguments = results(finished), ("clinicxai", "--config", TINY, "--preset", "demo", "--out", finished)
    own_table.to_csv(tmp_path / "cases.csv", index=False)
    assert "seed was 0" in reproduce(*arguments, "--seed", 1).stderr
    assert "other or changed data" in reproduce(*arguments, "--data", tmp_path).stderr
    with FileLock(finished / ".lock"):
        assert "in use" in reproduce(*arguments).stderr
    assert results(finished) == before
    (tmp_path / "report.html").write_text("mine")
    assert "would be overwritten" in reproduce("clinicxai", "--config", TINY, "--out", tmp_path).stderr


def test_own_table_with_three_classes_and_an_unreadable_image(reproduce, own_table, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(Path(own_table["image"][0]).read_bytes()[:900])
    own_table.loc[0, "image"] = "cut.jpg"
    own_table.to_csv(tmp_path / "cases.csv", index=False, sep=";")
    (tmp_path / "svm.toml").write_text(f'head = "svm"\n{TINY.read_text()}')
    out = tmp_path / "out"
    arguments = ("clinicxai", "--config", tmp_path / "svm.toml", "--data", tmp_path / "cases.csv", "--out", out)
    refused = reproduce(*arguments)
    assert refused.exit_code == 1
    assert "cut.jpg: unreadable" in refused.stderr
    assert not (out / "models").exists()
    skipped = reproduce(*arguments, "--skip-unreadable")
    assert (skipped.exit_code, "Skipped" in skipped.output) == (0, True)
    assert pd.read_csv(out / "private/skipped_data.csv")["id"].tolist() == ["cut.jpg"]
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;late" in page
    assert "<b>late" not in page
    assert "'=early" in (out / "private/predictions.csv").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.drop(columns="label"), "no column named 'label'"),
        (lambda table: table.drop(columns=["lesion", "old"]), "no column named 'report'"),
        (lambda table: table.assign(patient=np.where(table["lesion"], 1, table["patient"])), "too few patients"),
    ],
)
def test_bad_tables_stop_the_run_with_one_line(reproduce, own_table, tmp_path, change, cause):
    change(own_table).to_csv(tmp_path / "cases.csv", index=False)
    result = reproduce("clinicxai", "--config", TINY, "--data", tmp_path / "cases.csv", "--out", tmp_path / "out")
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    assert "cases.csv" in line
    assert cause in line


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("fold = 3", "fold: no such setting"),
        ("[training]\nepoch = 3", "training.epoch: no such setting"),
        ("[training]\nepochs = 0", "at least 1"),
        ("folds = ", "not valid TOML"),
    ],
)
def test_bad_settings_are_named(reproduce, tmp_path, config, cause):
    (tmp_path / "my.toml").write_text(config)
    assert cause in reproduce("clinicxai", "--config", tmp_path / "my.toml", "--out", tmp_path / "out").stderr


def test_the_paper_preset_is_the_papers():
    settings = load_settings(Settings, Options(preset=Preset.PAPER))
    assert (settings.network.backbone, settings.network.size, settings.folds) == ("inception_v3.tv_in1k", 512, 10)
    assert (settings.training.batch_size, settings.training.learning_rate, settings.protocol) == (16, 1e-4, "patient")


def test_the_launcher_shows_its_options():
    launcher = Path(__file__).parents[1] / "apps/reproduce_clinicxai.py"
    assert "--data" in subprocess.run([sys.executable, launcher, "--help"], capture_output=True, text=True).stdout


@pytest.mark.cuda
def test_it_runs_on_cuda(reproduce, finished, tmp_path):
    shutil.copytree(finished / "cache", tmp_path / "cache")
    assert reproduce("clinicxai", "--config", TINY, "--out", tmp_path, "--device", "cuda").exit_code == 0
    assert results(tmp_path)["environment"]["device"] != "CPU"
