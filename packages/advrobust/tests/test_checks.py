import pytest
import torch
from torch import nn

from advrobust import FGSM, PGD, SimBA, Victim, evaluate

WHITE_BOX = (FGSM(), PGD())


class Before(nn.Module):
    def __init__(self, change, model):
        super().__init__()
        self.change, self.model = change, model

    def forward(self, images):
        return self.model(self.change(images))


def verdicts(victim, linear, attacks=WHITE_BOX, labels=None):
    labels = linear.labels if labels is None else labels
    return {
        check.name: check.passed for check in evaluate(victim, linear.images, labels, attacks, check_queries=60).checks
    }


def test_an_honest_model_passes(linear):
    assert list(verdicts(linear.model, linear).values()) == [True] * 4


@pytest.mark.parametrize("mask", [torch.Tensor.detach, lambda images: (images * 4096).round() / 4096])
@pytest.mark.parametrize("attacks", [[PGD()], [PGD(), SimBA(60)]])
def test_masked_gradients_are_caught_twice(linear, mask, attacks):
    found = verdicts(Before(mask, linear.model), linear, attacks)
    assert found["zero gradients"] is found["black-box beats white-box"] is False


def test_misleading_gradients_fail_at_a_huge_budget(linear):
    found = verdicts(Before(lambda images: 2 * images.detach() - images, linear.model), linear)
    assert (found["zero gradients"], found["a huge budget fails"]) == (True, False)


def test_a_model_that_answers_one_class_is_named_in_the_table(linear):
    robustness = evaluate(Victim(linear.model, decide=lambda logits: logits > 99), linear.images, linear.labels)
    assert robustness.worst_case.area == 0
    assert set(robustness.table()["failed checks"]) == {"a huge budget fails, answers one class"}
    assert robustness.table()["class-averaged area"].isna().all()


def test_checks_that_cannot_tell_do_not_pass(linear):
    assert list(verdicts(linear.model, linear, labels=1 - linear.labels).values()) == [None, None, None, True]
    assert verdicts(linear.model, linear, labels=0 * linear.labels)["answers one class"] is None
    assert verdicts(linear.model, linear, [SimBA(5)])["black-box beats white-box"] is None
