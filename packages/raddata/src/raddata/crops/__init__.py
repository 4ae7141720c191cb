"""Data sets whose cases are cut from volumes or larger patches, each with its lesion's mask.

`read_prostatex` is in `raddata.crops.prostatex`, because it needs the volumes extra.
"""

from pathlib import Path

from radcore import InputError
from raddata.crops.lidc import read_lidc_patches
from raddata.crops.table import Crops, OnUnreadable, refuse
from raddata.folder import Folder

__all__ = ["Crops", "find_crops", "read_lidc_patches"]


def find_crops(path: Path | str, *, seed: int = 0, on_unreadable: OnUnreadable = refuse) -> Crops | None:
    """PROSTATEx or the LIDC patch folders with their default crops, or None for any other folder or file."""
    path = Path(path).expanduser()
    if not path.is_dir():
        return None
    folder = Folder(path)
    patches = any(file.parent.name == "mask-0" for file in folder.find("slice-*.png"))
    prostates = folder.find("prostatex[-_]*.nii*") or folder.table("prostatex-findings*", "prostatex-images*")
    if patches and prostates:
        raise InputError(f"{path}: holds both PROSTATEx and LIDC patches. Name the folder of one.")
    if prostates:
        from raddata.crops.prostatex import read_prostatex

        return read_prostatex(path, on_unreadable=on_unreadable)
    return read_lidc_patches(path, seed=seed, on_unreadable=on_unreadable) if patches else None
