"""The study's own options, beside those that all studies share."""

from typing import Annotated

from typer import Option

from radxai.options import Options


def command(
    options: Options,
    literal: Annotated[
        bool, Option("--literal", help="Give RXD-G and RXD-L the paper's Equation 7 as printed, and its weight.")
    ] = False,
) -> Options:
    """Teach a lung nodule classifier where to look, from radiologists' outlines of 5 to 50 nodules in LIDC-IDRI."""
    return options.setting(literal=literal or None)
