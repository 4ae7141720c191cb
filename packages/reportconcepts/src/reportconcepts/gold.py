"""Gold tables: the labels that a labeller is scored against."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from radcore import InputError
from radcore.rows import open_table
from reportconcepts.results import ABSENT, PRESENT, UNCERTAIN
from reportconcepts.sources.tables import ID_COLUMNS

_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "present", "positive"), PRESENT),
    **dict.fromkeys(("", "false", "no", "n", "absent", "negative"), ABSENT),
    "uncertain": UNCERTAIN,
}


@dataclass(frozen=True)
class Gold:
    """For each id, a label for each of `concepts`. A blank cell is absent."""

    path: Path
    concepts: tuple[str, ...]
    labels: dict[str, tuple[int, ...]]


def read_gold(path: Path, concepts: Sequence[str], id_column: str | None = None) -> Gold:
    """Read the columns that are named after `concepts`. Without a known id column, the first is the id."""
    with open_table(path, [*concepts, *([id_column] if id_column else ID_COLUMNS)]) as table:
        table.require(*concepts)
        positions = {concept: at for concept in concepts if (at := table.find(concept)) is not None}
        id_at = table.require(id_column) if id_column else table.find(*ID_COLUMNS)
        if id_at is None:
            id_at = next(at for at, title in enumerate(table.header) if title)
        if id_at in positions.values():
            raise InputError(f"{path}: no column of ids. Name it with --gold-id-column.")
        labels = {}
        for line, cells in table.rows:
            name = cells[id_at].removeprefix("'")  # as `extract` guards an id against spreadsheets
            if name in labels:
                raise InputError(f"{path}, line {line}: duplicate id {name!r}.")
            labels[name] = tuple(_label(cells[at], path, line, concept) for concept, at in positions.items())
    return Gold(path, tuple(positions), labels)


def _label(cell: str, path: Path, line: int, concept: str) -> int:
    if (word := cell.casefold()) in _WORDS:
        return _WORDS[word]
    with suppress(ValueError):
        if (number := float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))) in {PRESENT, ABSENT, UNCERTAIN}:
            return int(number)
    raise InputError(f"{path}, line {line}: {cell!r} under {concept!r} is not 1, 0, -1 or blank.")
