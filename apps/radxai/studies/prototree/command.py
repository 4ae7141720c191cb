"""The study's command line."""

from pathlib import Path
from typing import Annotated

from typer import Option

from radxai.arguments import (
    Cache,
    Config,
    Device,
    Devices,
    Job,
    Merge,
    Nodes,
    Out,
    Seed,
    Size,
    Skip,
    Split,
    TestData,
    given,
    run_study,
)
from radxai.options import Options, UncertainLabel

_DATA = "A data set's folder as downloaded, or your own table. Repeat it to compare data sets. Default: phantoms."


def command(
    data: Annotated[list[Path] | None, Option(help=_DATA)] = None,
    finding: Annotated[
        list[str] | None, Option(help="A finding to study; repeat it for more. Default: as many as the preset takes.")
    ] = None,
    out: Out = None,
    preset: Size = None,
    config: Config = None,
    seed: Seed = None,
    device: Device = None,
    split: Split = None,
    test_data: TestData = None,
    uncertain: Annotated[
        UncertainLabel | None,
        Option(case_sensitive=False, help="What an uncertain label counts as. Default: exclude; negative in paper."),
    ] = None,
    skip_unreadable: Skip = False,
    cache: Cache = None,
    devices: Devices = 1,
    nodes: Nodes = 1,
    job: Job = None,
    merge: Merge = None,
) -> None:
    """Compare prototype trees of five sizes with a ResNet on chest radiographs, and audit them all for fairness."""
    options = Options(
        data=data[0] if data else None,
        more_data=tuple(data[1:]) if data else (),
        test_data=test_data,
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
        overrides=given({"seed": seed, "split": split, "uncertain": uncertain, "findings": finding or None}),
    )
    run_study("prototree", options)
