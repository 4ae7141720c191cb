"""A run's folder: one process at a time, and one set of settings and data for good."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import torch
from filelock import FileLock, Timeout

from radcore import InputError
from radcore.files import atomic_path, write_text
from radtrain import pick_device
from radtrain.cluster import training_together
from radxai.options import Options
from radxai.settings import StudySettings

Item = TypeVar("Item")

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

    def share(self, items: Iterable[Item]) -> Iterator[Item]:
        """The folds or seeds that this job trains. With `--job`, the run ends after them."""
        if not self.options.job:
            yield from items
            return
        number, jobs = job_share(self.options.job)
        yield from islice(items, number - 1, None, jobs)
        raise _JobDone

    def commit(self, fingerprint: str) -> None:
        """Bind the folder to these settings and this data. Call it before the first model is trained."""
        if _record(self.folder).get("fingerprint", fingerprint) != fingerprint:
            raise InputError(f"{self.folder} holds a run on other or changed data. Choose another --out.")
        _write_record(self, settings=self.settings.model_dump(mode="json"), fingerprint=fingerprint)
        for job in self.options.merge:
            _merge(job, self.folder)


class _JobDone(Exception):
    """A job has trained its share."""


@contextmanager
def open_run(study: str, options: Options, settings: StudySettings) -> Iterator[Run]:
    """Start a run, or continue the one that the folder holds."""
    folder = options.out or Path("runs") / f"{study}-{options.chosen_preset}"
    run = Run(study, folder, options, settings, pick_device(options.device))
    for path in filter(None, (options.data, *options.more_data, options.test_data, options.boxes)):
        if not path.expanduser().exists():
            raise InputError(f"{path}: no such folder or file.")
    if options.job:
        job_share(options.job)
    with _processes(run), _owning(run):
        try:
            yield run
        except _JobDone:
            shutil.rmtree(run.work, ignore_errors=True)
            run.say(f"Job {options.job} is done. Run the same command with --merge {folder} in place of --job.")


def job_share(job: str) -> tuple[int, int]:
    """The number of the job, from 1, and the number of jobs."""
    found = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", job)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"--job {job}: write I/N, with I from 1 to N.")
    return int(found[1]), int(found[2])


def _processes(run: Run) -> AbstractContextManager[None]:
    options = run.options
    if options.devices * options.nodes == 1 and int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return nullcontext()
    return training_together(run.device, options.devices, options.nodes)


@contextmanager
def _owning(run: Run) -> Iterator[None]:
    folder, study, settings = run.folder, run.study, run.settings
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
        yield


def _merge(job: Path, folder: Path) -> None:
    """Copy the finished stages that `folder` lacks. Within each, what marks it as finished comes last."""
    theirs = _record(job)
    if "fingerprint" not in theirs:
        raise InputError(f"--merge {job}: not the folder of a job that has started training.")
    if changed := _differences(theirs, _record(folder)):
        raise InputError(f"--merge {job}: that job had other settings or data ({', '.join(changed)}).")
    for pattern in ("models/**/model.safetensors", "models/**/model.json", "private/stages/[!.]*"):
        for source in job.glob(pattern):
            if not (target := folder / source.relative_to(job)).exists():
                with atomic_path(target) as scratch:
                    shutil.copyfile(source, scratch)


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
