"""Write a study's folder from arrays and texts."""

import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from radcore import InputError
from radcore.files import write_text
from radcore.tables import write_table
from readerstudy.assignment import assign
from readerstudy.design import DESIGN_FILE
from readerstudy.folder import CASES_FILE, EXPLANATIONS, IMAGES, MASKS, UNCERTAINTY, read_study
from readerstudy.templates import Template, fill

Pixels = NDArray[np.uint8]
"""H x W for grey, or H x W x 3 or 4 for colour."""


@dataclass(frozen=True)
class Shown:
    """One method's explanation of one case. `prediction` is for a method that explains a model of its own."""

    overlay: Pixels | None = None
    uncertainty: Pixels | None = None
    text: str = ""
    prediction: str = ""


@dataclass(frozen=True)
class Case:
    name: str
    truth: str
    image: Pixels
    explanations: Mapping[str, Shown] = field(default_factory=dict)
    prediction: str = ""
    patient: str = ""
    phase: str = ""
    mask: NDArray[np.bool_] | None = None


def write_study(folder: Path, template: Template, cases: Iterable[Case], /, **changes: object) -> None:
    """Write a new study whole or not at all. `changes` go to `templates.fill`."""
    require_new(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        draft = Path(scratch) / "study"
        write_text(draft / DESIGN_FILE, fill(template, **changes))
        write_table(draft / CASES_FILE, pd.DataFrame([_write_case(draft, case) for case in cases]))
        assign(read_study(draft))
        folder.mkdir(exist_ok=True)
        for part in draft.iterdir():
            part.rename(folder / part.name)


def write_blank(folder: Path, template: Template) -> None:
    """A design, and the places for the user's own cases."""
    require_new(folder)
    write_text(folder / DESIGN_FILE, fill(template))
    write_text(folder / CASES_FILE, "case,truth,prediction,patient\n")
    for name in (IMAGES, MASKS, EXPLANATIONS, UNCERTAINTY):
        (folder / name).mkdir()


def require_new(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and would be overwritten. Name a new folder.")


def _write_case(folder: Path, case: Case) -> dict[str, str]:
    if unfit := [name for name in (case.name, *case.explanations) if Path(name).name != name or name[:1] in "."]:
        raise InputError(f"{unfit[0]!r} cannot be a file's name.")
    mask = None if case.mask is None else case.mask.astype(np.uint8) * np.uint8(255)
    pictures: dict[Path, Pixels | None] = {folder / IMAGES: case.image, folder / MASKS: mask}
    row = {"case": case.name, "truth": case.truth, "patient": case.patient, "phase": case.phase}
    row["prediction"] = case.prediction
    for method, shown in case.explanations.items():
        pictures |= {folder / EXPLANATIONS / method: shown.overlay, folder / UNCERTAINTY / method: shown.uncertainty}
        if shown.text:
            write_text(folder / EXPLANATIONS / method / f"{case.name}.txt", shown.text)
        if shown.prediction:
            row[f"prediction {method}"] = shown.prediction
    for place, pixels in pictures.items():
        if pixels is not None:
            place.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(place / f"{case.name}.png", compress_level=3)
    return row
