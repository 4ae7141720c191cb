from itertools import product

import pytest
import torch
from torch.nn import functional

from cbm import MlpHead, SvmHead, TreeHead, attack_losses
from cbm.surrogates import soft_decision


def test_soft_tree_is_the_expected_hard_decision(bottleneck_with):
    model, logits = bottleneck_with(), 2 * torch.randn(9, 5)
    chances = (logits + model.offsets - model.thresholds.logit()).sigmoid()[:, None]
    every_input = torch.tensor(list(product([0.0, 1.0], repeat=5)))
    likelihood = torch.where(every_input > 0, chances, 1 - chances).prod(dim=2)
    expected = likelihood @ functional.one_hot(model.decide_from_scores(every_input)).float()
    torch.testing.assert_close(soft_decision(model, logits).exp(), expected)


def test_margins_change_sign_at_the_thresholds(bottleneck_with):
    model, logits = bottleneck_with(), 2 * torch.randn(200, 5)
    model.scales.copy_(torch.tensor([0.3, 2, 1, 1, 5]))
    assert torch.equal(model.margins(logits) > 0, model.scores_from_logits(logits) > model.thresholds)


def test_soft_tree_has_a_gradient_where_the_models_own_output_has_none(bottleneck_with):
    model, logits = bottleneck_with(), torch.full((1, 5), 200.0, requires_grad=True)
    labels = model.decide_from_logits(logits)
    assert not torch.autograd.grad(functional.cross_entropy(model(logits), labels), logits)[0].any()
    (gradient,) = torch.autograd.grad(attack_losses(model)["soft head"](logits, labels, logits), logits)
    assert gradient[0].sign().tolist() == [-1, -1, -1, 0, 0]


def test_concept_loss_is_cross_entropy_against_the_concepts_first_found(bottleneck_with):
    model, clean, logits = bottleneck_with(), torch.randn(6, 5), torch.randn(6, 5)
    found = (model.scores_from_logits(clean) > model.thresholds).float()
    expected = functional.binary_cross_entropy_with_logits(model.margins(logits), found, reduction="none")
    loss = attack_losses(model)["concepts"](logits, None, clean)
    torch.testing.assert_close(loss, expected[:, :3].sum(dim=1))  # the tree never asks about D or E


@pytest.mark.parametrize("head", [TreeHead, SvmHead, MlpHead])
def test_climbing_the_soft_head_changes_every_hard_decision(bottleneck_with, head):
    model, clean = bottleneck_with(head), 2 * torch.randn(40, 5)
    labels, logits = model.decide_from_logits(clean), clean.clone().requires_grad_()
    for _ in range(30):
        loss = attack_losses(model)["soft head"](logits, labels, clean).sum()
        logits = logits + 0.5 * torch.autograd.grad(loss, logits)[0].sign()
    assert (model.decide_from_logits(logits) != labels).all()
