"""What `radxai predict` writes: the table, and on request a page and DICOM objects for each case."""

import csv
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from radcore import InputError
from radcore.files import atomic_path, spreadsheet_text, write_text
from raddata.folder import image_files
from radxai.predicting.predictor import Prediction, Predictor


def write_predictions(
    model_folder: Path, inputs: Sequence[Path], output: Path, pages: Path | None, dicom: Path | None, device: str | None
) -> Counter[str]:
    """Write every output, and count the images that were `labelled`, `refused` and `not DICOM`."""
    files = image_files(inputs)
    _check_destinations(inputs, output, dicom)
    predictor, counts, console = Predictor(model_folder, device), Counter[str](), Console(stderr=True)
    extras = _Extras(predictor, pages, dicom, counts) if pages or dicom else None
    with atomic_path(output) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as table:
        writer = csv.DictWriter(table, predictor.columns)
        writer.writeheader()
        predictions = track(
            predictor(files), "Predicting", len(files), console=console, transient=True, disable=not console.is_terminal
        )
        for prediction in predictions:
            writer.writerow(
                {
                    name: spreadsheet_text(cell) if isinstance(cell, str) else cell
                    for name, cell in prediction.row.items()
                }
            )
            counts["refused" if prediction.refusal else "labelled"] += 1
            if extras and not prediction.refusal:
                extras.write(prediction)
    return counts


def _check_destinations(inputs: Sequence[Path], output: Path, dicom: Path | None) -> None:
    if output.suffix.casefold() != ".csv":
        raise InputError(f"{output}: the output's name must end in .csv.")
    if output.exists() and output.stat().st_size and not _is_only_predictions(output):
        raise InputError(
            f"{output} is not a table of predictions as radxai wrote it, and would be overwritten. "
            "Choose another --output."
        )
    if dicom and (within := [path for path in inputs if dicom.resolve().is_relative_to(path.expanduser().resolve())]):
        raise InputError(
            f"{dicom} is inside {within[0]}, so the results would mix with the images. Choose another --dicom."
        )


def _is_only_predictions(table: Path) -> bool:
    """False too if the user has added a column, wherever it stands."""
    with table.open(encoding="utf-8", errors="replace") as earlier:
        header = next(csv.reader([earlier.readline(100_000).replace("\0", "")]), [])
    scores = header[2:-1]
    return (
        [*header[:2], *header[-1:]] == ["path", "label", "refusal"]
        and bool(scores)
        and all(name.startswith(("p_", "c_")) for name in scores)
    )


class _Extras:
    """Pages and DICOM objects. Their libraries are slow to import, so a plain table does without them."""

    def __init__(self, predictor: Predictor, pages: Path | None, dicom: Path | None, counts: Counter[str]) -> None:
        from radxai.predicting.explaining import CaseExplainer

        self.explain, self.pages, self.dicom, self.counts = CaseExplainer(predictor), pages, dicom, counts

    def write(self, prediction: Prediction) -> None:
        from matplotlib.backends.backend_agg import FigureCanvasAgg

        from raddata.pacs import NotDicom, write_for_pacs
        from radxai.page.publish import case_page

        cases = self.explain(prediction)
        if self.pages:
            # Files in different folders may share a name.
            mark = hashlib.sha256(bytes(prediction.path.resolve())).hexdigest()[:8]
            page = case_page(Path(prediction.shown_path).name, cases)
            write_text(self.pages / f"{prediction.path.stem[:60]}-{mark}.html", page)
        if self.dicom:
            canvas = FigureCanvasAgg(cases[0].figure)
            canvas.draw()
            scores = {
                f"{'Class' if name[0] == 'p' else 'Concept'} score: {name[2:]}": score
                for name, score in prediction.scores.items()
            }
            labels = prediction.label.split("|") if self.explain.predictor.readout.multilabel else [prediction.label]
            try:
                write_for_pacs(prediction.path, np.asarray(canvas.buffer_rgba())[..., :3], labels, scores, self.dicom)
            except NotDicom:
                self.counts["not DICOM"] += 1
