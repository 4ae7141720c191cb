"""Chest CT volumes with a nodule in each lung, and LIDC-IDRI's layout to hold them: DICOM and pylidc's database."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from scipy import ndimage

from radcore.files import atomic_path, write_text
from raddata.crops.lidc_dicom import PHANTOM_MARK
from raddata.lidc_annotations import DATABASE, READERS, Contour, Outline
from raddata.phantoms.canvas import Canvas, Layer, edge

SIZE, SLICES, THICKNESS, SPACING = 224, 5, 2.5, 0.7
_AIR, _LUNG, _TISSUE, _BONE = -1000, -860, 30, 500
_VESSELS = 45
_SCHEMA = """
CREATE TABLE scans (id INTEGER PRIMARY KEY, patient_id, series_instance_uid, slice_thickness);
CREATE TABLE zvals (scan_id, val);
CREATE TABLE annotations (id INTEGER PRIMARY KEY, scan_id);
CREATE TABLE contours (id INTEGER PRIMARY KEY, annotation_id, inclusion, image_z_position, coords);
"""


@dataclass(frozen=True)
class CtPhantom:
    """Hounsfield units by slice, row and column, with simulated readers' outlines of each nodule."""

    volume: NDArray[np.int16]
    outlines: list[Outline]


def ct_phantoms(count: int, seed: int = 0) -> Iterator[CtPhantom]:
    """Each has two nodules on one slice each, among vessels whose cross-sections look much like them."""
    return (_phantom(np.random.default_rng([seed, number])) for number in range(count))


def write_lidc_layout(phantoms: Iterable[CtPhantom], folder: Path) -> None:
    """Write the series and the database. The file that marks them as phantoms comes last, so it marks them whole."""
    with atomic_path(folder / DATABASE) as scratch, closing(sqlite3.connect(scratch)) as database, database:
        database.executescript(_SCHEMA)
        for scan, phantom in enumerate(phantoms, 1):
            patient, series = f"LIDC-IDRI-{scan:04d}", generate_uid(entropy_srcs=[phantom.volume.tobytes().hex()])
            database.execute("INSERT INTO scans VALUES (?, ?, ?, ?)", (scan, patient, series, THICKNESS))
            for at, plane in enumerate(phantom.volume):
                database.execute("INSERT INTO zvals VALUES (?, ?)", (scan, at * THICKNESS))
                _write_slice(folder / patient / "CT" / f"{len(phantom.volume) - at}.dcm", plane, patient, series, at)
            for outline in phantom.outlines:
                annotation = database.execute("INSERT INTO annotations VALUES (NULL, ?)", (scan,)).lastrowid
                for contour in outline:
                    text = "\n".join(f"{column},{row}" for row, column in contour.points)
                    values = (annotation, not contour.is_hole, contour.slice * THICKNESS, text)
                    database.execute("INSERT INTO contours VALUES (NULL, ?, ?, ?, ?)", values)
    write_text(folder / PHANTOM_MARK, "Generated phantoms. They show nothing clinical.\n")


def _write_slice(file: Path, units: NDArray[np.int16], patient: str, series: str, at: int) -> None:
    dataset = pydicom.Dataset()
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.set_pixel_data(units + np.int16(1024), "MONOCHROME2", 16)
    dataset.SOPClassUID, dataset.Modality, dataset.PatientID = CTImageStorage, "CT", patient
    dataset.SeriesInstanceUID, dataset.InstanceNumber = series, at + 1
    dataset.ImagePositionPatient, dataset.ImageOrientationPatient = [0, 0, at * THICKNESS], [1, 0, 0, 0, 1, 0]
    dataset.PixelSpacing, dataset.RescaleSlope, dataset.RescaleIntercept = [SPACING, SPACING], 1, -1024
    file.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(file, enforce_file_format=True)


def _phantom(generator: np.random.Generator) -> CtPhantom:
    canvas, uniform = Canvas(SIZE), generator.uniform
    lungs = sum(canvas.ellipse(side * 0.48, 0, uniform(0.36, 0.4), uniform(0.72, 0.8)) for side in (-1, 1))
    wall = _AIR + canvas.ellipse(0, 0, 1.02, 0.94) * (_TISSUE - _AIR) + canvas.ellipse(0, 0.68, 0.1, 0.12) * _BONE
    density = np.stack([_vessels(generator) for _ in range(SLICES)])
    outlines: list[Outline] = []
    for side in (-1, 1):
        at, x, y = int(generator.integers(1, SLICES - 1)), side * uniform(0.3, 0.55), uniform(-0.35, 0.35)
        axes = uniform(0.03, 0.09) * uniform(0.85, 1.15, 2)
        nodule = edge(1 - canvas.radius(x, y, *axes), 0.08)
        density[at] = np.maximum(density[at], uniform(0.5, 1) * nodule)
        outlines += [[_outline(generator, at, (y, x), axes[::-1])] for _ in range(generator.integers(2, READERS + 1))]
    volume = wall + lungs * (_LUNG + density * (_TISSUE - _LUNG) - wall) + generator.normal(0, 30, density.shape)
    return CtPhantom(volume.astype(np.int16), outlines)


def _vessels(generator: np.random.Generator) -> Layer:
    """Streaks and dots: vessels along the slice and across it."""
    density = np.zeros((SIZE, SIZE), np.float32)
    for width in (1.0, 1.6, 2.4):
        paths = np.zeros_like(density)
        starts = generator.uniform(0, SIZE, (_VESSELS, 2))
        runs = generator.normal(0, 10, (_VESSELS, 2)) * (generator.random((_VESSELS, 1)) < 0.6)
        rows, columns = (starts + np.linspace(0, 1, 40)[:, None, None] * runs).astype(int).clip(0, SIZE - 1).T
        paths[rows, columns] = 1
        density = np.maximum(density, np.tanh(ndimage.gaussian_filter(paths, width) * 4 * width**2))
    return 0.85 * density


def _outline(generator: np.random.Generator, at: int, centre: tuple[float, float], axes: Layer) -> Contour:
    """A reader's line about an ellipse, a little off in place and size."""
    turn = np.linspace(0, 2 * np.pi, 90)
    radii = axes * SIZE / 2 * generator.uniform(0.9, 1.1) + 0.7
    middle = np.add(centre, 1) * SIZE / 2 - 0.5 + generator.normal(0, 0.3, 2)
    return Contour(at, np.rint(middle + radii * np.column_stack([np.sin(turn), np.cos(turn)])).astype(np.int64), False)
