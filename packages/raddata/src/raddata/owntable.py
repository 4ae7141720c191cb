"""A user's own table: image, patient and label, with report text or concept columns."""

from functools import cache
from pathlib import Path

import pandas as pd

from radcore import InputError
from radcore.rows import open_table
from radcore.tables import read_table
from raddata import cells
from raddata.dataset import Dataset
from raddata.demographics import stated_races
from raddata.folder import TABLE_SUFFIXES, Folder

NAME = "Own table"
IMAGE = ["image", "image path", "path", "file", "file name", "file path", "image file", "image name", "image id"]
PATIENT = ["patient", "patient id", "subject", "subject id", "mrn"]
LABEL = ["label", "class", "diagnosis", "target"]
OPTIONAL = {
    "patient": PATIENT,
    "report": ["report", "report text", "text"],
    "findings": ["findings"],
    "impression": ["impression"],
    "view": ["view", "view position", "projection"],
    "sex": ["sex", "gender"],
    "age": ["age"],
    "race": ["race", "ethnicity"],
    "mask": ["mask", "mask path"],
    "fold": ["fold"],
}
_FLAG_SHARE = 0.9
"""A column with at least this share of flags among its filled cells is a concept, and its other cells are typos."""
_MOST_TABLES = 20


def find_own_table(folder: Folder) -> Path | None:
    """The folder's only table or, among several, the only one with image and label columns."""
    tables = [path for path in folder.find(*(f"*{end}" for end in TABLE_SUFFIXES)) if path.parent == folder.root]
    if len(tables) > 1:
        tables = [path for path in tables[:_MOST_TABLES] if _lists_cases(path)]
    if len(tables) > 1:
        names = ", ".join(path.name for path in tables)
        raise InputError(f"{folder.root}: more than one table lists images ({names}). Name the file that you mean.")
    return tables[0] if tables else None


def read_own_table(source: Path, split_column: str | None = None) -> Dataset:
    """Read the table. Image paths are relative to it; other columns of 1, 0, -1 or blanks are concepts."""
    required, optional = {"image": IMAGE, "label": LABEL}, dict(OPTIONAL)
    (required if split_column else optional)["split"] = [split_column or "split"]
    table = read_table(source, required, optional, keep_others=True)
    if "patient" not in table and "split" not in table:
        raise InputError(f"{source}: no column named 'patient'. Without one, or a 'split' column, no split is safe.")
    names = cells.filled(table["image"], source).str.replace("\\", "/")
    paths = cells.unique(_locate(names, source), source)
    cases = pd.DataFrame({"id": names, "path": paths, "label": cells.spelt_alike(table["label"])})
    for name, column in _optional_columns(table, source).items():
        cases[name] = column
    others = [name for name in table if name not in required | optional]
    concepts = [name for name in others if _holds_flags(table[name])]
    findings = pd.DataFrame({name: cells.flags(table[name], source) for name in concepts}, index=table.index)
    unused = ", ".join(str(name) for name in others if name not in concepts)
    notes = (f"Columns not used: {unused}.",) if unused else ()
    return Dataset(NAME, source, cases.reset_index(drop=True), findings.reset_index(drop=True), notes=notes)


def has_case_columns(path: Path) -> bool:
    """Whether a table has image and label columns."""
    with open_table(path, IMAGE + LABEL) as table:
        return table.find(*IMAGE) is not None and table.find(*LABEL) is not None


def _lists_cases(path: Path) -> bool:
    try:
        return has_case_columns(path)
    except InputError:
        return False


def _optional_columns(table: pd.DataFrame, source: Path) -> dict[str, pd.Series]:
    readers = {
        "patient": lambda column: cells.spelt_alike(cells.filled(column, source)),
        "report": lambda column: column.where(column != ""),
        "split": lambda column: column,
        "view": cells.views,
        "sex": cells.sexes,
        "age": cells.ages,
        "race": lambda column: stated_races(cells.spelt_alike(column)),
        "mask": lambda column: _locate(column[column != ""].str.replace("\\", "/"), source),
    }
    columns = {name: read(table[name]) for name, read in readers.items() if name in table}
    sections = [name for name in ("findings", "impression") if name in table]
    if sections and "report" not in table:
        text = table[sections].apply(lambda row: "\n\n".join(f"{s.upper()}: {row[s]}" for s in sections), axis=1)
        columns["report"] = text.where((table[sections] != "").any(axis=1))
    return columns


def _holds_flags(column: pd.Series) -> bool:
    written = column[column != ""]
    return len(written) > 0 and cells.is_flag(written).mean() >= _FLAG_SHARE


def _locate(names: pd.Series, source: Path) -> pd.Series:
    """Each file as written or else, for a moved folder or another system's path, the one file that ends alike."""
    base = source.parent.absolute()

    @cache
    def by_name() -> dict[str, list[Path]]:
        files: dict[str, list[Path]] = {}
        for path in Folder(base).find("*"):
            for name in {path.name.casefold(), path.stem.casefold()}:
                files.setdefault(name, []).append(path)
        return files

    def locate(name: str) -> str:
        written = base / name
        if written.exists():
            return str(written)
        alike = [path for path in by_name().get(written.name.casefold(), []) if _same_folders(name, path, base)]
        return str(alike[0] if len(alike) == 1 else written)

    return names.map(locate)


def _same_folders(name: str, path: Path, base: Path) -> bool:
    """Whether one chain of folders ends with the other, so that `a/1.png` is never taken for `b/1.png`."""
    written, found = name.casefold().split("/")[:-1], path.relative_to(base).parts[:-1]
    return all(ours == theirs.casefold() for ours, theirs in zip(reversed(written), reversed(found), strict=False))
