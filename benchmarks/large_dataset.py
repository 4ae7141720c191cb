"""Time and peak memory of the steps before training: on tables of MIMIC-CXR's size, and as the image cache grows.

uv run benchmarks/large_dataset.py
"""

import resource
import tempfile
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from raddata import Preprocessing, cache_images, lesion_cohort, one_sided_selection, patient_folds, read_dataset
from raddata.phantoms import chest_phantoms

IMAGES, STUDIES, PATIENTS = 377_110, 227_835, 65_379


@contextmanager
def measured(step):
    start = time.perf_counter()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {step} | {time.perf_counter() - start:.1f} s | {peak:,.0f} MB |", flush=True)


def growing_cache(folder, phantom):
    Image.fromarray(phantom.image).save(folder / "0.jpg")
    for number in range(1, 10_000):
        (folder / f"{number}.jpg").symlink_to(folder / "0.jpg")
    for count in (1_000, 10_000):
        with measured(f"Cache {count:,} images at 512 px, and read them all"):
            images = cache_images([folder / f"{n}.jpg" for n in range(count)], Preprocessing(512), folder / str(count))
            for batch in np.array_split(np.arange(count), count // 16):
                images[batch]


def write_tables(folder, phantom):
    generator = np.random.default_rng(0)
    subjects = 10_000_000 + generator.integers(PATIENTS, size=STUDIES)
    studies = np.arange(IMAGES) % STUDIES
    views = generator.choice(["PA", "AP", "LATERAL"], IMAGES, p=[0.26, 0.4, 0.34])
    metadata = {"dicom_id": range(IMAGES), "subject_id": subjects[studies], "study_id": studies, "ViewPosition": views}
    pd.DataFrame(metadata).to_csv(folder / "mimic-cxr-2.0.0-metadata.csv.gz", index=False)
    draw = generator.random(STUDIES)
    labels = {"study_id": range(STUDIES), "Lung Lesion": 1.0 * (draw < 0.025), "No Finding": 1.0 * (draw > 0.58)}
    pd.DataFrame(labels).to_csv(folder / "mimic-cxr-2.0.0-chexpert.csv.gz", index=False)
    with zipfile.ZipFile(folder / "mimic-cxr-reports.zip", "w") as archive:
        for study, subject in enumerate(subjects):
            archive.writestr(f"files/p10/p{subject}/s{study}.txt", phantom.report)
    (folder / f"files/p10/p{subjects[0]}/s0").mkdir(parents=True)
    (folder / f"files/p10/p{subjects[0]}/s0/0.jpg").touch()


def main():
    phantom = next(chest_phantoms(1, 512))
    print("| Step | Time | Peak memory so far |")
    with tempfile.TemporaryDirectory() as scratch:
        growing_cache(Path(scratch), phantom)
    with tempfile.TemporaryDirectory() as scratch:
        write_tables(Path(scratch), phantom)
        with measured(f"Read {IMAGES:,} rows and {STUDIES:,} zipped reports, and select the cohort"):
            cohort = lesion_cohort(read_dataset(scratch))
    with measured(f"10 folds of {len(cohort.dataset):,} images"):
        train = patient_folds(cohort.labels, cohort.dataset.cases["patient"].to_numpy(str), 10)[0].train
    with measured(f"One-Sided Selection of {len(train):,} random thumbnails"):
        one_sided_selection(np.random.default_rng(0).random((len(train), 256), np.float32), cohort.labels[train])


if __name__ == "__main__":
    main()
