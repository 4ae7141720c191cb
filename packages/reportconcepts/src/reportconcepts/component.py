"""The spaCy pipeline component: `nlp.add_pipe("reportconcepts", config={"vocabulary": "chexpert"})`."""

from spacy.language import Language
from spacy.tokens import Doc, Span

from reportconcepts.labeller import Labeller
from reportconcepts.mentions import Mention

_SPAN_ATTRIBUTES = ("status", "reason", "negated", "cue", "section", "laterality", "size")


class Component:
    """Puts mentions in `doc.spans[spans_key]` and labels in `doc._.concepts`, and qualifies `doc.ents`."""

    def __init__(self, labeller: Labeller, spans_key: str) -> None:
        self.labeller, self.spans_key = labeller, spans_key

    def __call__(self, doc: Doc) -> Doc:
        _register_extensions()  # here, so that the worker processes of `nlp.pipe` have them too
        result = self.labeller.label(doc.text)
        doc._.concepts = dict(result.labels)
        spans = []
        for mention in result.mentions:
            if span := doc.char_span(mention.start, mention.end, label=mention.concept, alignment_mode="expand"):
                _describe(span, mention)
                spans.append(span)
        doc.spans[self.spans_key] = spans
        if entities := doc.ents:
            found = [(entity.start_char, entity.end_char, entity.label_) for entity in entities]
            for entity, mention in zip(entities, self.labeller.qualify(result.text, found), strict=True):
                _describe(entity, mention)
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
    for attribute in _SPAN_ATTRIBUTES:
        if not Span.has_extension(attribute):
            Span.set_extension(attribute, default=None)


def _describe(span: Span, mention: Mention) -> None:
    """Only plain values are stored, so that the document can be serialised."""
    extensions = span._
    for attribute in _SPAN_ATTRIBUTES:
        value = getattr(mention, attribute)
        if value is not None:
            extensions.set(attribute, value.text if attribute == "cue" else value)
