"""The study's command line."""

from typing import Annotated

from typer import Option

from radxai.arguments import Cache, Config, Data, Device, Out, Seed, Size, Skip, TestData, given, run_study
from radxai.options import Options

_SPLIT = "A column of your table, or 'image' for data without patient ids or a split. Default: the supplied split."


def command(
    data: Data = None,
    out: Out = None,
    preset: Size = None,
    config: Config = None,
    seed: Seed = None,
    split: Annotated[str | None, Option(help=_SPLIT)] = None,
    device: Device = None,
    test_data: TestData = None,
    skip_unreadable: Skip = False,
    cache: Cache = None,
) -> None:
    """Train CXR-NeXus and its four baselines on class folders of chest radiographs, and test them under corruption."""
    paths = {"data": data, "test_data": test_data, "out": out, "cache": cache, "config": config}
    overrides = given({"seed": seed, "split": split})
    run_study(
        "nexus", Options(**paths, preset=preset, device=device, skip_unreadable=skip_unreadable, overrides=overrides)
    )
