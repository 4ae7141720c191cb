import json

import pytest
import torch
from scipy.spatial.distance import jensenshannon
from torch import nn

from cbm import WordVocabulary, Xcb, XcbObjective
from cbm.xcb.objective import jensen_shannon

REPORTS = ["The lungs are clear.", "The lungs show a MASS, 12 mm."]


def untrained(concepts=6):
    return Xcb(nn.Identity(), 4, WordVocabulary.fit(REPORTS * 5), ["Healthy", "Cancer"], concepts, width=16)


def batch(model, count=64):
    labels = torch.arange(count) % 2
    maps = torch.randn(count, 4, 2, 2) + 2 * (2 * labels - 1).view(-1, 1, 1, 1)
    return {"images": maps, "tokens": model.vocabulary.encode(REPORTS[at] for at in labels), "targets": labels}


def test_vocabulary_leaves_out_rare_words_and_numbers():
    vocabulary = WordVocabulary.fit(["Mass 12 clear"] * 2 + ["Smith " * 9], min_reports=2)
    assert vocabulary.words == ("clear", "mass")
    assert vocabulary.encode(["mass, Smith; CLEAR mass", ""], max_tokens=2).tolist() == [[2, 1], [0, 0]]
    with pytest.raises(ValueError, match="No word occurs"):
        WordVocabulary.fit(["mass"])
    with pytest.raises(ValueError, match="must be text"):
        vocabulary.encode([float("nan")])


def test_jensen_shannon_equals_scipys_and_stays_finite():
    logits = torch.cat([3 * torch.randn(2, 20), torch.tensor([[200.0], [-200.0]])], dim=1).requires_grad_()
    first, second = (torch.stack([row, -row]).detach().double().sigmoid() for row in logits)
    divergence = jensen_shannon(*logits)
    assert divergence.tolist() == pytest.approx(jensenshannon(first, second) ** 2, abs=1e-6)
    assert torch.autograd.grad(divergence.sum(), logits)[0].isfinite().all()


def test_concepts_share_each_word_and_padding_counts_for_nothing():
    text, tokens = untrained().text_concepts, torch.tensor([[1, 2, 0, 0], [3, 4, 5, 6]])
    torch.testing.assert_close(text.attend(tokens)[0].sum(dim=2), (tokens > 0).float())
    torch.testing.assert_close(text(tokens)[0][:1], text(tokens[:1, :2])[0])


def test_sampling_is_unbiased_in_training_and_absent_afterwards():
    model, logits = untrained(), torch.tensor([0.0, 1.0]).expand(5000, 2)
    assert model.binarise(logits).mean(dim=0).tolist() == pytest.approx([0.5, 0.731], abs=0.025)
    assert model.eval().binarise(logits).unique(dim=0).tolist() == [[0, 1]]


def test_words_are_ranked_by_mean_attention_and_not_by_frequency():
    model, tokens = untrained(), torch.tensor([[1, 1, 1, 2], [1, 3, 0, 0]])
    model.name_concepts(tokens, batch_size=1)
    shares = model.text_concepts.attend(tokens)[0]
    means = torch.stack([shares[tokens == word].mean(dim=0) for word in (1, 2, 3)], dim=1)
    expected = [tuple(model.vocabulary.words[at] for at in row) for row in means.argsort(descending=True)]
    assert model.concept_words == expected


def test_training_classifies_ties_the_branches_and_survives_saving():
    model = untrained()
    objective, optimiser = XcbObjective(model, diversity_weight=1), torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(60):
        optimiser.zero_grad()
        sum(objective(batch(model)).values()).backward()
        optimiser.step()
    new = batch(model)
    model.name_concepts(new["tokens"])
    rebuilt = Xcb.from_config(nn.Identity(), json.loads(json.dumps(model.config)))
    rebuilt.load_state_dict(model.state_dict())
    explanations, logits = rebuilt.explain(new["images"]), model.concept_logits(new["images"])
    assert (rebuilt.steps, rebuilt.training) == (60, True)
    assert [explanation.label for explanation in explanations] == ["Healthy", "Cancer"] * 32
    assert ((logits > 0) == (model.text_concepts(new["tokens"])[0] > 0)).float().mean() > 0.9
    named = zip((words[0] for words in model.concept_words), logits[0].tolist(), strict=True)
    assert list(explanations[0].top_concepts) == sorted(named, key=lambda pair: -abs(pair[1]))[:5]


def test_unnamed_concepts_and_a_misfit_backbone_are_clear_errors():
    with pytest.raises(RuntimeError, match="name_concepts"):
        untrained().explain(torch.zeros(1, 4, 2, 2))
    with pytest.raises(ValueError, match="must give N x 4 x h x w"):
        untrained()(torch.zeros(2, 4))


@pytest.mark.cuda
def test_cuda_gives_the_cpus_logits():
    model = untrained().eval()
    cases = batch(model)
    expected = model(cases["images"])
    losses = XcbObjective(model.cuda())({name: column.cuda() for name, column in cases.items()})
    assert all(loss.isfinite() for loss in losses.values())
    torch.testing.assert_close(model(cases["images"].cuda()).cpu(), expected, atol=1e-4, rtol=0)
