"""Write phantoms as a MIMIC-CXR-JPG download with its reports."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from PIL import Image

from radcore.files import atomic_path
from radcore.tables import write_table
from raddata.layouts.mimic import FINDINGS, PHANTOM_TABLE
from raddata.phantoms.cohort import Phantom

_SPLITS = ("train",) * 7 + ("validate", "test", "test")


def write_mimic_layout(phantoms: Iterable[Phantom], folder: Path) -> None:
    """Write images, masks, reports and tables. The metadata table comes last, so a tree that is recognised is whole."""
    rows = []
    (folder / "masks").mkdir(parents=True, exist_ok=True)
    with atomic_path(folder / "mimic-cxr-reports.zip") as scratch, zipfile.ZipFile(scratch, "w") as reports:
        for number, phantom in enumerate(phantoms):
            subject, study, image = 10_000_000 + phantom.patient, 50_000_000 + number, f"phantom-{number:06d}"
            stem = f"files/p{str(subject)[:2]}/p{subject}/s{study}"
            (folder / stem).mkdir(parents=True, exist_ok=True)
            Image.fromarray(phantom.image).save(folder / stem / f"{image}.jpg", quality=95)
            reports.writestr(f"{stem}.txt", phantom.report)
            mask = f"masks/{image}.png" if phantom.lesions else ""
            if mask:
                Image.fromarray(phantom.mask).save(folder / mask)
            rows.append(
                {"dicom_id": image, "subject_id": subject, "study_id": study, "ViewPosition": phantom.view}
                | {"split": _SPLITS[phantom.patient % 10], "sex": phantom.sex, "age": phantom.age, "mask": mask}
                | {name: 1.0 if name == phantom.finding else None for name in FINDINGS}
            )
    table = pd.DataFrame(rows)
    for name, columns in {
        f"{PHANTOM_TABLE}.csv": ["dicom_id", "sex", "age", "mask"],
        "mimic-cxr-2.0.0-chexpert.csv.gz": ["subject_id", "study_id", *FINDINGS],
        "mimic-cxr-2.0.0-split.csv.gz": ["dicom_id", "study_id", "subject_id", "split"],
        "mimic-cxr-2.0.0-metadata.csv.gz": ["dicom_id", "subject_id", "study_id", "ViewPosition"],
    }.items():
        write_table(folder / name, table[columns])
