"""The study's own options, beside those that all studies share."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from radxai.arguments import ExportReaders, ReaderAnswers, Uncertain
from radxai.options import Options, Protocol


def command(
    options: Options,
    boxes: Annotated[
        Path | None, Option(help="A data set with lesion boxes, for Figure 2b. Default: those of --data.")
    ] = None,
    vocabulary: Annotated[
        str | None, Option(help="clinicxai (default), xpertxai for the six-class task, or your own file.")
    ] = None,
    generated_reports: Annotated[
        Path | None, Option(help="A table of id and report from a report generator, to score in Table II.")
    ] = None,
    uncertain: Uncertain = None,
    protocol: Annotated[
        Protocol | None,
        Option(case_sensitive=False, help="'paper' undersamples first and splits by image, which flatters results."),
    ] = None,
    export_readers: ExportReaders = None,
    reader_answers: ReaderAnswers = None,
) -> Options:
    """Train the ClinicXAI concept bottleneck and a black-box baseline on chest radiographs, and compare them."""
    options = options.setting(uncertain=uncertain, protocol=protocol, vocabulary=vocabulary)
    options = replace(options, boxes=boxes, generated_reports=generated_reports)
    return replace(options, export_readers=export_readers, reader_answers=reader_answers)
