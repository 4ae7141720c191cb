"""A report as HTML, with its mentions boxed and their cues underlined."""

from collections import defaultdict
from html import escape
from itertools import pairwise

from reportconcepts.mentions import Mention
from reportconcepts.results import Result

# The kind of border tells the statuses apart without colour.
_STYLES = {
    "present": "background:#ffe0db;border:2px solid #b3261e",
    "uncertain": "background:#fff3c4;border:2px dashed #8a6500",
    "absent": "background:#eef1f4;border:1px dotted #55606b",
    "overruled": "border:1px dotted #55606b;background:none",
}
_BOX = "color:#111;border-radius:4px;padding:0 .2em"
_TAG = "font:600 .7em sans-serif;margin-left:.4em;user-select:none"


def highlight(result: Result) -> str:
    """An HTML fragment with inline styles. All text in it is escaped."""
    boxes = _overlapping(result.mentions)
    cues = {(mention.cue.start, mention.cue.end) for mention in result.mentions if mention.cue}
    underlined = {at for start, end in cues for at in range(start, end)}
    opening, closing = defaultdict(str), defaultdict(str)
    for box in boxes:
        status = next(status for status in _STYLES if any(_standing(mention, result) == status for mention in box))
        title = escape("; ".join(map(_describe, box)))
        tags = escape(", ".join(dict.fromkeys(f"{mention.concept}: {_standing(mention, result)}" for mention in box)))
        opening[box[0].start] = f'<mark style="{_BOX};{_STYLES[status]}" title="{title}">'
        closing[max(mention.end for mention in box)] = f'<span style="{_TAG}">{tags}</span></mark>'
    pieces = []
    for start, end in pairwise(sorted({0, len(result.text), *opening, *closing, *(at for cue in cues for at in cue)})):
        text = escape(result.text[start:end])
        pieces.append(opening[start] + (f"<u>{text}</u>" if start in underlined else text) + closing[end])
    return f'<div class="report" style="white-space:pre-wrap;line-height:1.9">{"".join(pieces)}</div>'


def _standing(mention: Mention, result: Result) -> str:
    """A word of normality is overruled by a finding elsewhere in the report."""
    return "overruled" if mention.status != "absent" and not result.labels.get(mention.concept) else mention.status


def _overlapping(mentions: tuple[Mention, ...]) -> list[list[Mention]]:
    groups: list[list[Mention]] = []
    end = 0
    for mention in mentions:
        if mention.start >= end:
            groups.append([])
        groups[-1].append(mention)
        end = max(end, mention.end)
    return groups


def _describe(mention: Mention) -> str:
    cue = f'by "{mention.cue.text}"' if mention.cue else None
    details = filter(None, (mention.reason, cue, mention.laterality, mention.size))
    return f"{mention.concept} ({mention.section}): {' '.join(details)}"
