"""The study's own options, beside those that all studies share."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from radxai.arguments import ExportReaders, ReaderAnswers, Uncertain
from radxai.options import Options


def command(
    options: Options,
    split: Annotated[str | None, Option(help="Keep the split in this column of your table.")] = None,
    uncertain: Uncertain = None,
    export_readers: ExportReaders = None,
    reader_answers: ReaderAnswers = None,
) -> Options:
    """Train a VGG to find lesions in PROSTATEx or LIDC patches, explain it in nine ways, and rank the explanations."""
    options = options.setting(split=split, uncertain=uncertain)
    return replace(options, export_readers=export_readers, reader_answers=reader_answers)
