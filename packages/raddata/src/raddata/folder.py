"""Find a download's files wherever unpacking put them."""

import fnmatch
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from radcore import InputError
from radcore.files import is_stray

SEARCH_DEPTH = 6
TABLE_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".xlsx")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".dcm", ".dicom", ".tif", ".tiff", ".bmp")
_NOT_IMAGES = (*TABLE_SUFFIXES, ".txt", ".md", ".json", ".xml", ".html", ".pdf", ".toml", ".log", ".zip", "dicomdir")
_MIMIC_SHARD = re.compile(r"p\d\d")


class Folder:
    """The files under a root, shallowest first, listed once and matched without regard to letter case."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.shard_parents: list[Path] = []
        """Folders that hold MIMIC's `p10` to `p19`, whose 600,000 files are not listed."""
        self._files: list[tuple[str, str]] = []
        level = [str(root)]
        for _ in range(SEARCH_DEPTH):
            level = [child for parent in level for child in self._list(parent)]

    def find(self, *patterns: str) -> list[Path]:
        """The files whose names match any of the lower-case shell patterns."""
        matches = re.compile("|".join(map(fnmatch.translate, patterns))).match
        return [Path(path) for name, path in self._files if matches(name)]

    def table(self, *stems: str) -> Path | None:
        """The first table whose name, less its suffix, matches a pattern; earlier patterns win."""
        found = (path for stem in stems for path in self.find(*(stem + suffix for suffix in TABLE_SUFFIXES)))
        return next(found, None)

    def image(self, name: str) -> str | None:
        """The path of the image with this name, whatever its format has become."""
        return self._images.get(os.path.splitext(name.casefold())[0])  # noqa: PTH122 (called for every row)

    @cached_property
    def _images(self) -> dict[str, str]:
        return {name.rpartition(".")[0]: path for name, path in reversed(self._files) if name.endswith(IMAGE_SUFFIXES)}

    def _list(self, parent: str) -> list[str]:
        """Record a folder's files, and return the subfolders to list next."""
        try:
            with os.scandir(parent) as listing:
                entries = sorted((entry for entry in listing if not is_stray(entry.name)), key=lambda entry: entry.name)
        except PermissionError as error:
            if parent == str(self.root):
                raise InputError(f"{parent}: permission denied.") from error
            return []
        self._files += [(entry.name.casefold(), entry.path) for entry in entries if not entry.is_dir()]
        folders = [entry for entry in entries if entry.is_dir()]
        if Path(parent).name == "files" and any(_MIMIC_SHARD.fullmatch(entry.name) for entry in folders):
            self.shard_parents.append(Path(parent))
            return []
        return [entry.path for entry in folders]


def image_files(paths: Iterable[Path | str]) -> list[Path]:
    """The files named, and all in the folders named but documents, once each. DICOM files may have any name."""
    files = []
    for path in (Path(given).expanduser() for given in paths):
        if not path.is_dir():
            files.append(path)
            continue
        found = []
        for parent, folders, names in os.walk(path, onerror=_raise, followlinks=True):
            folders[:] = sorted(name for name in folders if not is_stray(name) and not _leads_back(Path(parent, name)))
            found += [
                Path(parent, name)
                for name in sorted(names)
                if not (is_stray(name) or name.casefold().endswith(_NOT_IMAGES))
            ]
        if not found:
            raise InputError(f"{path}: the folder holds no images.")
        files += found
    return list(dict.fromkeys(files))


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and any(parent.resolve().is_relative_to(folder.resolve()) for parent in folder.parents)


def _raise(error: OSError) -> None:
    raise error
