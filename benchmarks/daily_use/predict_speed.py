"""`radxai predict` against a plain pydicom and torch loop, as whole commands, on full-size DICOM files.

uv run benchmarks/daily_use/predict_speed.py MODEL_DIR ../shared/data/nih [COUNT ...]

The files are NIH radiographs enlarged to 2544 x 3056 and stored with 12 bits and a window, as MIMIC-CXR's are.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
from PIL import Image

from raddata import read_dataset, read_image

DISTINCT = 40
PLAIN_LOOP = """
import sys
from pathlib import Path

import numpy as np
import pydicom
import torch
from pydicom.pixels import apply_modality_lut, apply_voi_lut
from torchvision.transforms.functional import resize

from radxai.models import load_model

trained = load_model(sys.argv[1])
with open(sys.argv[3], "w") as table:
    print("path,label", file=table)
    for file in sorted(Path(sys.argv[2]).iterdir()):
        dicom = pydicom.dcmread(file)
        grey = apply_voi_lut(apply_modality_lut(dicom.pixel_array, dicom), dicom) / (2**dicom.BitsStored - 1)
        content = grey > 0.04 * grey.max()
        rows, columns = (np.flatnonzero(content.mean(axis) >= 0.05) for axis in (1, 0))
        image = torch.from_numpy(grey[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]).float()[None, None]
        label = trained.model.decide((resize(image, [trained.preprocessing.size] * 2) * 255).round() / 255)
        print(f"{file},{trained.model.classes[int(label)]}", file=table)
"""


def write_dicoms(nih: Path, folder: Path, count: int) -> None:
    folder.mkdir()
    paths = read_dataset(nih).cases.query("view == 'PA'")["path"]
    for number in range(count):
        file = folder / f"{number:05d}.dcm"
        if number >= DISTINCT:
            file.hardlink_to(folder / f"{number % DISTINCT:05d}.dcm")
            continue
        grey = np.asarray(Image.fromarray(read_image(paths.iloc[number])).resize((2544, 3056))).clip(0, 1)
        dicom = pydicom.Dataset()
        dicom.set_pixel_data((grey * 4095).astype(np.uint16), "MONOCHROME2", 12)
        dicom.SOPClassUID = pydicom.uid.DigitalXRayImageStorageForPresentation
        dicom.WindowCenter, dicom.WindowWidth = 2048, 4096
        dicom.save_as(file, enforce_file_format=True)


def measured(*command: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(list(map(str, command))).pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(model: str, nih: str, *counts: str) -> None:
    for count in map(int, counts or (40, 400)):
        with tempfile.TemporaryDirectory() as place:
            scans, ours, plain = (Path(place, name) for name in ("scans", "ours.csv", "plain.csv"))
            write_dicoms(Path(nih), scans, count)
            radxai = Path(sys.executable).with_name("radxai")
            figures = {
                "plain": measured(sys.executable, "-c", PLAIN_LOOP, model, scans, plain),
                "ours": measured(radxai, "predict", model, scans, "-o", ours, "--allow-refusals", "--device", "cpu"),
            }
            labels = pd.read_csv(ours)["label"].dropna()
            equal = (labels == pd.read_csv(plain)["label"][labels.index]).sum()
            table = pd.DataFrame(figures, ["wall s", "CPU s", "MB"]).eval("ratio = plain / ours").round(2)
            print(f"{count} files, {len(labels)} labelled, {equal} with equal labels\n{table}")


if __name__ == "__main__":
    main(*sys.argv[1:])
