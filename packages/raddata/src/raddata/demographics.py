"""Sex, age and race from the tables that come apart from the images: CheXpert's workbook and MIMIC-IV."""

from pathlib import Path

import pandas as pd

from radcore.rows import open_table
from radcore.tables import read_table
from raddata import cells
from raddata.folder import Folder

# The first match wins, so a Hispanic patient of any race is Hispanic.
_RACES = {
    "Hispanic": r"\b(?:hispanic|latin[oax])\b",
    "Native American": r"\b(?:american indian|native american|alaska native)\b",
    "Asian": r"\basian\b",
    "Black": r"\b(?:black|african)\b",
    "White": r"\b(?:white|caucasian)\b",
}
_NOT_HISPANIC = r"\bno[nt]\W*(?:hispanic|latin[oax])(?:\W+(?:or\W+)?latin[oax])?"
_UNSTATED = r"unknown|refused|declined|unable|not specified"
_ANCHORS = {name: [name] for name in ("subject_id", "gender", "anchor_age", "anchor_year")}
_VISITS = {"subject_id": ["subject_id"], "race": ["race", "ethnicity"]}


def stated_races(column: pd.Series) -> pd.Series:
    """The column as it is written, but missing where it is blank, unknown or refused."""
    return column.mask(column.str.casefold().isin(cells.BLANKS) | column.str.contains(_UNSTATED, case=False))


def races(race: pd.Series, ethnicity: pd.Series | None = None) -> pd.Series:
    """White, Asian, Black, Hispanic, Native American, Other, or missing."""
    words = race if ethnicity is None else race + ", " + ethnicity
    words = words.str.casefold().str.replace(_NOT_HISPANIC, "", regex=True)
    groups = pd.Series("Other", index=race.index).where(stated_races(race).notna())
    for name, pattern in reversed(_RACES.items()):
        groups = groups.mask(words.str.contains(pattern), name)
    return groups


def chexpert_races(source: Path) -> pd.Series:
    """Each patient's race, by the patient's number."""
    table = read_table(source, {"patient": ["PATIENT"], "race": ["PRIMARY_RACE", "race"]}, {"ethnicity": ["ETHNICITY"]})
    patients = cells.whole(cells.filled(table["patient"], source)).str.casefold().str.removeprefix("patient")
    return _commonest(patients.str.lstrip("0"), races(table["race"], table.get("ethnicity")))


def mimic_demographics(folder: Folder, patients: pd.Series, dates: pd.Series | None) -> pd.DataFrame:
    """Those of `sex`, `age` and `race` that MIMIC-IV's tables in the folder give. `dates` are the studies' YYYYMMDD."""
    found = pd.DataFrame(index=patients.index)
    source = folder.table("patients")
    if source is None or not has_columns(source, "anchor_age"):  # MIMIC-III's ids belong to other people
        return found
    table = read_table(source, _ANCHORS)
    people = table.set_axis(cells.unique(cells.whole(table["subject_id"]), source))
    people = people.reindex(patients).set_axis(patients.index)
    found["sex"] = cells.sexes(people["gender"])
    if dates is not None:
        year, anchor_year, anchor_age = (
            pd.to_numeric(cells.whole(column), errors="coerce")
            for column in (
                dates.str.replace(r"\D", "", regex=True).str[:4],
                people["anchor_year"],
                people["anchor_age"],
            )
        )
        found["age"] = cells.ages((anchor_age + year - anchor_year).astype(str))
    if tables := [read_table(path, _VISITS) for name in ("admissions", "edstays") if (path := folder.table(name))]:
        visits = pd.concat(tables, ignore_index=True)
        found["race"] = patients.map(_commonest(cells.whole(visits["subject_id"]), races(visits["race"])))
    return found


def has_columns(source: Path, *titles: str) -> bool:
    """Whether a table's header has all these titles."""
    with open_table(source, titles) as table:
        return all(table.find(title) is not None for title in titles)


def _commonest(patients: pd.Series, values: pd.Series) -> pd.Series:
    """Each patient's most frequent value. A tie gives none."""
    counts = pd.DataFrame({"patient": patients, "value": values}).value_counts().reset_index(name="times")
    best = counts[counts["times"] == counts.groupby("patient")["times"].transform("max")]
    return best.drop_duplicates("patient", keep=False).set_index("patient")["value"]
