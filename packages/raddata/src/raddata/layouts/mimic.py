"""MIMIC-CXR (DICOM, reports) and MIMIC-CXR-JPG (JPEG, labels), alone or under one folder, with MIMIC-IV if any."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from radcore import InputError
from radcore.tables import read_table
from raddata import cells
from raddata.dataset import Dataset
from raddata.demographics import mimic_demographics
from raddata.folder import Folder

NAME = "MIMIC-CXR"
FINDINGS = (
    "Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Enlarged Cardiomediastinum", "Fracture", "Lung Lesion",
    "Lung Opacity", "No Finding", "Pleural Effusion", "Pleural Other", "Pneumonia", "Pneumothorax", "Support Devices",
)  # fmt: skip
PHANTOM_TABLE = "radxai-phantoms"
"""Marks a generated tree, and gives its demographics and masks."""

_IMAGE_SUFFIXES = (".jpg", ".dcm", ".dcm.gz", ".png", ".jpeg", ".JPG", ".DCM", ".PNG")
_REPORT_NAME = re.compile(r"(?:^|/)s(\d+)\.txt$", re.IGNORECASE)
_IDS = {"id": ["dicom_id"], "patient": ["subject_id"], "study": ["study_id"]}


def read(folder: Folder) -> Dataset | None:
    source = folder.table("mimic-cxr-*-metadata", "cxr-record-list")
    if source is None:
        return None
    cases = read_table(source, _IDS, {"view": ["ViewPosition"], "date": ["StudyDate"]})
    cells.unique(cases["id"], source)
    for column in ("patient", "study"):
        cases[column] = cells.whole(cells.filled(cases[column], source))
    cases = cases.reset_index(drop=True)
    cases["path"] = _image_paths(cases, folder)
    cases["view"] = cells.views(cases["view"] if "view" in cases else cases["path"].map(_header_view))
    if reports := dict(_reports(folder)):
        cases["report"] = cases["study"].map(reports)
    if splits := folder.table("mimic-cxr-*-split"):
        listed = read_table(splits, {"id": ["dicom_id"], "split": ["split"]})
        cases["split"] = cases["id"].map(listed["split"].set_axis(cells.unique(listed["id"], splits)))
    dates = cases.pop("date") if "date" in cases else None
    cases = cases.join(mimic_demographics(folder, cases["patient"], dates))
    dataset = Dataset(NAME, folder.root, cases, _findings(cases["study"], folder))
    phantoms = folder.table(PHANTOM_TABLE)
    return _as_phantoms(dataset, phantoms) if phantoms else dataset


def _image_paths(cases: pd.DataFrame, folder: Folder) -> pd.Series:
    """Each image's file, in the tree and format that a few patients of a whole or partial download show."""
    patients = "p" + cases["patient"].str[:2] + "/p" + cases["patient"]
    stems = patients + "/s" + cases["study"] + "/" + cases["id"]
    probes = {
        tree: stems[patients.isin([f"{at.parent.name}/{at.name}" for at in tree.glob("p*/p*")])].head(50)
        for tree in folder.shard_parents
    }
    for suffix in _IMAGE_SUFFIXES:
        for tree, present in probes.items():
            if any((tree / (stem + suffix)).exists() for stem in present):
                return f"{tree}/" + stems + suffix
    raise InputError(f"{folder.root}: MIMIC-CXR's tables are here, but no image such as files/{stems.iloc[0]}.jpg.")


def _header_view(path: str) -> str:
    from raddata.dicom import open_dicom  # pydicom is slow to import

    try:
        return str(open_dicom(Path(path), pixels=False).get("ViewPosition") or "")
    except (OSError, EOFError, ValueError, zlib.error):
        return "PA"  # may belong to the cohort, so it stays until decoding reports it


def _reports(folder: Folder) -> Iterator[tuple[str, str]]:
    """Study ids and report texts, from the archive or else from the unpacked files."""
    archives = folder.find("mimic-cxr-reports.zip")
    source = archives[0] if archives else folder.root
    try:
        if archives:
            with zipfile.ZipFile(source) as archive:
                for member in archive.infolist():
                    if study := _REPORT_NAME.search(member.filename):
                        yield study[1], archive.read(member).decode("utf-8-sig")
        else:
            for source in (file for tree in folder.shard_parents for file in tree.glob("p*/p*/s*.[tT][xX][tT]")):
                yield source.stem[1:], source.read_text(encoding="utf-8-sig")
    except (zipfile.BadZipFile, zlib.error, UnicodeDecodeError) as error:
        raise InputError(f"{source}: unreadable reports ({error}).") from error


def _findings(studies: pd.Series, folder: Folder) -> pd.DataFrame:
    source = folder.table("mimic-cxr-*-chexpert", "mimic-cxr-*-negbio")
    if source is None:
        raise InputError(
            f"{folder.root}: MIMIC-CXR has no labels of its own. "
            "Put mimic-cxr-2.0.0-chexpert.csv.gz, from MIMIC-CXR-JPG, in this folder."
        )
    required = {name: [name] for name in ("study_id", "Lung Lesion", "No Finding")}
    table = read_table(source, required, {name: [name] for name in FINDINGS})
    findings = pd.DataFrame({name: cells.flags(table[name], source) for name in FINDINGS if name in table})
    by_study = findings.set_axis(cells.unique(cells.whole(table["study_id"]), source))
    return by_study.reindex(studies).reset_index(drop=True)


def _as_phantoms(dataset: Dataset, source: Path) -> Dataset:
    table = read_table(source, {name: [name] for name in ("dicom_id", "sex", "age", "mask")})
    table = table.set_index("dicom_id").reindex(dataset.cases["id"]).reset_index(drop=True)
    masks = (f"{source.parent}/" + table["mask"]).where(table["mask"] != "")
    cases = dataset.cases.assign(sex=cells.sexes(table["sex"]), age=cells.ages(table["age"]), mask=masks)
    return replace(dataset, name="Chest phantoms", cases=cases, synthetic=True)
