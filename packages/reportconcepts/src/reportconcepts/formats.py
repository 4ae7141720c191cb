"""The formats that `extract` writes."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from html import escape

from radcore.files import spreadsheet_text
from reportconcepts.markup import highlight
from reportconcepts.results import Result

JSON_LINES_VERSION = 1
Labelled = Iterable[tuple[str, Result]]
"""Ids and their results."""

_PAGE_START = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>Report concepts</title>
<body style="font-family:system-ui,sans-serif;max-width:52em;margin:2em auto;padding:0 1em;overflow-wrap:anywhere">
<h1>Report concepts</h1>
<p>Mentions are boxed and their cues underlined; point at a box for the reason. This page holds report text.</p>
"""
_WORDS = {1: "present", -1: "uncertain", 0: "absent"}


class OutputFormat(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    CHEXPERT = "chexpert"
    HTML = "html"


@dataclass(frozen=True)
class Writer:
    """The text that opens a file, and the text for some reports. Both are given the concepts."""

    start: Callable[[Sequence[str]], str]
    reports: Callable[[Sequence[str], Labelled], str]


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Rows as CSV, with None as a blank cell."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def _csv_rows(concepts: Sequence[str], labelled: Labelled) -> str:
    return csv_text((spreadsheet_text(name), *map(result.labels.get, concepts)) for name, result in labelled)


def _chexpert_rows(concepts: Sequence[str], labelled: Labelled) -> str:
    cells = {1: "1.0", 0: "0.0", -1: "-1.0", None: ""}
    return csv_text(
        (spreadsheet_text(result.text), *(cells[result.labels.get(concept)] for concept in concepts))
        for _, result in labelled
    )


def _json_lines(concepts: Sequence[str], labelled: Labelled) -> str:
    records = (
        {
            "version": JSON_LINES_VERSION,
            "id": name,
            "text": result.text,
            "labels": {concept: result.labels.get(concept) for concept in concepts},
            "mentions": [
                {**mention._asdict(), "cue": mention.cue and mention.cue._asdict()} for mention in result.mentions
            ],
        }
        for name, result in labelled
    )
    encode = json.JSONEncoder(check_circular=False).encode
    return "".join(f"{encode(record)}\n" for record in records)


def _html_articles(concepts: Sequence[str], labelled: Labelled) -> str:
    articles = []
    for name, result in labelled:
        groups = {word: [c for c in concepts if result.labels.get(c) == label] for label, word in _WORDS.items()}
        summary = " ".join(f"<b>{word}:</b> {escape(', '.join(names))}." for word, names in groups.items() if names)
        articles.append(f"<hr><h2>{escape(name)}</h2><p>{summary or 'No concept.'}</p>{highlight(result)}\n")
    return "".join(articles)


WRITERS = {
    OutputFormat.CSV: Writer(lambda concepts: csv_text([("id", *map(spreadsheet_text, concepts))]), _csv_rows),
    OutputFormat.CHEXPERT: Writer(
        lambda concepts: csv_text([("Reports", *map(spreadsheet_text, concepts))]), _chexpert_rows
    ),
    OutputFormat.JSONL: Writer(lambda _: "", _json_lines),
    OutputFormat.HTML: Writer(lambda _: _PAGE_START, _html_articles),
}
