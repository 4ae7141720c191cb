"""The `radxai` command. It imports a study only to run it, so help is quick."""

import importlib
import io
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from radcore import InputError
from radxai.options import Options, Preset, Protocol, UncertainLabel

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, help="radxai's studies.")
reproduce = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(reproduce, name="reproduce", help="Reproduce a paper.")

Data = Annotated[Path | None, Option(help="A data set's folder as downloaded, or your own table. Default: phantoms.")]
TestData = Annotated[Path | None, Option(help="Train on all of --data, and test on this data set.")]
Out = Annotated[Path | None, Option(help="The run's folder. Default: runs/STUDY-PRESET.")]
Cache = Annotated[Path | None, Option(help="Keep decoded images here, to share them between runs. Default: OUT/cache.")]
Size = Annotated[Preset | None, Option(case_sensitive=False, help="Default: small with --data, demo without.")]
Config = Annotated[Path | None, Option(help="A TOML file that changes any setting of the preset.")]
Seed = Annotated[int | None, Option(help="Default: 0.")]
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: CUDA where present.")]
Split = Annotated[str | None, Option(help="Keep a given split: 'official', or the name of a column of your table.")]
Skip = Annotated[bool, Option("--skip-unreadable", help="Leave out missing and unreadable images, and list each.")]


@reproduce.command()
def clinicxai(
    data: Data = None,
    out: Out = None,
    preset: Size = None,
    config: Config = None,
    seed: Seed = None,
    device: Device = None,
    split: Split = None,
    test_data: TestData = None,
    boxes: Annotated[
        Path | None, Option(help="A data set with lesion boxes, for Figure 2b. Default: those of --data.")
    ] = None,
    vocabulary: Annotated[
        str | None, Option(help="clinicxai (default), xpertxai for the six-class task, or your own file.")
    ] = None,
    generated_reports: Annotated[
        Path | None, Option(help="A table of id and report from a report generator, to score in Table II.")
    ] = None,
    uncertain: Annotated[
        UncertainLabel | None, Option(case_sensitive=False, help="What an uncertain label counts as. Default: exclude.")
    ] = None,
    protocol: Annotated[
        Protocol | None,
        Option(case_sensitive=False, help="'paper' undersamples first and splits by image, which flatters results."),
    ] = None,
    skip_unreadable: Skip = False,
    cache: Cache = None,
) -> None:
    """Train the ClinicXAI concept bottleneck and a black-box baseline on chest radiographs, and compare them."""
    settings = {"seed": seed, "split": split, "uncertain": uncertain, "protocol": protocol, "vocabulary": vocabulary}
    options = Options(
        data=data,
        test_data=test_data,
        boxes=boxes,
        generated_reports=generated_reports,
        out=out,
        cache=cache,
        preset=preset,
        config=config,
        device=device,
        skip_unreadable=skip_unreadable,
        overrides=_given(settings),
    )
    _run("clinicxai", options)


@reproduce.command("prostate-xai")
def prostate_xai(
    data: Data = None,
    out: Out = None,
    preset: Size = None,
    config: Config = None,
    seed: Seed = None,
    device: Device = None,
    split: Annotated[str | None, Option(help="Keep the split in this column of your table.")] = None,
    test_data: TestData = None,
    uncertain: Annotated[
        UncertainLabel | None, Option(case_sensitive=False, help="What an uncertain slice counts as. Default: exclude.")
    ] = None,
    skip_unreadable: Skip = False,
    cache: Cache = None,
) -> None:
    """Train a VGG to find lesions in PROSTATEx or LIDC patches, explain it in nine ways, and rank the explanations."""
    options = Options(
        data=data,
        test_data=test_data,
        out=out,
        cache=cache,
        preset=preset,
        config=config,
        device=device,
        skip_unreadable=skip_unreadable,
        overrides=_given({"seed": seed, "split": split, "uncertain": uncertain}),
    )
    _run("prostate_xai", options)


def launch(study: str) -> None:
    """Run one study's command as the whole program."""
    typer.main.get_group(reproduce).commands[study]()


def _given(settings: Mapping[str, object]) -> tuple[tuple[str, object], ...]:
    return tuple((name, value) for name, value in settings.items() if value is not None)


def _run(study: str, options: Options) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show must not end a run
    try:
        importlib.import_module(f"radxai.studies.{study}.study").reproduce(options)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise typer.Exit(1) from error
