"""What every study does between a table of cases and training."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from radcore import InputError
from radcore.tables import write_table
from raddata import CachedImages, Dataset, Preprocessing, UnreadableImages, cache_images
from radxai.run import Run


def decode_all(dataset: Dataset, preprocessing: Preprocessing, run: Run, role: str) -> tuple[Dataset, CachedImages]:
    """Decode every image. An unreadable one stops the run, unless the user asked to skip such images."""
    try:
        return dataset, cache_images(dataset.cases["path"], preprocessing, run.cache)
    except UnreadableImages as error:
        if not run.options.skip_unreadable:
            raise InputError(f"{error} Pass --skip-unreadable to go on without such images.") from error
        causes = error.causes
    for cause in causes.values():
        run.say(f"Skipped {cause}")
    skipped = pd.DataFrame({"id": dataset.cases["id"].iloc[list(causes)], "cause": list(causes.values())})
    write_table(run.folder / "private" / f"skipped_{role}.csv", skipped)
    dataset = dataset.keep(~np.isin(np.arange(len(dataset)), list(causes)), "missing or unreadable image")
    if not len(dataset):
        raise InputError(f"{dataset.source}: none of the images is readable.")
    return dataset, cache_images(dataset.cases["path"], preprocessing, run.cache)


def describe(dataset: Dataset) -> list[str]:
    """What was found and what was left out, in sentences that name no patient."""
    cases = dataset.cases
    patients = f" of {cases['patient'].nunique():,} patients" if "patient" in cases else ""
    counts = (
        "; ".join(f"{name} {count:,}" for name, count in cases["label"].value_counts().items())
        if "label" in cases
        else ""
    )
    lines = [f"{dataset.name}: {len(cases):,} images{patients}{f' ({counts})' if counts else ''}."]
    if dataset.left_out:
        lines.append(f"Images left out: {'; '.join(f'{reason} ({count:,})' for reason, count in dataset.left_out)}.")
    return [*lines, *dataset.notes]


def patients(cases: pd.DataFrame) -> NDArray[np.str_]:
    """Each case's patient. Without one, the image stands for a patient."""
    images = "image " + cases.index.astype(str).to_series(index=cases.index)
    return (cases["patient"].fillna(images) if "patient" in cases else images).to_numpy(str)


def fingerprint(arrays: Iterable[ArrayLike]) -> str:
    """A hash of numbers that describe the data. It does not depend on where the files lie."""
    digest = hashlib.sha256()
    for array in map(np.ascontiguousarray, arrays):
        digest.update(repr(array.shape).encode() + array.tobytes())
    return digest.hexdigest()
