import sys

import pytest
import torch
from torch import nn

from advrobust import FGSM, PGD, SimBA, TorchAttack, Victim, attack, evaluate, query_curve, success_curve


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda images: images * 255, r"must lie in \[0, 1\]"),
        (lambda images: (images - 0.5) / 0.2, "Normalise inside the model"),
        (lambda images: images * torch.nan, r"must lie in \[0, 1\]"),
        (lambda images: images.byte(), "float tensor"),
        (lambda images: images[:, 0], "N x C x H x W"),
        (lambda images: images[:0], "not empty"),
    ],
)
def test_faulty_images(linear, change, message):
    with pytest.raises(ValueError, match=message):
        evaluate(linear.model, change(linear.images), linear.labels)


def test_probabilities_are_refused(task):
    softmax = task.model[-1].out_features > 1 and not task.victim.multilabel
    squashed = nn.Sequential(task.model, nn.Softmax(dim=1) if softmax else nn.Sigmoid(), nn.Flatten())
    with pytest.raises(ValueError, match="returns probabilities"):
        attack(Victim(squashed, multilabel=task.victim.multilabel), task.images, task.labels, FGSM(), 0.1)


def test_logits_that_happen_to_lie_between_0_and_1_are_accepted(linear):
    linear.model[1].bias += 0.5
    assert attack(linear.model, linear.images, [1] * 30, FGSM(), 0.3).success.all()


@pytest.mark.parametrize(
    ("labels", "message"),
    [([0] * 29, "30 class indices"), ([[0, 1]] * 30, "multilabel=True"), ([0.5] * 30, "whole"), ([2] * 30, "0 to 1")],
)
def test_faulty_labels(linear, labels, message):
    with pytest.raises(ValueError, match=message):
        evaluate(linear.model, linear.images, labels)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda *given: attack(*given, FGSM(), 4), "4 / 255"),
        (lambda *given: success_curve(*given, FGSM(), [0]), "above 0"),
        (lambda *given: evaluate(*given, [PGD(5), PGD(9)]), "same name"),
        (lambda *given: query_curve(*given, PGD()), "needs SimBA"),
        (lambda model, *given: evaluate(Victim(model, losses={"sum": lambda z, *_: z.sum()}), *given), "per image"),
        (lambda model, *given: evaluate(Victim(model, classes=["only"]), *given), "2 class names"),
        (lambda *_: PGD(0), "above 0"),
        (lambda *_: SimBA(basis="fourier"), "'dct' or 'pixel'"),
        (lambda *_: TorchAttack("Nope"), "no attack named"),
        (lambda *_: TorchAttack("APGD", eps=1), "takes the settings"),
    ],
)
def test_faulty_settings(linear, call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(linear.model, linear.images, linear.labels)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torchattacks", None)
    with pytest.raises(ImportError, match=r"advrobust\[torchattacks\]"):
        TorchAttack("APGD")
