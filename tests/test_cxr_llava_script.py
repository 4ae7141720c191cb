"""The script around a stand-in for transformers. CXR-LLaVA itself is never loaded."""

import csv
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

SCRIPT = Path(__file__).parents[1] / "scripts" / "cxr_llava_reports.py"
TRUST = "--trust-remote-code"


class StandIn:
    def __init__(self):
        self.loads, self.questions, self.answer = [], [], ' Mass, "hilar".\nNo effusion. '

    def from_pretrained(self, name, **options):
        self.loads.append((name, options))
        return SimpleNamespace(to={"cuda": self}.get)

    def ask_question(self, question, image, temperature=0.2, top_p=0.8):
        self.questions.append((question, np.asarray(image), temperature))
        return self.answer


@pytest.fixture
def model(monkeypatch, tmp_path):
    stand_in = StandIn()
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(AutoModel=stand_in))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.chdir(tmp_path)
    Path("images/deep").mkdir(parents=True)
    Image.fromarray(np.array([[0, 1000], [4000, 4000]], dtype=np.uint16)).save("images/007.png")
    Image.new("RGB", (4, 4), "grey").save("images/deep/b.JPG")
    Path("images/._007.png").write_text("litter")
    return stand_in


def run(*arguments):
    return CliRunner().invoke(runpy.run_path(str(SCRIPT))["app"], arguments)


def written():
    with Path("out.csv").open(newline="") as file:
        return list(csv.reader(file))


def test_remote_code_needs_the_users_say(model):
    result = run("images", "out.csv")
    assert (result.exit_code, model.loads) == (1, [])
    assert TRUST in result.output


def test_each_image_is_asked_about_greedily_in_8_bit_grey(model):
    assert run("images", "out.csv", TRUST, "--revision", "abc").exit_code == 0
    assert model.loads == [("ECOFRI/CXR-LLAVA-v2", {"revision": "abc", "trust_remote_code": True})]
    assert written() == [["id", "report"], ["007", model.answer.strip()], ["b", model.answer.strip()]]
    (question, deep, temperature), (_, colour, _) = model.questions
    assert question.endswith("including information about lung cancer")
    assert (deep.tolist(), colour.shape, temperature) == ([[0, 64], [255, 255]], (4, 4), 0)


def test_a_run_stopped_by_a_damaged_image_continues_and_text_stays_text(model):
    Path("cases.csv").write_text("id,path\n=1,images/007.png\n2,images/late.png\n")
    Path("images/late.png").write_text("damaged")
    model.answer = "=SUM(A1)"
    assert "late.png: unreadable" in run("cases.csv", "out.csv", TRUST).output
    Image.new("L", (4, 4)).save("images/late.png")
    assert run("cases.csv", "out.csv", TRUST).exit_code == run("cases.csv", "out.csv", TRUST).exit_code == 0
    assert written()[1:] == [["'=1", "'=SUM(A1)"], ["2", "'=SUM(A1)"]]
    assert (len(model.questions), len(model.loads)) == (2, 2)


@pytest.mark.parametrize(
    ("name", "text", "source", "message"),
    [
        ("images/b.png", "", "images", "both have the id 'b'"),
        ("cases.csv", "id,path\n1,absent.png\n", "cases.csv", "no such file"),
        ("out.csv", "id,report,age\n1,Clear,50\n", "images", "columns besides"),
    ],
)
def test_faults_are_found_before_the_model_loads(model, name, text, source, message):
    Path(name).write_text(text)
    assert message in run(source, "out.csv", TRUST).output
    assert (model.loads, Path(name).read_text()) == ([], text)


def test_without_cuda_nothing_is_downloaded(model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "No CUDA device" in run("images", "out.csv", TRUST).output
    assert not model.loads
