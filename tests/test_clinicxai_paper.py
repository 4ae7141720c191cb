"""The options that make up the rest of the paper: boxes, generated reports, six classes, other kinds of training."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.integrate import trapezoid

from raddata import read_dataset, read_image
from raddata.phantoms import chest_phantoms, write_mimic_layout
from radxai.models import load_model
from radxai.options import Options
from radxai.run import open_run
from radxai.settings import load_settings
from radxai.studies.clinicxai.boxed import load_boxed
from radxai.studies.clinicxai.data import load_problem
from radxai.studies.clinicxai.settings import Settings

TINY = Path(__file__).with_name("clinicxai_tiny.toml")


@pytest.fixture(scope="module")
def mimic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mimic")
    write_mimic_layout(chest_phantoms(150, 48, prevalence=0.25, other_diseases=0.75), folder)
    return folder


@pytest.fixture(scope="module")
def nih_boxes(tmp_path_factory, mimic):
    """The same pictures under other names and patient ids, with a box about each lesion."""
    folder, cases = tmp_path_factory.mktemp("nih"), read_dataset(mimic).cases.dropna(subset="mask")
    entries, boxes = (
        ["Image Index,Finding Labels,Patient ID,View Position"],
        ["Image Index,Finding Label,Bbox [x,y,w,h]"],
    )
    for number, case in enumerate(cases.itertuples()):
        (folder / f"{number}.jpg").write_bytes(Path(case.path).read_bytes())
        rows, columns = np.nonzero(read_image(case.mask))
        box = np.array([columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]) * 1024 / 48
        entries.append(f"{number}.png,Mass,{number},PA")
        boxes.append(f"{number}.png,Mass,{','.join(map(str, box))}")
    (folder / "Data_Entry_2017.csv").write_text("\n".join(entries))
    (folder / "BBox_List_2017.csv").write_text("\n".join(boxes))
    return folder


@pytest.fixture(scope="module")
def six_classes(reproduce, mimic, nih_boxes, tmp_path_factory):
    """A joint bottleneck, hardened as in the paper, with a generator that writes the true reports."""
    folder, cases = tmp_path_factory.mktemp("six"), read_dataset(mimic).cases
    pd.DataFrame({"ID": cases["id"] + ".jpg", "Report": cases["report"]})[:100].to_csv(folder / "generated.csv")
    config = TINY.read_text().replace('"online"', '"fixed"')
    (folder / "config.toml").write_text(f'bottleneck = "joint"\nearly_stopping = true\n{config}')
    options = {
        "--config": folder / "config.toml",
        "--generated-reports": folder / "generated.csv",
        "--boxes": nih_boxes,
    }
    options |= {"--data": mimic, "--preset": "demo", "--vocabulary": "xpertxai", "--out": folder / "out"}
    result = reproduce("clinicxai", *(part for option in options.items() for part in option))
    assert result.exit_code == 0, result.output
    return folder / "out"


def table(run, name):
    return pd.read_csv(run / "tables" / f"{name}.csv")


def test_the_six_class_task_has_seventeen_concepts(six_classes):
    model = load_model(six_classes / "model").model
    assert model.classes == ("Healthy", "Lung Cancer", "Pneumonia", "Effusion", "Cardiomegaly", "Pneumothorax")
    assert len(model.concepts) == 17
    assert set(table(six_classes, "table3_classification")["model"]) == {"cbm", "baseline", "xcb", "majority"}


def test_true_reports_capture_every_concept(six_classes):
    rows = table(six_classes, "table2_concepts_captured").query("model == 'Report generator' and measure == 'captured'")
    assert rows["value"].tolist() == [1] * 7


def test_a_saved_xcb_gives_the_runs_labels(six_classes, mimic):
    rows = pd.read_csv(six_classes / "private/predictions.csv").query("fold == 1")[:5]
    trained = load_model(six_classes / "models/xcb/1")
    pixels = np.stack([trained.preprocessing(next(mimic.rglob(f"{name}.jpg")))[0] for name in rows["id"]])
    explanations = trained.model.explain(torch.tensor(pixels[:, None] / 255).float())
    assert [explanation.label for explanation in explanations] == rows["xcb_label"].tolist()


def test_hardening_changes_even_the_frozen_stages(six_classes):
    plain, hardened = (
        load_model(folder).model for folder in (six_classes / "model", *six_classes.glob("models/hardened/*"))
    )
    assert not torch.equal(next(plain.network.parameters()), next(hardened.network.parameters()))


@pytest.mark.parametrize("source", ["mimic", "nih_boxes"])
def test_a_boxed_image_is_never_explained_by_a_model_that_saw_it(mimic, tmp_path, request, source):
    options = Options(data=mimic, preset="demo", boxes=request.getfixturevalue(source), out=tmp_path, config=TINY)
    with open_run("clinicxai", options, load_settings(Settings, options)) as run:
        problem = load_problem(run, run.settings)
        boxed = load_boxed(run, run.settings, problem)
    assert boxed.masks.flatten(1).any(dim=1).tolist() == [True] * 6
    for digest, number in zip(boxed.images.digests, boxed.folds(preferred=0), strict=True):
        fold = problem.folds[number]
        assert digest not in problem.images.digests[np.concatenate([fold.train, fold.validation])]


def test_findings_without_reports_leave_xcbs_and_the_generator_not_run(reproduce, shared_data, tmp_path):
    entries = (shared_data / "nih/Data_Entry_2017.csv").read_text().splitlines()
    data = tmp_path / "nih"
    data.mkdir()
    (data / "Data_Entry_2017.csv").write_text("\n".join(entries[::12]))
    (data / "images").symlink_to(shared_data / "nih/images")
    config = TINY.read_text().replace('"online"', '"inserted"')
    (tmp_path / "config.toml").write_text(f'bottleneck = "sequential"\n{config}')
    result = reproduce("clinicxai", "--config", tmp_path / "config.toml", "--data", data, "--out", tmp_path / "out")
    assert result.exit_code == 0, result.output
    page, headline = (
        (tmp_path / "out/report.html").read_text(),
        json.loads((tmp_path / "out/results.json").read_text())["headline"],
    )
    assert "follows from two concepts" in page
    assert page.count("<td>not run</td>") == 8
    assert "nothing clinical" not in page
    assert headline["gradcam_hit_rate"] is None

    curves = table(tmp_path / "out", "figure7_success").query("attack == 'PGD' and `class` != 'all'")
    for name, rows in curves.groupby("model"):
        rates = rows.pivot(index="budget", columns="class", values="success").mean(axis=1, skipna=False)
        area = headline[f"{name}_pgd_asr_auc"]
        assert trapezoid(rates, rates.index) / (4 / 255) == pytest.approx(np.nan if area is None else area, nan_ok=True)
