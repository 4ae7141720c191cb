"""What a study is told on the command line."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Self


class Preset(StrEnum):
    DEMO = "demo"
    SMALL = "small"
    PAPER = "paper"


class Protocol(StrEnum):
    PATIENT = "patient"
    PAPER = "paper"


class UncertainLabel(StrEnum):
    EXCLUDE = "exclude"
    POSITIVE = "positive"
    NEGATIVE = "negative"


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that all studies share. `overrides` are settings, and outrank the configuration file."""

    data: Path | None = None
    more_data: tuple[Path, ...] = ()
    test_data: Path | None = None
    boxes: Path | None = None
    generated_reports: Path | None = None
    export_readers: Path | None = None
    reader_answers: Path | None = None
    out: Path | None = None
    cache: Path | None = None
    preset: Preset | None = None
    config: Path | None = None
    device: str | None = None
    devices: int = 1
    nodes: int = 1
    job: str | None = None
    """`I/N`: train only the I-th of N shares of the folds or seeds."""
    merge: tuple[Path, ...] = ()
    skip_unreadable: bool = False
    overrides: tuple[tuple[str, object], ...] = ()

    def setting(self, **values: object) -> Self:
        """These options with more overrides. None stands for a value that the user did not give."""
        return replace(self, overrides=(*self.overrides, *(item for item in values.items() if item[1] is not None)))

    @property
    def chosen_preset(self) -> Preset:
        return self.preset or (Preset.SMALL if self.data else Preset.DEMO)
