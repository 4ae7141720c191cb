"""Write the report of a phantom, with the negations, history and distractions of real ones."""

import textwrap
from collections.abc import Sequence

import numpy as np

from raddata.phantoms.chest import LESIONS, MIMICS, Spot

_DESCRIPTIONS = {
    "mass": (
        "A {size} cm mass projects over the {side} {zone} zone.",
        "There is a rounded opacity in the {side} {zone} zone, {size} cm across.",
        "Lobulated {side} lung mass, concerning for carcinoma.",
        "No effusion, but a {size} cm tumour occupies the {side} {zone} zone.",
    ),
    "nodule": (
        "A {size} cm nodule lies in the {side} {zone} zone.",
        "Faint nodular opacity over the {side} {zone} zone.",
        "No change in the {side} {zone} zone nodule.",
        "There is a new nodular density on the {side}, without cavitation.",
    ),
    "hilum": (
        "The {side} hilum appears enlarged.",
        "There is fullness of the {side} hilus.",
        "Dense {side} hilar opacity.",
        "The {side} hilum has a bulbous outline.",
    ),
    "adenopathy": (
        "Widening of the {side} paratracheal stripe reflects mediastinal lymphadenopathy.",
        "Bulky mediastinal adenopathy on the {side}.",
    ),
    "metastases": (
        "Many nodules in both lungs represent metastatic disease.",
        "Scattered bilateral pulmonary metastases.",
    ),
    "pneumonia": ("Patchy opacity in the {side} {zone} zone, from pneumonia.", "There is {side} sided consolidation."),
    "effusion": ("A {side} pleural effusion forms a meniscus.", "Pleural fluid blunts the {side} costophrenic angle."),
    "pneumothorax": ("There is a {side} pneumothorax.", "Lung markings are absent at the {side} apex."),
    "granuloma": ("A tiny calcified granuloma lies in the {side} {zone} zone.",),
    "nipple": ("A nodular opacity at the {side} base is a nipple shadow.", "A {side} nipple shadow is noted."),
}
_VAGUE = ("An ill-defined density on the {side} warrants CT.", "There is an abnormal shadow on the {side}.")
_CLEAR = ("The lungs are clear.", "Both lungs remain clear.", "Lungs are well inflated and clear.")
_DENIALS = {
    "mass": ("No lung mass is seen.", "There is no evidence of malignancy."),
    "nodule": ("No suspicious nodules.", "The nodule described earlier has resolved."),
    "hilum": ("The hila are not enlarged.", "Hilar contours are normal."),
    "adenopathy": ("There is no mediastinal or hilar lymphadenopathy.",),
}
_PLEURA = ("No pleural effusion or pneumothorax.", "The pleural spaces show neither fluid nor air.")
_HISTORIES = (
    "cough for three weeks",
    "weight loss, evaluate for mass",
    "a history of lung cancer, now with chest pain",
    "a smoking history. Rule out nodule",
    "fever and breathlessness",
    "melanoma, question metastatic disease",
)
_NORMAL_IMPRESSIONS = ("No acute cardiopulmonary abnormality.", "No acute process.", "Normal chest radiograph.")
_VAGUE_SHARE = 0.06
"""Share of lesions described in words that name no concept."""


def write_report(
    spots: Sequence[Spot], large_heart: bool, age: int, female: bool, generator: np.random.Generator
) -> str:
    """A report in MIMIC-CXR's format."""

    def pick(options: Sequence[str]) -> str:
        return options[int(generator.integers(len(options)))]

    def describe(spot: Spot) -> str:
        vague = spot.kind in LESIONS and generator.random() < _VAGUE_SHARE
        return pick(_VAGUE if vague else _DESCRIPTIONS[spot.kind]).format(
            side="right" if spot.x < 0 else "left",
            zone="upper" if spot.y < -0.28 else "middle" if spot.y < 0.05 else "lower",
            size=f"{spot.radius * 36:.1f}",
        )

    described = [describe(spot) for spot in spots]
    lesions = [text for text, spot in zip(described, spots, strict=True) if spot.kind not in MIMICS]
    kinds = {spot.kind for spot in spots}
    if "metastases" in kinds:
        kinds |= {"nodule", "mass"}
    findings = [*described, "The heart is enlarged." if large_heart else "Heart size is normal."]
    findings += [] if kinds & {"effusion", "pneumothorax"} else [pick(_PLEURA)]
    findings += [pick(denials) for kind, denials in _DENIALS.items() if kind not in kinds and generator.random() < 0.3]
    findings += [] if lesions else [pick(_CLEAR)]
    impression = lesions[0] if lesions else "Cardiomegaly." if large_heart else pick(_NORMAL_IMPRESSIONS)
    sections = {
        "EXAMINATION": "CHEST RADIOGRAPH",
        pick(("INDICATION", "HISTORY")): f"{age}-year-old {'woman' if female else 'man'} with {pick(_HISTORIES)}.",
        "COMPARISON": pick(("None.", "Radiograph of ___.", "CT of ___, which raised the question of a nodule.")),
        "FINDINGS": " ".join(generator.permutation(findings)),
        "IMPRESSION": impression,
    }
    if generator.random() < 0.1:
        del sections["IMPRESSION"]
    paragraphs = [textwrap.indent(textwrap.fill(f"{title}:  {text}", 76), " ") for title, text in sections.items()]
    return "\n \n".join(["FINAL REPORT".center(78).rstrip(), *paragraphs]) + "\n"
