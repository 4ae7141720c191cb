"""The study's command line."""

from pathlib import Path
from typing import Annotated

from typer import Option

from radxai.arguments import (
    Cache,
    Config,
    Data,
    Device,
    Devices,
    ExportReaders,
    Job,
    Merge,
    Nodes,
    Out,
    ReaderAnswers,
    Seed,
    Size,
    Skip,
    Split,
    TestData,
    given,
    run_study,
)
from radxai.options import Options, Protocol, UncertainLabel


def command(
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
    export_readers: ExportReaders = None,
    reader_answers: ReaderAnswers = None,
    devices: Devices = 1,
    nodes: Nodes = 1,
    job: Job = None,
    merge: Merge = None,
) -> None:
    """Train the ClinicXAI concept bottleneck and a black-box baseline on chest radiographs, and compare them."""
    settings = {"seed": seed, "split": split, "uncertain": uncertain, "protocol": protocol, "vocabulary": vocabulary}
    options = Options(
        data=data,
        test_data=test_data,
        boxes=boxes,
        generated_reports=generated_reports,
        export_readers=export_readers,
        reader_answers=reader_answers,
        out=out,
        cache=cache,
        preset=preset,
        config=config,
        device=device,
        devices=devices,
        nodes=nodes,
        job=job,
        merge=tuple(merge or ()),
        skip_unreadable=skip_unreadable,
        overrides=given(settings),
    )
    run_study("clinicxai", options)
