import json

import numpy as np
import pytest
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from torch import nn

from cbm import BalancedConceptLoss, ConceptBottleneck, JointObjective, LinearHead, TreeHead
from cbm.calibration import platt_scaling


def test_platt_scaling_equals_scikit_learns():
    logits = 3 * torch.randn(300, 1).numpy()
    truth = torch.bernoulli(torch.tensor(logits[:, 0] / 2 - 1).sigmoid()).numpy()
    peer = CalibratedClassifierCV(FrozenEstimator(LogisticRegression().fit(logits, truth))).fit(logits, truth)
    slope, shift = platt_scaling(logits[:, 0], truth)
    np.testing.assert_allclose(1 / (1 + np.exp(-slope * logits - shift)), peer.predict_proba(logits)[:, 1:], atol=1e-3)


def test_calibration_recovers_true_chances_and_changes_no_decision(bottleneck_with):
    model, logits = bottleneck_with(), 3 * torch.randn(4000, 5)
    chances = (logits / 3 - 1).sigmoid()
    truth, decisions = torch.bernoulli(chances), model.decide(logits)
    truth[:500] = -1
    calibrated = model.calibrate(model.concept_scores(logits), truth)
    rebuilt = ConceptBottleneck.from_config(nn.Identity(), model.config)
    rebuilt.load_state_dict(model.state_dict())
    torch.testing.assert_close(rebuilt.concept_scores(logits), calibrated, atol=2e-3, rtol=0)
    assert (calibrated - chances).abs().mean() < 0.02
    assert torch.equal(rebuilt.decide(logits), decisions)


def test_calibration_keeps_the_ranking_and_skips_a_concept_never_seen(bottleneck_with):
    model, logits = bottleneck_with(), torch.randn(50, 5)
    truth = (logits < 0) * torch.tensor([1, 1, 1, 1, 0])
    model.calibrate(model.concept_scores(logits), truth)
    assert (model.scales > 0).all()
    assert (model.scales[4], model.offsets[4]) == (1, 0)


def test_a_sequential_head_reads_the_concepts_as_the_network_finds_them(bottleneck_with):
    model, scores = bottleneck_with(), torch.rand(200, 5)
    labels = (scores[:, 4] > 0.2).long()
    model.refit_head(scores, labels)
    assert torch.equal(model.decide_from_scores(scores), labels)


@pytest.mark.parametrize("head", [LinearHead, TreeHead])
def test_joint_training_learns_from_labels_where_every_concept_is_uncertain(bottleneck_with, head):
    model, inputs = bottleneck_with(head, nn.Linear(2, 5)), torch.randn(200, 2)
    batch = {"images": inputs, "targets": torch.full((200, 5), -1), "labels": (inputs[:, 0] > 0).long()}
    objective = JointObjective(model, BalancedConceptLoss(batch["targets"]), class_weights=torch.ones(2))
    before = {name: value.clone() for name, value in model.state_dict().items()}
    optimiser = torch.optim.Adam(model.parameters(), 0.2)
    for _ in range(60):
        optimiser.zero_grad()
        sum(objective(batch).values()).backward()
        optimiser.step()
    rebuilt = ConceptBottleneck.from_config(nn.Linear(2, 5), json.loads(json.dumps(model.config)))
    rebuilt.load_state_dict(model.state_dict())
    assert (rebuilt.decide(inputs) == batch["labels"]).float().mean() > 0.9
    changed = {name.split(".")[0] for name, value in model.state_dict().items() if not value.equal(before[name])}
    assert changed == ({"network", "label_head"} if head is LinearHead else {"network"})
