"""Whether two words of an any-order phrase speak of each other, as "heart" and "enlarged" may."""

import re
from bisect import bisect_left

from reportconcepts.lexicon import Extent
from reportconcepts.roles import (
    AND,
    ARTICLE,
    BULLET,
    COMMA,
    DEGREE,
    JOINTS,
    OF,
    PLACE,
    SIDE,
    SITE,
    STATE,
    STOP,
    VERB,
    WITH,
)

MAX_GAP_BEFORE, MAX_GAP_AFTER, MAX_LITERAL_GAP = 6, 14, 100
_NEIGHBOURS = 2

# "The heart is normal and the hila are enlarged", "Heart normal, hila enlarged", "heart with an enlarged ..."
_OTHER_SUBJECT = re.compile(rf"[{STOP}{BULLET}]..|[{VERB}{STATE}{WITH}{STOP}].*{SITE}|{COMMA}[^{AND}]*{SITE}[^{AND}]*$")
# "enlarged right hilum", "enlargement of the hilum"
_OWN_SITE = re.compile(rf"(?:{OF}{ARTICLE}?)?{SIDE}?{SITE}")
# "enlarged nodes near the heart", "enlarged nodes, normal heart"
_OTHER_OBJECT = re.compile(rf"[{STOP}{BULLET}{WITH}]|{SITE}[^{AND}{COMMA}]*$|[{COMMA}{AND}].*[{STATE}{VERB}]|.{PLACE}")
_JOINT = re.compile(f"[{JOINTS}{STOP}{BULLET}]")
_OWN_PREDICATE = re.compile(rf"{SITE}*(?:{VERB}|{DEGREE}?{STATE})")


def find_partner(roles: str, subject: Extent, candidates: list[Extent], *, literal: bool) -> Extent | None:
    """The nearest candidate that describes the subject. Literal rules take any in the sentence."""
    at = bisect_left(candidates, subject)
    partner, shortest = None, MAX_LITERAL_GAP
    for candidate in candidates[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]:
        gap = max(candidate[0] - subject[1], subject[0] - candidate[1])
        if 0 <= gap < shortest and (literal or _describes(roles, candidate, subject)):
            partner, shortest = candidate, gap
    return partner


def _describes(roles: str, description: Extent, subject: Extent) -> bool:
    if subject < description:
        gap = roles[subject[1] : description[0]]
        if len(gap) > MAX_GAP_AFTER or _OTHER_SUBJECT.search(gap):
            return False
        if SITE in gap and roles.endswith(STATE, 0, subject[0]):  # "Normal heart and hila enlarged"
            return False
        return not ((_JOINT.search(gap) or PLACE in gap) and _OWN_SITE.match(roles, description[1]))
    gap = roles[description[1] : subject[0]]
    if len(gap) > MAX_GAP_BEFORE or _OTHER_OBJECT.search(gap):
        return False
    if roles.endswith((VERB, SITE), 0, description[0]) and _OWN_PREDICATE.match(roles, subject[1]):
        return False  # "The aorta is enlarged and the heart is normal"
    return not (_JOINT.search(gap) and roles.startswith((VERB, STATE), subject[1]))
