import spacy
from spacy.tokens import Doc


def test_spans_and_other_entities_are_qualified_and_survive_saving() -> None:
    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "SIGN", "pattern": sign} for sign in ("fever", "cough")])
    nlp.add_pipe("reportconcepts", config={"vocabulary": "chexpert"})
    made = nlp("Denies fever but has a cough. Possible 4 mm left nodule.")
    for doc in (made, Doc(nlp.vocab).from_bytes(made.to_bytes())):
        assert [(ent.text, ent._.negated, ent._.cue) for ent in doc.ents] == [
            ("fever", True, "Denies"),
            ("cough", False, None),
        ]
        (span,) = doc.spans["concepts"]
        assert (span.text, span.label_, span._.status) == ("nodule", "Lung Lesion", "uncertain")
        assert (span._.laterality, span._.size, span._.section) == ("left", "4 mm", "body")
        assert doc._.concepts == {"Lung Lesion": -1}
