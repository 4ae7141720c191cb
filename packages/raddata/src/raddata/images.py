"""One image file to grey values in [0, 1], with bone white."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from radcore import InputError

Grey = NDArray[np.float32]

MAX_PIXELS = 80_000_000
PICTURE_FORMATS = ("PNG", "JPEG", "TIFF", "BMP")


def read_image(path: Path | str, longest_side: int | None = None) -> Grey:
    """Read a PNG, JPEG, TIFF, BMP or DICOM file, recognised by its content, and scale it if `longest_side` is given."""
    picture = decode(Path(path))
    if longest_side:
        picture = ImageOps.contain(picture, (longest_side, longest_side), Image.Resampling.BILINEAR)
    return to_grey(picture)


def decode(path: Path, at_least: int | None = None) -> Image.Image:
    """An 8-bit (`L`) or unit-range (`F`) picture. A JPEG may come back reduced to no less than `at_least` a side."""
    try:
        if is_picture(path):
            return _decode_picture(path, at_least)
        from raddata.dicom import read_dicom  # pydicom is slow to import

        return Image.fromarray(read_dicom(path))
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file.") from error
    except Exception as error:  # the decoders raise a dozen unrelated types for a damaged file
        raise InputError(f"{path}: unreadable image ({' '.join(str(error).split()).rstrip('.')}).") from error


def is_picture(path: Path) -> bool:
    """Whether the file is in one of `PICTURE_FORMATS`, and so not DICOM."""
    with path.open("rb") as file:
        if file.read(132)[128:] == b"DICM":  # looked for first, since a DICOM preamble may hold a TIFF header
            return False
        try:
            Image.open(file, formats=PICTURE_FORMATS)
        except UnidentifiedImageError:
            return False
    return True


def to_grey(picture: Image.Image) -> Grey:
    """The values of a picture from `decode`."""
    return np.asarray(picture, dtype=np.float32) / np.float32(255 if picture.mode == "L" else 1)


def stretch(values: NDArray[np.generic]) -> Grey:
    """Scale an image's own range to [0, 1], for files that do not say what range they use."""
    grey = values.astype(np.float32)
    grey -= grey.min()
    return grey / (grey.max() or np.float32(1))


def check_size(width: int, height: int) -> None:
    """Refuse an oversized image before it is decoded."""
    if width * height > MAX_PIXELS:
        raise ValueError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")


def _decode_picture(path: Path, at_least: int | None) -> Image.Image:
    with Image.open(path, formats=PICTURE_FORMATS) as opened:
        check_size(*opened.size)
        if at_least:
            opened.draft("L", (at_least, at_least))
        picture = ImageOps.exif_transpose(opened)
    if picture.mode.startswith(("I", "F")):
        return Image.fromarray(stretch(np.asarray(picture)))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture.convert("RGBA"))
    return picture.convert("L")
