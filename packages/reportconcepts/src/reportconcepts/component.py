"""The spaCy pipeline component: `nlp.add_pipe("reportconcepts", config={"vocabulary": "chexpert"})`."""

from functools import partial
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc, Span

from reportconcepts.labeller import Labeller
from reportconcepts.mentions import Mention

_SPAN_ATTRIBUTES = ("status", "reason", "negated", "cue", "section", "laterality", "size")
_DETAILS = "reportconcepts"


class Component:
    """Puts mentions in `doc.spans[spans_key]` and labels in `doc._.concepts`, and qualifies `doc.ents`."""

    def __init__(self, labeller: Labeller, spans_key: str) -> None:
        self.labeller, self.spans_key = labeller, spans_key

    def __call__(self, doc: Doc) -> Doc:
        result = self.labeller.label(doc.text)
        spans, details = [], {}
        for mention in result.mentions:
            if span := doc.char_span(mention.start, mention.end, label=mention.concept, alignment_mode="expand"):
                details[_key(span)] = _details(mention)
                spans.append(span)
        doc.spans[self.spans_key] = spans
        if entities := doc.ents:
            found = [(entity.start_char, entity.end_char, entity.label_) for entity in entities]
            for entity, mention in zip(entities, self.labeller.qualify(result.text, found), strict=True):
                details.setdefault(_key(entity), _details(mention))
        doc._.concepts = result.labels
        doc.user_data[_DETAILS] = details
        return doc


@Language.factory(
    "reportconcepts", default_config={"vocabulary": "chexpert", "rules": "default", "spans_key": "concepts"}
)
def make_component(nlp: Language, name: str, vocabulary: str, rules: str, spans_key: str) -> Component:
    """The factory, which spaCy finds through the package's entry point."""
    _register_extensions()
    return Component(Labeller(vocabulary, rules=rules), spans_key)


def _register_extensions() -> None:
    if not Doc.has_extension("concepts"):
        Doc.set_extension("concepts", default=None)
    for at, attribute in enumerate(_SPAN_ATTRIBUTES):
        if not Span.has_extension(attribute):
            Span.set_extension(attribute, getter=partial(_attribute, at=at))


def _key(span: Span) -> str:
    return f"{span.start_char} {span.end_char} {span.label}"


def _details(mention: Mention) -> tuple[Any, ...]:
    """The values of `_SPAN_ATTRIBUTES`. They are plain, so that the document can be serialised."""
    cue = mention.cue.text if mention.cue else None
    return mention.status, mention.reason, mention.negated, cue, mention.section, mention.laterality, mention.size


def _attribute(span: Span, at: int) -> Any:
    details = span.doc.user_data.get(_DETAILS, {}).get(_key(span))
    return details[at] if details else None
