"""A run's folder: one process at a time, and one set of settings and data for good."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from radcore import InputError
from radcore.files import write_text
from radtrain import pick_device
from radxai.options import Options
from radxai.settings import StudySettings

FORMAT_VERSION = 1
_OUTPUTS = ("report.html", "cases.html", "results.json", "tables", "figures", "models", "model", "work", "private")


@dataclass(frozen=True)
class Run:
    """Where a study works, and with what."""

    study: str
    folder: Path
    options: Options
    settings: StudySettings
    device: torch.device
    started: float = field(default_factory=time.monotonic)

    @property
    def cache(self) -> Path:
        """Decoded images and phantoms, which runs may share."""
        return self.options.cache or self.folder / "cache"

    @property
    def work(self) -> Path:
        """What only an unfinished run needs."""
        return self.folder / "work"

    def say(self, message: str) -> None:
        """Print progress, with the time since the start."""
        minutes, seconds = divmod(round(time.monotonic() - self.started), 60)
        print(f"[{minutes:2d}:{seconds:02d}] {message}", flush=True)

    def commit(self, fingerprint: str) -> None:
        """Bind the folder to these settings and this data. Call it before the first model is trained."""
        if _record(self.folder).get("fingerprint", fingerprint) != fingerprint:
            raise InputError(f"{self.folder} holds a run on other or changed data. Choose another --out.")
        _write_record(self, settings=self.settings.model_dump(mode="json"), fingerprint=fingerprint)


@contextmanager
def open_run(study: str, options: Options, settings: StudySettings) -> Iterator[Run]:
    """Start a run, or continue the one that the folder holds."""
    folder = options.out or Path("runs") / f"{study}-{options.chosen_preset}"
    run = Run(study, folder, options, settings, pick_device(options.device))
    for path in filter(None, (options.data, options.test_data, options.boxes)):
        if not path.expanduser().exists():
            raise InputError(f"{path}: no such folder or file.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"{folder} is in use by another run.") from error
    with lock:
        record = _record(folder)
        if not record and (taken := [name for name in _OUTPUTS if (folder / name).exists()]):
            raise InputError(f"{folder / taken[0]} is not from a run, and would be overwritten. Choose another --out.")
        if "settings" not in record:
            _write_record(run)
        elif changed := _differences(record, {"study": study, "settings": settings.model_dump(mode="json")}):
            raise InputError(f"{folder} holds a run with other settings ({', '.join(changed)}). Choose another --out.")
        yield run


def _record(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
        version = record["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not the record of a run. Choose another --out.") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{path}: run format {version} needs a newer radxai; this one reads {FORMAT_VERSION}.")
    return record


def _write_record(run: Run, **committed: object) -> None:
    record = {"format_version": FORMAT_VERSION, "study": run.study, **committed}
    write_text(run.folder / "run.json", json.dumps(record, indent=2) + "\n")


def _differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    """The settings that differ. One that the stored run does not know was added since, and leaves it valid."""
    changed = []
    for name in wanted.keys() & stored.keys():
        if isinstance(wanted[name], dict) and isinstance(stored[name], dict):
            changed += [
                f"{name}.{inner}".removeprefix("settings.") for inner in _differences(stored[name], wanted[name])
            ]
        elif wanted[name] != stored[name]:
            changed.append(f"{name} was {stored[name]!r}")
    return sorted(changed)
