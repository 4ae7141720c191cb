import torch
from torch import nn

from radcore.decisions import decide, probabilities
from radcore.modes import evaluating


def test_one_logit_is_a_two_class_model():
    logits = torch.tensor([-2.0, 0.5])
    assert torch.allclose(probabilities(logits)[:, 1], logits.sigmoid())
    assert decide(logits[:, None]).tolist() == [0, 1]


def test_labels_are_decided_one_by_one():
    assert decide(torch.tensor([[1.0, 2.0, -1.0]]), multilabel=True).tolist() == [[1, 1, 0]]


def test_evaluating_restores_mixed_modes():
    model = nn.Sequential(nn.BatchNorm2d(1).eval(), nn.Dropout())
    with evaluating(model):
        assert not model[1].training
    assert [module.training for module in model.modules()] == [True, False, True]
