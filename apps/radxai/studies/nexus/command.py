"""The study's own options, beside those that all studies share."""

from typing import Annotated

from typer import Option

from radxai.options import Options

_SPLIT = "A column of your table, or 'image' for data without patient ids or a split. Default: the supplied split."


def command(
    options: Options,
    split: Annotated[str | None, Option(help=_SPLIT)] = None,
) -> Options:
    """Train CXR-NeXus and its four baselines on class folders of chest radiographs, and test them under corruption."""
    return options.setting(split=split)
