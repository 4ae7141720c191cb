"""The study's command line."""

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
    TestData,
    given,
    run_study,
)
from radxai.options import Options, UncertainLabel


def command(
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
    export_readers: ExportReaders = None,
    reader_answers: ReaderAnswers = None,
    devices: Devices = 1,
    nodes: Nodes = 1,
    job: Job = None,
    merge: Merge = None,
) -> None:
    """Train a VGG to find lesions in PROSTATEx or LIDC patches, explain it in nine ways, and rank the explanations."""
    options = Options(
        data=data,
        test_data=test_data,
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
        overrides=given({"seed": seed, "split": split, "uncertain": uncertain}),
    )
    run_study("prostate_xai", options)
