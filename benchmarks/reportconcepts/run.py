# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["reportconcepts", "medspacy==1.3.1", "negspacy", "numpy<2"]
#
# [tool.uv]
# exclude-newer = "2027-01-01T00:00:00Z"
#
# [tool.uv.sources]
# reportconcepts = { path = "../../packages/reportconcepts", editable = true }
# ///
"""reportconcepts beside negspaCy and medspaCy, in an environment of its own: `uv run --script run.py --help`."""

from pathlib import Path

import typer
from accuracy import report_accuracy
from speed import report_speed

app = typer.Typer(add_completion=False)


@app.command()
def accuracy(data: Path, held_out: bool = False) -> None:
    """Score the working part or, once the rules are final, the held-out part. DATA holds openi/ and negex/."""
    report_accuracy(data, held_out=held_out)


@app.command()
def speed(data: Path) -> None:
    """Time every interface. DATA holds openi/."""
    report_speed(data)


if __name__ == "__main__":
    app()
