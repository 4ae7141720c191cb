"""The study's command line."""

from typing import Annotated

from typer import Option

from radxai.arguments import (
    Cache,
    Config,
    Data,
    Device,
    Devices,
    Job,
    Merge,
    Nodes,
    Out,
    Seed,
    Size,
    Skip,
    TestData,
    given,
    run_study,
)
from radxai.options import Options

_SPLIT = "A column of your table, or 'image' for data without patient ids or a split. Default: the supplied split."


def command(
    data: Data = None,
    out: Out = None,
    preset: Size = None,
    config: Config = None,
    seed: Seed = None,
    split: Annotated[str | None, Option(help=_SPLIT)] = None,
    test_data: TestData = None,
    skip_unreadable: Skip = False,
    cache: Cache = None,
    device: Device = None,
    devices: Devices = 1,
    nodes: Nodes = 1,
    job: Job = None,
    merge: Merge = None,
) -> None:
    """Train CXR-NeXus and its four baselines on class folders of chest radiographs, and test them under corruption."""
    options = Options(
        data=data,
        out=out,
        preset=preset,
        config=config,
        overrides=given({"seed": seed, "split": split}),
        test_data=test_data,
        skip_unreadable=skip_unreadable,
        cache=cache,
        device=device,
        devices=devices,
        nodes=nodes,
        job=job,
        merge=tuple(merge or ()),
    )
    run_study("nexus", options)
