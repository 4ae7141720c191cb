# /// script
# requires-python = ">=3.11,<3.12"
# dependencies = [
#     "jinja2==3.1.6",
#     "numpy==1.26.4",
#     "protobuf==4.25.2",
#     "raddata",
#     "radxai-core",
#     "sentencepiece==0.1.99",
#     "torch==2.1.2",
#     "transformers==4.36.2",
#     "typer>=0.15",
# ]
#
# [tool.uv]
# exclude-newer = "2027-01-01T00:00:00Z"
#
# [tool.uv.sources]
# raddata = { path = "../packages/raddata", editable = true }
# radxai-core = { path = "../packages/radcore", editable = true }
# ///
"""Have CXR-LLaVA write a report for each radiograph: `uv run --script scripts/cxr_llava_reports.py --help`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from PIL import Image
from rich.progress import track

from radcore import InputError
from radcore.files import is_stray, spreadsheet_text
from radcore.tables import read_table, write_table
from raddata import read_image

PROMPT = "Write a radiologic report on the given chest radiograph, including information about lung cancer"
"""The ClinicXAI paper's. The model's own `write_radiologic_report` never asks about cancer."""
SUFFIXES = {".bmp", ".dcm", ".jpeg", ".jpg", ".png", ".tif", ".tiff"}

app = typer.Typer(add_completion=False)


def find_images(source: Path) -> dict[str, Path]:
    """Each image's file by id: the name without its suffix in a folder, or as a table says."""
    if source.is_dir():
        files = [file for file in sorted(source.rglob("*")) if not any(map(is_stray, file.relative_to(source).parts))]
        found = [(file.stem, file) for file in files if file.suffix.casefold() in SUFFIXES]
    else:
        table = read_table(source, {"id": ["id"], "path": ["path"]})
        found = [(name, source.parent / path) for name, path in zip(table["id"], table["path"], strict=True)]
    if not found:
        raise InputError(f"{source}: no images.")
    images: dict[str, Path] = {}
    for name, file in found:
        if name in images:
            raise InputError(f"{source}: {images[name]} and {file} both have the id {name!r}.")
        if not file.is_file():
            raise InputError(f"{file}: no such file.")
        images[name] = file
    return images


def earlier_reports(out: Path) -> list[list[str]]:
    """The rows that an interrupted run wrote. Any other file is refused, so that it is not overwritten."""
    if not out.exists():
        return []
    table = read_table(out, {"id": ["id"], "report": ["report"]}, keep_others=True)
    if len(table.columns) > 2:
        raise InputError(f"{out}: it has columns besides id and report. Choose another file for the output.")
    return table.to_numpy().tolist()


def load_writer(model: str, revision: str) -> Callable[[Image.Image], str]:
    """Download the model, run its code, and give a function from an 8-bit grey picture to a report."""
    import torch

    if not torch.cuda.is_available():
        raise InputError("CXR-LLaVA's code runs only on CUDA, with over 14 GB of memory. No CUDA device was found.")
    from transformers import AutoModel

    network = AutoModel.from_pretrained(model, revision=revision, trust_remote_code=True).to("cuda")
    return lambda picture: network.ask_question(question=PROMPT, image=picture, temperature=0)  # greedy


@app.command()
def main(
    images: Annotated[Path, typer.Argument(help="A folder of radiographs, or a table with the columns id and path.")],
    out: Annotated[Path, typer.Argument(help="The CSV of id,report. A run adds the ids that it lacks.")],
    trust_remote_code: Annotated[bool, typer.Option("--trust-remote-code", help="Run the model's Python.")] = False,
    model: Annotated[str, typer.Option(help="A name on huggingface.co, or a folder.")] = "ECOFRI/CXR-LLAVA-v2",
    revision: Annotated[str, typer.Option(help="Give the commit whose code you have read.")] = "main",
) -> None:
    """Write a report for each image with the ClinicXAI paper's prompt. The model's licence is non-commercial."""
    try:
        if not trust_remote_code:
            raise InputError(f"Loading {model} runs Python code that comes with it. Pass --trust-remote-code to agree.")
        rows = earlier_reports(out)
        done = {name for name, _ in rows}
        remaining = {name: file for name, file in find_images(images).items() if spreadsheet_text(name) not in done}
        if remaining:
            write = load_writer(model, revision)
            for name, file in track(remaining.items(), "Writing reports"):
                picture = Image.fromarray((read_image(file) * 255).round().astype("uint8"))
                rows.append([name, write(picture).strip()])
                write_table(out, pd.DataFrame(rows, columns=["id", "report"]))
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error
    typer.echo(f"{out} holds {len(rows)} reports, {len(remaining)} of them new.")


if __name__ == "__main__":
    app()
