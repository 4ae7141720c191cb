"""The study's own options, beside those that all studies share."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from radxai.options import Options, UncertainLabel

_DATA = "A data set's folder as downloaded, or your own table. Repeat it to compare data sets. Default: phantoms."


def command(
    options: Options,
    data: Annotated[list[Path] | None, Option(help=_DATA)] = None,
    finding: Annotated[
        list[str] | None, Option(help="A finding to study; repeat it for more. Default: as many as the preset takes.")
    ] = None,
    uncertain: Annotated[
        UncertainLabel | None,
        Option(case_sensitive=False, help="What an uncertain label counts as. Default: exclude; negative in paper."),
    ] = None,
) -> Options:
    """Compare prototype trees of five sizes with a ResNet on chest radiographs, and audit them all for fairness."""
    options = options.setting(uncertain=uncertain, findings=finding or None)
    return replace(options, data=data[0], more_data=tuple(data[1:])) if data else options
