"""Sources with a file for each report: plain text or Open-I XML, alone or in a folder or archive."""

import gzip
import html
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree

from radcore import InputError
from radcore.files import is_stray
from reportconcepts.labeller import MAX_REPORT_CHARACTERS
from reportconcepts.sources.report import Report, heading_for, join_sections

SUFFIXES = (".txt", ".xml")
TAR_SUFFIXES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_MAX_BYTES = 4 * MAX_REPORT_CHARACTERS
_ARCHIVE_FAULTS = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)


def read_document(file: IO[bytes], name: str, origin: str, *, path_ids: bool = False) -> Report:
    """`name` is the path within the folder or archive. Its stem is the id, unless the XML gives one."""
    content = file.read(_MAX_BYTES + 1)
    if len(content) > _MAX_BYTES:
        raise InputError(f"{origin}: over the limit of {MAX_REPORT_CHARACTERS:,} characters for one report.")
    path = PurePosixPath(name)
    own_id, text = (
        _parse_open_i(content, origin) if path.suffix.casefold() == ".xml" else ("", _decode(content, origin))
    )
    return Report(path.as_posix() if path_ids else own_id or path.stem, text, origin)


def read_folder(folder: Path, *, path_ids: bool, within: str = "") -> Iterator[Report]:
    """Every report below a folder, in order of name."""
    for name in sorted(child.name for child in folder.iterdir() if not is_stray(child.name)):
        child = folder / name
        if child.is_dir():
            yield from read_folder(child, path_ids=path_ids, within=f"{within}{name}/")
        elif _is_report(name):
            with child.open("rb") as file:
                yield read_document(file, within + name, str(child), path_ids=path_ids)


def read_archive(path: Path, *, path_ids: bool) -> Iterator[Report]:
    """Every report of a zip or tar archive, in the archive's order. Nothing is unpacked to disk."""
    try:
        for name, file in (_zip_members if path.suffix.casefold() == ".zip" else _tar_members)(path):
            yield read_document(file, name, f"{path}, {name}", path_ids=path_ids)
    except _ARCHIVE_FAULTS as error:
        raise InputError(f"{path}: damaged or incomplete archive ({error}).") from error


def _zip_members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if _is_report(name := member.filename.replace("\\", "/")):
                try:
                    file = archive.open(member)
                except RuntimeError as error:  # a password, or a method of compression that Python lacks
                    raise InputError(f"{path}, {name}: cannot be opened. Unpack the archive first.") from error
                with file:
                    yield name, file


def _tar_members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    with tarfile.open(path) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # or the list grows with the archive
            if member.isfile() and _is_report(member.name) and (file := archive.extractfile(member)):
                yield member.name, file


def _is_report(name: str) -> bool:
    parts = [part for part in name.split("/") if part not in {".", ".."}]
    return name.casefold().endswith(SUFFIXES) and not any(map(is_stray, parts))


def _decode(content: bytes, origin: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{origin}: not UTF-8 text (at byte {error.start}). Save it as UTF-8.") from error


def _parse_open_i(content: bytes, origin: str) -> tuple[str, str]:
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{origin}: not valid XML ({error}).") from error
    parts = root.findall(".//{*}AbstractText")
    if not parts:
        raise InputError(f"{origin}: XML without the AbstractText elements of an Open-I report.")
    identifier = root.find("{*}uId")
    # Some reports are escaped twice.
    sections = [(heading_for(part.get("Label", "")), html.unescape("".join(part.itertext())).strip()) for part in parts]
    return "" if identifier is None else identifier.get("id", ""), join_sections(sections)
