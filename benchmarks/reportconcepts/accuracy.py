"""F1 on Open-I and on the NegEx kit, beside the peers."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from corpora import FINDINGS, is_held_out, negex, open_i
from peer_phrases import flat_phrases

from reportconcepts import Labeller
from reportconcepts.scoring import MACRO, MICRO, score


def report_accuracy(data: Path, *, held_out: bool) -> None:
    _open_i(data, held_out)
    _negex(data, held_out)


def _open_i(data: Path, held_out: bool) -> None:
    reports = open_i(data)
    texts = np.array([report.text for report in reports], dtype=object)
    gold = np.array([[name in report.positives for name in FINDINGS] for report in reports])
    working = np.array([not is_held_out(text) for text in texts])
    scored = ~working if held_out else working
    phrases = flat_phrases("chestxray14", FINDINGS)
    systems: dict[str, Iterable[Mapping[str, int]]] = {
        "reportconcepts": (result.labels for result in Labeller("chestxray14").stream(texts)),
        "reportconcepts, paper's rules": (r.labels for r in Labeller("chestxray14", rules="paper").stream(texts)),
        "negspaCy": peers.label(peers.negspacy_pipeline(phrases), texts),
        "medspaCy": peers.label(peers.medspacy_pipeline(phrases), texts),
    }
    print(f"\nOpen-I: {scored.sum()} reports, {len(set(texts[scored]))} distinct")
    for system, labelled in systems.items():
        labels = np.array([[found.get(name, 0) for name in FINDINGS] for found in labelled])
        policies = {"absent": labels == 1, "present": labels != 0}
        on_working = {
            policy: score(said[working], gold[working], FINDINGS, texts[working]).f1[MACRO]
            for policy, said in policies.items()
        }
        policy = max(on_working, key=on_working.__getitem__)
        scores = score(policies[policy][scored], gold[scored], FINDINGS, texts[scored])
        print(f"\n{system}: uncertain counts as {policy} (working part's macro-F1 {on_working[policy]:.3f})")
        print((scores if system == "reportconcepts" else scores.loc[[MACRO, MICRO]]).round(3).to_string())


def _negex(data: Path, held_out: bool) -> None:
    rows = [row for row in negex(data) if is_held_out(row.text) == held_out]
    labeller = Labeller("chexpert")
    said: dict[str, Sequence[bool]] = {
        "reportconcepts": [labeller.qualify(row.text, [(row.start, row.end, "")])[0].negated for row in rows]
    }
    for system, nlp in {"negspaCy": peers.negspacy_pipeline({}), "medspaCy": peers.medspacy_pipeline({})}.items():
        docs = (peers.with_entity(nlp, row.text, row.start, row.end) for row in rows)
        said[system] = [any(peers.is_negated(nlp, entity) for entity in doc.ents) for doc in docs]
    gold = np.array([[row.negated] * len(said) for row in rows])
    scores = score(pd.DataFrame(said), gold, list(said), [row.text for row in rows])
    print(f"\nNegEx kit: {len(rows)} rows\n{scores.loc[list(said)].rename_axis(None).round(3).to_string()}")
