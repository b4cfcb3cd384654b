"""Writes reproducible zips, and unpacks untrusted ones."""

import contextlib
import hashlib
import lzma
import shutil
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import IO

from pgdl_ingestion.files import InputError, replacing
from pgdl_ingestion.outputs import output_file

Contents = Mapping[str, Path | str]  # a file to copy, or a file's text
NestedContents = Mapping[str, Path | str | Contents]  # or a zip inside the zip

COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
ENCRYPTED = 1  # among an entry's flags
ENTRY_BYTES = 200
ENTRY_DATE = (1980, 1, 1, 0, 0, 0)
ENTRY_MODE = (stat.S_IFREG | 0o644) << 16


def write_zip(target: Path | IO[bytes], contents: NestedContents) -> None:
    """The same contents give the same bytes. There is no compression, so that holds whatever zlib is installed."""
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in sorted(contents.items()):
            entry = zipfile.ZipInfo(name, ENTRY_DATE)
            entry.external_attr = ENTRY_MODE
            entry.file_size = size_of(content)
            with archive.open(entry, "w") as file:
                if isinstance(content, str):
                    file.write(content.encode())
                elif isinstance(content, Path):
                    with content.open("rb") as source:
                        shutil.copyfileobj(source, file, 2**20)
                else:
                    write_zip(file, content)


def size_of(content: Path | str | NestedContents) -> int:
    """In a zip, at most."""
    if isinstance(content, Path):
        return content.stat().st_size
    if isinstance(content, str):
        return len(content.encode())
    return sum(size_of(inner) + 2 * size_of(name) + ENTRY_BYTES for name, inner in content.items())


@contextlib.contextmanager
def output_zip(path: Path, marks: set[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Apply the rule for outputs to a zip. Each of ours holds the names in `marks`."""
    if path.suffix.lower() != ".zip" or path.is_dir():
        raise InputError(f"{path} must name a .zip file")
    with output_file(path, inputs, lambda path: _came_from_write_zip(path, marks), _digest_of_entries) as partial:
        yield partial


def _digest_of_entries(path: Path) -> str:
    """The zip's index holds each entry's CRC, so it shows an edit without gigabytes being read."""
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [(entry.filename, entry.file_size, entry.CRC) for entry in archive.infolist()]
            return hashlib.sha256(ascii([path.stat().st_size, archive.comment, entries]).encode()).hexdigest()
    except zipfile.BadZipFile:
        return "not a zip"


def _came_from_write_zip(path: Path, marks: set[str]) -> bool:
    """An archiver dates or compresses whatever it adds or changes."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            settings = {(entry.date_time, entry.external_attr, entry.compress_type) for entry in archive.infolist()}
            as_written = settings == {(ENTRY_DATE, ENTRY_MODE, zipfile.ZIP_STORED)} and not archive.comment
    except zipfile.BadZipFile:
        return False
    return as_written and names == sorted(set(names)) and marks <= set(names)


def write_folder(folder: Path, contents: Contents) -> None:
    for name, content in contents.items():
        with replacing(folder / name) as partial:
            partial.write_bytes(content.encode() if isinstance(content, str) else content.read_bytes())


class DamagedZip(InputError):
    pass


def unzip(
    path: Path,
    folder: Path,
    max_bytes: int,
    max_files: int,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> None:
    """zipfile reads no more than an entry declares, and checks its CRC."""
    try:
        with zipfile.ZipFile(path) as archive:
            require_safe(archive, max_bytes, max_files)
            entries = archive.infolist()
            total = sum(entry.file_size for entry in entries)
            folder.mkdir(parents=True, exist_ok=True)
            require_space(folder, total)
            done = 0
            for entry in entries:
                archive.extract(entry, folder)
                done += entry.file_size
                progress(done, total)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise DamagedZip(f"{path} cannot be unpacked: {error}") from None
    except NotImplementedError as error:  # a feature that Python lacks is no damage, so a download keeps the zip
        raise InputError(f"{path} cannot be unpacked: {error}") from None


def require_safe(archive: zipfile.ZipFile, max_bytes: int, max_files: int) -> None:
    """And readable by Python, which is also what unpacks a zip on the platforms."""
    entries, title = archive.infolist(), archive.filename or "the archive"
    if sum(entry.file_size for entry in entries) > max_bytes or len(entries) > max_files:
        raise InputError(f"{title} unpacks past the limit of {max_bytes >> 30} GiB or {max_files:,} files")
    for entry in entries:
        name = PureWindowsPath(entry.filename)  # which takes either slash
        if name.anchor or ".." in name.parts:
            raise InputError(f"{title} has an entry that could escape its folder: {entry.filename!r}")
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise InputError(f"{title} holds a link in place of the file that it leads to: {entry.filename!r}")
        if entry.flag_bits & ENCRYPTED:
            raise InputError(f"{title} has a password: zip it again without one")
        if entry.compress_type not in COMPRESSIONS:
            raise InputError(
                f"{title} uses a kind of compression that is not supported, such as the Deflate64 that Windows picks"
                " for large files: zip it again with plain Deflate"
            )


def require_space(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(f"{folder} needs {size / 1e9:.1f} GB of disk space, but has {free / 1e9:.1f} GB")
