"""The public test sets, each divided by its text into a working part and a held-out part."""

import csv
import hashlib
import re
import tarfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

FINDINGS = [
    "Atelectasis",
    "Cardiomegaly",
    "Effusion",
    "Infiltration",
    "Mass",
    "Nodule",
    "Pneumonia",
    "Pneumothorax",
    "Consolidation",
    "Edema",
    "Emphysema",
]


class Report(NamedTuple):
    text: str
    positives: frozenset[str]


class Sentence(NamedTuple):
    text: str
    start: int
    end: int
    negated: bool


def is_held_out(text: str) -> bool:
    """Two texts in five. Equal texts, whatever their case and punctuation, fall on the same side."""
    return hashlib.sha256(" ".join(re.findall(r"\w+", text.lower())).encode()).digest()[0] % 5 < 2


def open_i(data: Path) -> list[Report]:
    """Findings and impression of each report that has a row in the gold table."""
    with (data / "openi/openi_gld_std14.csv").open(newline="") as lines:
        gold = {row["filename"]: row for row in csv.DictReader(lines)}
    reports = []
    with tarfile.open(data / "openi/NLMCXR_reports.tgz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            root = ElementTree.parse(archive.extractfile(member)).getroot()
            if row := gold.get(root.find("uId").get("id")):
                parts = [root.findtext(f".//AbstractText[@Label='{label}']") for label in ("FINDINGS", "IMPRESSION")]
                text = "\n\n".join(part.strip() for part in parts if part)
                reports.append(Report(text, frozenset(name for name in FINDINGS if row[name] == "1")))
    return reports


def negex(data: Path) -> list[Sentence]:
    """The kit's rows. Where the phrase is not in its sentence the span is empty, and every system says affirmed."""
    sentences = []
    with (data / "negex/Annotations-1-120-random.txt").open(newline="") as lines:
        for _, phrase, text, label in csv.reader(lines, delimiter="\t"):
            pattern = r"\s+".join(map(re.escape, phrase.upper().split()))
            found = re.search(pattern, text) or re.search(pattern, text, re.IGNORECASE)
            sentences.append(Sentence(text.lower(), *(found.span() if found else (0, 0)), label == "Negated"))
    return sentences
