import gc
import weakref
from importlib.metadata import requires, version

import pytest
import torch
import torchattacks
from packaging.requirements import Requirement
from packaging.version import Version

from advrobust import FGSM, PGD, TorchAttack, Victim, attack, success_curve
from advrobust.trial import Trial

ordinary = pytest.mark.parametrize("task", ["two logits", "multi-class"], indirect=True)


@ordinary
def test_fgsm_and_pgd_give_the_images_of_torchattacks(task):
    pairs = {
        FGSM(): torchattacks.FGSM(task.model, 0.03),
        PGD(5, 0.3, random_start=False, stop_early=False): torchattacks.PGD(task.model, 0.03, 0.009, 5, False),
    }
    for ours, theirs in pairs.items():
        torch.testing.assert_close(attack(*task.arguments, ours, 0.03).images, theirs(task.images, task.labels))


def test_the_adapter_agrees_with_our_fgsm_on_every_kind_of_model(task):
    ours, adapted = (attack(*task.arguments, method, 0.03).images for method in (FGSM(), TorchAttack("FGSM")))
    torch.testing.assert_close(ours, adapted)


@ordinary
def test_curves_are_no_lower_than_looping_torchattacks(task):
    epsilons = [0.005, 0.01, 0.02, 0.04, 0.08]
    peers = {
        FGSM(): lambda e: torchattacks.FGSM(task.model, e),
        PGD(): lambda e: torchattacks.PGD(task.model, e, e / 4),
    }
    for ours, theirs in peers.items():
        found = [task.model(theirs(epsilon)(task.images, task.labels)).argmax(dim=1) for epsilon in epsilons]
        looped = (torch.stack(found) != task.labels).double().mean(dim=1).numpy()
        assert looped[0] < looped[-1]
        assert (success_curve(*task.arguments, ours, epsilons).rates[1:] >= looped).all()


@pytest.mark.parametrize("name", ["APGD", "APGDT"])
def test_losses_that_need_more_classes_work_on_a_binary_model(linear, name):
    method = TorchAttack(name, steps=5, **({"loss": "dlr"} if name == "APGD" else {}))
    result = attack(linear.model, linear.images, linear.labels, method, 0.02)
    assert torch.equal(result.success, linear.logits.abs() / linear.reach < 0.02)


def test_the_adapter_goes_on_past_the_argmax_to_the_real_decision(linear):
    victim, logits = Victim(linear.model, decide=lambda logits: logits > 0.08), linear.logits[:10]
    result = attack(victim, linear.images[:10], logits > 0.08, TorchAttack("APGD", steps=5), 0.03)
    assert torch.equal(result.success, (logits - 0.08).abs() / linear.reach < 0.03)


def test_torchattacks_does_not_keep_the_model_alive(linear):
    trial = Trial(linear.model, linear.images, linear.labels, 32, 0)
    trial.attack(TorchAttack("FGSM"), 0.1)
    copy = weakref.ref(trial.model)
    del trial
    gc.collect()
    assert copy() is None


def test_the_pin_of_torchattacks_on_requests_binds_nobody():
    (peer,) = (need for need in map(Requirement, requires("advrobust")) if need.name == "torchattacks")
    assert not peer.marker.evaluate({"extra": ""})
    assert Version(version("requests")) >= Version("2.32")
