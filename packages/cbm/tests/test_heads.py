from itertools import product

import numpy as np
import pytest
import torch
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from cbm import HEADS, SvmHead, TreeHead
from cbm.heads import head_from_config

EVERY_INPUT = torch.tensor(list(product([0.0, 1.0], repeat=5)))


def cases(classes, seed=0, noise=0.1):
    generator = np.random.default_rng(seed)
    concepts = generator.random((400, 5)) < 0.35
    labels = concepts[:, :2].any(axis=1) * 1 if classes == 2 else np.select(concepts.T[:2], [1, 2])
    return concepts * 1, np.where(generator.random(400) < noise, generator.integers(classes, size=400), labels)


@pytest.mark.parametrize(("classes", "seed"), list(product([2, 3], range(3))))
def test_tree_equals_scikit_learns_on_every_hard_input(classes, seed):
    concepts, labels = cases(classes, seed, noise=0.4)
    peer = DecisionTreeClassifier(
        class_weight="balanced", max_leaf_nodes=32, min_impurity_decrease=0.002, random_state=0
    )
    expected = peer.fit(concepts, labels).predict_proba(EVERY_INPUT.numpy())
    np.testing.assert_allclose(TreeHead.fit(concepts, labels)(EVERY_INPUT), expected, atol=1e-6)


def test_soft_tree_is_the_expectation_over_hard_inputs():
    head = TreeHead.fit(*cases(3, noise=0.4))
    chances = torch.rand(7, 1, 5, generator=torch.Generator().manual_seed(0))
    likelihood = torch.where(EVERY_INPUT > 0, chances, 1 - chances).prod(dim=2)
    torch.testing.assert_close(head(chances[:, 0]), likelihood @ head(EVERY_INPUT))


@pytest.mark.parametrize("classes", [2, 3])
def test_svm_decides_as_scikit_learns(classes):
    concepts, labels = cases(classes)
    expected = LinearSVC(class_weight="balanced", random_state=0).fit(concepts, labels).predict(EVERY_INPUT.numpy())
    assert SvmHead.fit(concepts, labels)(EVERY_INPUT).argmax(dim=1).tolist() == expected.tolist()


@pytest.mark.parametrize(("kind", "classes"), list(product(HEADS, [2, 3])))
def test_every_head_learns_the_rule_and_is_rebuilt_from_its_config(kind, classes):
    concepts, labels = cases(classes, noise=0)
    head = HEADS[kind].fit(concepts, labels)
    rebuilt = head_from_config(head.config)
    rebuilt.load_state_dict(head.state_dict())
    output = rebuilt(torch.tensor(concepts).float())
    assert output.argmax(dim=1).tolist() == labels.tolist()
    torch.testing.assert_close(output.sum(dim=1), torch.ones(400))


@pytest.mark.parametrize(("concepts", "labels"), [([[0.3], [1]], [0, 1]), ([[0], [1]], [1, 1]), ([[0], [1]], [0, 2])])
def test_scores_or_missing_classes_are_refused(concepts, labels):
    with pytest.raises(ValueError, match="must be"):
        TreeHead.fit(concepts, labels)
