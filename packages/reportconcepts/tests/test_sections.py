import pytest

from radcore import InputError
from reportconcepts import Labeller

MIMIC_STYLE = """ WET READ: ___ 9:14 PM
 Possible pneumothorax.
 ______________________________
                                 FINAL REPORT
 EXAMINATION:  CHEST (PA AND LAT)

 INDICATION:  ___ year old with pneumonia  // eval for edema

 COMPARISON:  Film of ___, which had an effusion.

 FINDINGS:

 Compared with the prior study: a nodule is
 seen.

 IMPRESSION:  Atelectasis.

 RECOMMENDATION(S):  CT for the mass.

 NOTIFICATION:  The fracture was discussed at 10:15.
"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MIMIC_STYLE, [("nodule", "findings"), ("atelectasis", "impression")]),
        ("A nodule.", [("nodule", "body")]),
        ("Indication: mass Findings: nodule Conclusion: edema", [("nodule", "findings"), ("edema", "impression")]),
        ("A nodule.\nIMPRESSION: Edema.", [("nodule", "body"), ("edema", "impression")]),
        ("Pneumonia clinic\nFINDINGS: Edema.", [("edema", "findings")]),
        ("HISTORY: Mass.\n CHEST, TWO VIEWS: Edema.", [("edema", "findings")]),
        ("HISTORY: Pain in the chest: pneumonia.\nFINDINGS:\nLUNGS: Edema.", [("edema", "findings")]),
        ("HISTORY: Mass. Pneumonia.\n\nThere is edema.", [("edema", "body")]),
        ("HISTORY: Mass.\nCOMPARISON: None. There is edema.", [("edema", "body")]),
        ("FINDINGS: Comparison: a film with a mass. There is edema.", [("edema", "body")]),
        ("WET READ: Mass.\n FINAL REPORT\n There is edema.", [("edema", "body")]),
        ("ADDENDUM: A nodule.\nHISTORY: Mass.\nFINDNGS: Edema.", [("nodule", "addendum"), ("edema", "findings")]),
        ("FINDINGS:\nIMPRESION: Edema.\nIMPRESSION: Mass.", [("edema", "impression"), ("mass", "impression")]),
        ("History\nMass.\nFindings\nEdema.\nImpression\nNodule.", [("edema", "findings"), ("nodule", "impression")]),
        ("**History:** mass\n**Findings:** edema", [("edema", "findings")]),
        ("Edema with a\nhistory\nof smoking. Mass.", [("edema", "body"), ("mass", "body")]),
        ("REASON FOR\nEXAMINATION: Mass. FINDINGS AND IMPRESSION: Edema.", [("edema", "findings")]),
    ],
)
def test_only_what_the_radiologist_saw_is_read(chexpert: Labeller, text: str, expected: list[tuple[str, str]]) -> None:
    for form in (text, text.lower(), text.replace("\n", "\r\n")):
        assert [(mention.text.lower(), mention.section) for mention in chexpert.label(form).mentions] == expected


def test_the_sections_can_be_chosen() -> None:
    labeller = Labeller("chexpert", sections=["impression", "indication"])
    assert labeller.label(MIMIC_STYLE).labels == {"Pneumonia": 1, "Edema": 0, "Atelectasis": 1}
    with pytest.raises(InputError, match="No section is named 'finding'"):
        Labeller("chexpert", sections=["finding"])
