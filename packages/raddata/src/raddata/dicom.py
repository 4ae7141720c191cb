"""DICOM files as a viewer would show them."""

import gzip
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, pixel_array
from pydicom.uid import ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian, JPEG2000TransferSyntaxes

from raddata.images import Grey, check_size, stretch

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def open_dicom(path: Path, *, pixels: bool = True) -> pydicom.Dataset:
    """Parse a file, gzipped or not, with or without a preamble and file meta information."""
    opener = gzip.open if path.suffix.casefold() == ".gz" else open
    with opener(path, "rb") as file:
        dataset = pydicom.dcmread(file, force=True, stop_before_pixels=not pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little_endian = dataset.original_encoding
        explicit_syntax = ExplicitVRLittleEndian if little_endian else ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian if implicit else explicit_syntax
    return dataset


def read_dicom(path: Path) -> Grey:
    """Apply the modality transform, then the VOI LUT or first window, then invert MONOCHROME1."""
    dataset = open_dicom(path)
    if "PixelData" not in dataset:
        raise ValueError("not a PNG or JPEG file, nor a whole DICOM file with pixel data")
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise ValueError(f"it has {frames} frames, and a case is one image")
    check_size(dataset.Columns, dataset.Rows)
    # Pillow decodes JPEG 2000 in parallel threads; GDCM, which serves JPEG Lossless, does not.
    plugin = "pillow" if dataset.file_meta.TransferSyntaxUID in JPEG2000TransferSyntaxes else ""
    stored = pixel_array(dataset, decoding_plugin=plugin)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return (stored @ _LUMA / np.iinfo(stored.dtype).max).clip(0, 1).astype(np.float32)
    grey = _values_of_interest(apply_modality_lut(stored, dataset), dataset)
    return np.subtract(1, grey, out=grey) if dataset.PhotometricInterpretation == "MONOCHROME1" else grey


def _values_of_interest(values: np.ndarray, dataset: pydicom.Dataset) -> Grey:
    if dataset.get("VOILUTSequence"):
        bits = dataset.VOILUTSequence[0].LUTDescriptor[2]
        return (apply_voi(np.rint(values).astype(np.int32), dataset) / (2**bits - 1)).clip(0, 1).astype(np.float32)
    centre, width = dataset.get("WindowCenter"), dataset.get("WindowWidth")
    if centre is not None and width:
        function = str(dataset.get("VOILUTFunction") or "LINEAR").upper()
        return _window(values.astype(np.float32), float(np.ravel(centre)[0]), float(np.ravel(width)[0]), function)
    return values / np.float32(255) if values.dtype == np.uint8 and dataset.BitsStored == 8 else stretch(values)


def _window(values: Grey, centre: float, width: float, function: str) -> Grey:
    """DICOM PS3.3 C.11.2.1.2 and C.11.2.1.3, onto [0, 1]. It works in place, since radiographs are large."""
    if function == "SIGMOID":
        return (1 + np.tanh(2 * (values - centre) / width)) / 2
    if function == "LINEAR":
        centre, width = centre - 0.5, width - 1
    values -= centre
    values /= max(width, 1e-6)
    values += 0.5
    return values.clip(0, 1, out=values)
