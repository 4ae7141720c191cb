"""The model, and its explanations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbm.xcb.text import TextConcepts
from cbm.xcb.words import PADDING, WordVocabulary
from radcore.modes import evaluating

_WORDS_PER_CONCEPT = 5


@dataclass(frozen=True)
class XcbExplanation:
    """One image's label, and its strongest concepts."""

    label: str
    top_concepts: tuple[tuple[str, float], ...]
    """Each concept's top word and its logit, which is positive if the concept is present and negative if absent."""


class Xcb(nn.Module):
    """Inputs to unnamed binary concepts to class logits. `backbone` gives feature maps with `features` channels."""

    steps: Tensor
    """Training steps so far, which set the temperature. As a buffer it survives an interruption."""
    top_words: Tensor

    def __init__(
        self,
        backbone: nn.Module,
        features: int,
        vocabulary: WordVocabulary,
        classes: Sequence[str],
        concepts: int = 20,
        width: int = 50,
    ) -> None:
        super().__init__()
        if len(classes) < 2 or concepts < 2:
            raise ValueError(f"An XCB needs at least 2 classes and 2 concepts; got {len(classes)} and {concepts}.")
        self.backbone, self.vocabulary, self.classes = backbone, vocabulary, tuple(classes)
        self.image_concepts = nn.Linear(features, concepts)
        self.text_concepts = TextConcepts(len(vocabulary.words), concepts, width)
        self.image_classifier, self.text_classifier = (
            nn.Sequential(nn.Linear(concepts, len(classes)), nn.BatchNorm1d(len(classes))) for _ in range(2)
        )
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("top_words", torch.full((concepts, _WORDS_PER_CONCEPT), PADDING))

    @property
    def config(self) -> dict[str, Any]:
        """What `from_config` needs, as JSON values."""
        concepts, width = self.text_concepts.queries.shape
        sizes = {"features": self.image_concepts.in_features, "concepts": concepts, "width": width}
        return {**sizes, "classes": list(self.classes), "words": list(self.vocabulary.words)}

    @classmethod
    def from_config(cls, backbone: nn.Module, config: Mapping[str, Any]) -> Self:
        """A model of the saved shape, ready for `load_state_dict`."""
        vocabulary = WordVocabulary(tuple(config["words"]))
        return cls(backbone, config["features"], vocabulary, config["classes"], config["concepts"], config["width"])

    def concept_logits(self, inputs: Tensor) -> Tensor:
        """N x concepts, from the image branch."""
        maps, features = self.backbone(inputs), self.image_concepts.in_features
        if maps.ndim != 4 or maps.shape[1] != features:
            raise ValueError(f"The backbone must give N x {features} x h x w; it gives {tuple(maps.shape)}.")
        return self.image_concepts(maps.mean(dim=(2, 3))).float()

    def binarise(self, logits: Tensor) -> Tensor:
        """Zeros and ones with a sigmoid's gradient: sampled while training, and otherwise the logits' signs."""
        if self.training:
            temperature = max(0.01, float((-0.001 * self.steps).exp()))
            either = torch.stack([logits.float(), torch.zeros_like(logits)], dim=-1)
            return functional.gumbel_softmax(either, temperature, hard=True)[..., 0]
        soft = logits.sigmoid()
        return (logits > 0) + (soft - soft.detach())

    def forward(self, inputs: Tensor) -> Tensor:
        return self.image_classifier(self.binarise(self.concept_logits(inputs)))

    def decide_from_logits(self, logits: Tensor) -> Tensor:
        """The class of each row of the model's output."""
        return logits.argmax(dim=1)

    @torch.no_grad()
    def name_concepts(self, training_tokens: Tensor, batch_size: int = 64) -> None:
        """After training: rank each concept's words by the mean attention that they get wherever they occur."""
        totals = torch.zeros(len(self.vocabulary.words) + 1, len(self.top_words), device=self.top_words.device)
        for tokens in training_tokens.to(totals.device).split(batch_size):
            totals.index_add_(0, tokens.flatten(), self.text_concepts.attend(tokens)[0].flatten(0, 1))
        counts = training_tokens.flatten().bincount(minlength=len(totals)).to(totals)
        means, words = (totals.T / counts.clamp(min=1)).topk(min(_WORDS_PER_CONCEPT, len(totals)))
        self.top_words[:, : words.shape[1]] = words.masked_fill(means == 0, PADDING)

    @property
    def concept_words(self) -> list[tuple[str, ...]]:
        """Each concept's five words, the most telling first. Several concepts may share a word."""
        if (self.top_words[:, 0] == PADDING).any():
            raise RuntimeError("The concepts have no names yet. Call name_concepts with the training reports' tokens.")
        return [tuple(self.vocabulary.words[at - 1] for at in row if at != PADDING) for row in self.top_words.tolist()]

    def explain(self, inputs: Tensor, top: int = 5) -> list[XcbExplanation]:
        """Each input's label, and its `top` concepts by absolute logit."""
        names = [words[0] for words in self.concept_words]
        with evaluating(self), torch.no_grad():
            logits = self.concept_logits(inputs)
            labels = self.image_classifier(self.binarise(logits)).argmax(dim=1).tolist()
        ranks = logits.abs().argsort(dim=1, descending=True, stable=True)[:, :top].tolist()
        return [
            XcbExplanation(self.classes[label], tuple((names[at], row[at]) for at in ranked))
            for label, row, ranked in zip(labels, logits.tolist(), ranks, strict=True)
        ]
