"""The status of entities that something other than the vocabulary has found."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from reportconcepts.matcher import Matcher
from reportconcepts.mentions import Mention, PlacedSentence
from reportconcepts.sections import split_sections
from reportconcepts.text import SENTENCE_END, fold

Entity = tuple[int, int, str]
"""First character, the character after the last, and a label."""


def qualify_entities(matcher: Matcher, text: str, entities: Sequence[Entity]) -> list[Mention]:
    """A mention for each entity, in the order given. Each is judged in the sentence where it starts."""
    sentences = _sentences(fold(text))
    members = defaultdict(list)
    for number, (start, end, _) in enumerate(entities):
        if not 0 <= start <= end <= len(text):
            raise ValueError(f"The span {start}:{end} lies outside the text of {len(text)} characters.")
        members[bisect_right(sentences, start, key=lambda sentence: sentence[1]) - 1].append(number)
    mentions: dict[int, Mention] = {}
    for at, numbers in members.items():
        section, offset, _ = sentences[at]
        placed = PlacedSentence(text, *sentences[at])
        extents = [
            (
                bisect_right(placed.words, entities[number][0] - offset, key=re.Match.end),
                bisect_left(placed.words, entities[number][1] - offset, key=re.Match.start),
            )
            for number in numbers
        ]
        verdicts = matcher.judge([word[0] for word in placed.words], extents)
        for number, (first, last), verdict in zip(numbers, extents, verdicts, strict=True):
            start, end, label = entities[number]
            mentions[number] = Mention(label, text[start:end], start, end, section, "present", "stated")
            if first < last:
                judged = placed.mention((first, last, label, *verdict))
                mentions[number] = replace(judged, text=text[start:end], start=start, end=end)
    return [mentions[number] for number in range(len(entities))]


def _sentences(text: str) -> list[tuple[str, int, str]]:
    """The section, offset and text of each sentence."""
    sentences = []
    for name, offset, end in split_sections(text):
        for sentence in SENTENCE_END.split(text[offset:end]):
            sentences.append((name, offset, sentence))
            offset += len(sentence) + 1
    return sentences
