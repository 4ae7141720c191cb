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
    Split,
    TestData,
    given,
    run_study,
)
from radxai.options import Options


def command(
    data: Data = None,
    out: Out = None,
    preset: Size = None,
    config: Config = None,
    seed: Seed = None,
    device: Device = None,
    literal: Annotated[
        bool, Option("--literal", help="Give RXD-G and RXD-L the paper's Equation 7 as printed, and its weight.")
    ] = False,
    split: Split = None,
    test_data: TestData = None,
    skip_unreadable: Skip = False,
    cache: Cache = None,
    devices: Devices = 1,
    nodes: Nodes = 1,
    job: Job = None,
    merge: Merge = None,
) -> None:
    """Teach a lung nodule classifier where to look, from radiologists' outlines of 5 to 50 nodules in LIDC-IDRI."""
    options = Options(
        data=data,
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
        overrides=given({"seed": seed, "split": split, "literal": literal or None}),
    )
    run_study("rxd", options)
