"""What the studies' commands share: their options, and how they end. A study is imported only to run it."""

import importlib
import io
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from radcore import InputError
from radxai.options import Options, Preset

Data = Annotated[Path | None, Option(help="A data set's folder as downloaded, or your own table. Default: phantoms.")]
TestData = Annotated[Path | None, Option(help="Train on all of --data, and test on this data set.")]
Out = Annotated[Path | None, Option(help="The run's folder. Default: runs/STUDY-PRESET.")]
Cache = Annotated[Path | None, Option(help="Keep decoded images here, to share them between runs. Default: OUT/cache.")]
Size = Annotated[Preset | None, Option(case_sensitive=False, help="Default: small with --data, demo without.")]
Config = Annotated[Path | None, Option(help="A TOML file that changes any setting of the preset.")]
Seed = Annotated[int | None, Option(help="Default: 0.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: CUDA where present.")]
Devices = Annotated[int, Option(min=1, help="Train on this many devices of each node, with DDP.")]
Nodes = Annotated[int, Option(min=1, help="The number of machines, started by torchrun or SLURM.")]
Job = Annotated[str | None, Option(metavar="I/N", help="Train only share I of N of the folds or seeds, for --merge.")]
Merge = Annotated[list[Path] | None, Option(help="Take the models of this --job's folder. Repeat it for each job.")]
Split = Annotated[str | None, Option(help="Keep a given split: 'official', or the name of a column of your table.")]
ExportReaders = Annotated[Path | None, Option(help="Write a reader study of the run's explanations to this folder.")]
ReaderAnswers = Annotated[Path | None, Option(help="Add the answers in that folder to the run's page.")]
Skip = Annotated[bool, Option("--skip-unreadable", help="Leave out missing and unreadable images, and list each.")]


def given(settings: Mapping[str, object]) -> tuple[tuple[str, object], ...]:
    """The settings that the user gave a value."""
    return tuple((name, value) for name, value in settings.items() if value is not None)


@contextmanager
def reporting_faults() -> Iterator[None]:
    """End the command with one line and status 1 on a fault in the user's input or files."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show must not end a run
    try:
        yield
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(1) from error


def run_study(study: str, options: Options) -> None:
    with reporting_faults():
        importlib.import_module(f"radxai.studies.{study}.study").reproduce(options)
