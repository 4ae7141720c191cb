"""NIH ChestX-ray14: `Data_Entry_2017*.csv`, and images in any subfolders."""

from pathlib import Path

import pandas as pd

from radcore import InputError
from radcore.rows import column_key
from radcore.tables import read_table, to_numbers
from raddata import cells
from raddata.dataset import Dataset
from raddata.folder import Folder

NAME = "NIH ChestX-ray14"
FINDINGS = (
    "Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Effusion", "Emphysema", "Fibrosis", "Hernia",
    "Infiltration", "Mass", "Nodule", "Pleural Thickening", "Pneumonia", "Pneumothorax", "No Finding",
)  # fmt: skip
BOX_FRAME = 1024
"""Boxes are in the pixels of the published 1024 px images, whatever size the files have now."""

_BY_KEY = {column_key(name): name for name in FINDINGS} | {"infiltrate": "Infiltration"}
_REQUIRED = {"id": ["Image Index"], "labels": ["Finding Labels"], "patient": ["Patient ID"], "view": ["View Position"]}
_OPTIONAL = {"age": ["Patient Age"], "sex": ["Patient Gender", "Patient Sex"]}
# The commas of the title `Bbox [x,y,w,h]` are not quoted, so it is four titles.
_BOX_COLUMNS = {"id": ["Image Index"], "finding": ["Finding Label"], "x": ["Bbox [x", "x"], **{c: [c] for c in "ywh"}}


def read(folder: Folder) -> Dataset | None:
    source = folder.table("data_entry_2017_v2020", "data_entry_2017*")
    if source is None:
        return None
    table = read_table(source, _REQUIRED, _OPTIONAL)
    cases = pd.DataFrame(
        {
            "id": cells.unique(table["id"], source),
            "patient": cells.spelt_alike(cells.filled(table["patient"], source)),
            "path": [folder.image(name) or f"{source.parent}/images/{name}" for name in table["id"]],
            "view": cells.views(table["view"]),
        }
    )
    if "sex" in table:
        cases["sex"] = cells.sexes(table["sex"])
    if "age" in table:
        cases["age"] = cells.ages(table["age"])
    for split, name in {"train": "train_val_list.txt", "test": "test_list.txt"}.items():
        for listing in folder.find(name)[:1]:
            cases.loc[cases["id"].isin(listing.read_text(encoding="utf-8-sig").split()), "split"] = split
    named = _finding_names(cells.filled(table["labels"], source).str.split("|").explode(), source)
    findings = pd.DataFrame({name: table.index.isin(named.index[named == name]) for name in FINDINGS}, dtype=float)
    cases = cases.reset_index(drop=True)
    if box_table := folder.table("bbox_list_2017*"):
        return Dataset(NAME, folder.root, cases, findings, _boxes(box_table))
    return Dataset(NAME, folder.root, cases, findings)


def _finding_names(column: pd.Series, source: Path) -> pd.Series:
    names = column.map({spelling: _BY_KEY.get(column_key(spelling)) for spelling in column.unique()})
    if len(unknown := column[names.isna()]):
        raise InputError(f"{source}, line {unknown.index[0]}: {unknown.iloc[0]!r} is not a ChestX-ray14 finding.")
    return names


def _boxes(source: Path) -> pd.DataFrame:
    table = read_table(source, _BOX_COLUMNS)
    x, y, width, height = (to_numbers(cells.filled(table[name], source), source) / BOX_FRAME for name in "xywh")
    edges = {"left": x, "top": y, "right": x + width, "bottom": y + height}
    finding = _finding_names(table["finding"], source)
    return pd.DataFrame({"id": table["id"], "finding": finding, **edges}).reset_index(drop=True)
