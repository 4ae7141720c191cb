"""Processor time and memory, beside the peers. Every report is distinct, and the systems take turns."""

import csv
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import peers
import spacy
from corpora import FINDINGS, open_i
from peer_phrases import flat_phrases

from reportconcepts import Labeller

VOCABULARY = "chestxray14"
MIMIC_REPORTS = 227_835
ROUNDS = 5


def report_speed(data: Path) -> None:
    texts = list(dict.fromkeys(report.text for report in open_i(data) if report.text))
    phrases = flat_phrases(VOCABULARY, FINDINGS)
    _in_process(f"{len(texts)} distinct Open-I reports", texts, phrases)
    _in_process("the same, with no sentence repeated", _without_repeated_sentences(texts), phrases)
    medspacy = peers.medspacy_pipeline(phrases)
    print(f"medspaCy: {200 / _seconds(lambda: deque(peers.label(medspacy, texts[:200]), 0)):,.0f} reports a second")
    with tempfile.TemporaryDirectory() as folder:
        _commands(Path(folder), texts, phrases)


def _in_process(title: str, texts: Sequence[str], phrases: peers.Phrases) -> None:
    """Ours starts each round with nothing remembered; negspaCy keeps its tokenizer's cache."""
    negspacy = peers.negspacy_pipeline(phrases)
    component = spacy.blank("en")
    component.add_pipe("reportconcepts", config={"vocabulary": VOCABULARY})
    interfaces: dict[str, Callable[[Labeller], object]] = {
        "negspaCy": lambda _: deque(peers.label(negspacy, texts), 0),
        "stream": lambda labeller: deque(labeller.stream(texts), 0),
        "table": lambda labeller: labeller.table(texts),
        "stream, with all evidence": lambda labeller: deque((result.mentions for result in labeller.stream(texts)), 0),
        "spaCy component": lambda _: deque(component.pipe(texts), 0),
        "spaCy's tokenizer alone": lambda _: deque(map(component.make_doc, texts), 0),
    }
    times: dict[str, list[float]] = {name: [] for name in interfaces}
    for _ in range(ROUNDS):
        for name, run in interfaces.items():
            labeller = component.get_pipe("reportconcepts").labeller = Labeller(VOCABULARY)
            times[name].append(_seconds(lambda: run(labeller)))  # noqa: B023  (called at once)
    print(f"\n{title}: reports a second, and the median ratio to negspaCy")
    for name, seconds in times.items():
        ratio = statistics.median(peer / own for peer, own in zip(times["negspaCy"], seconds, strict=True))
        print(f"  {name:28}{len(texts) / statistics.median(seconds):10,.0f}{ratio:8.1f}x")


def _commands(folder: Path, texts: Sequence[str], phrases: peers.Phrases) -> None:
    source, output, phrases_path = folder / "reports.csv", folder / "labels.csv", folder / "phrases.json"
    phrases_path.write_text(json.dumps(phrases))
    ours = ["-m", "reportconcepts", "extract", source, "--vocabulary", VOCABULARY, "--output", output]
    print("\nCSV to CSV, with start-up: processor seconds and peak MB")
    for count in (10, MIMIC_REPORTS // 10, MIMIC_REPORTS):
        with source.open("w", newline="") as file:
            csv.writer(file).writerow(["id", "text"])
            csv.writer(file).writerows(enumerate(islice(_recombined(texts), count)))
        (own, own_peak), (peer, peer_peak) = _run(ours), _run([peers.__file__, phrases_path, source, output])
        print(
            f"  {count:7,}: ours {own:.2f} s, {own_peak} MB; negspaCy {peer:.2f} s, {peer_peak} MB; {peer / own:.1f}x"
        )


def _without_repeated_sentences(texts: Sequence[str]) -> list[str]:
    """Pad each sentence with its own pattern of white space, so that none can be remembered."""
    numbers = iter(range(sys.maxsize))
    blanks = str.maketrans("01", " \t")
    return [re.sub(r"\.(?=\s|$)", lambda _: f"{next(numbers):b}.".translate(blanks), text) for text in texts]


def _recombined(texts: Sequence[str]) -> Iterator[str]:
    """Endless reports, each of five real sentences and one that no other report has."""
    sentences = [sentence for text in texts for sentence in re.split(r"(?<=\.)\s+", text)]
    generator = random.Random(0)
    for number in range(sys.maxsize):
        yield " ".join([*generator.choices(sentences, k=5), f"No effusion on film {number}."])


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def _run(arguments: Sequence[object]) -> tuple[float, int]:
    """Processor seconds and peak megabytes. A small parent starts the program, since the peak is inherited."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, sys.executable, *map(str, arguments)]
    seconds, kilobytes = subprocess.check_output(command, env={**os.environ, "OMP_NUM_THREADS": "1"}).split()
    return float(seconds), int(kilobytes) // 1024
