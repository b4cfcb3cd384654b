"""Writes reproducible zips, and unpacks untrusted ones."""

import shutil
import stat
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path, PureWindowsPath

from pgdl_ingestion.files import InputError, replacing

Contents = Mapping[str, Path | str]  # a file to copy, or a file's text


def write_zip(path: Path, contents: Contents, compress: bool = False) -> None:
    """The same contents give the same bytes. Without compression that holds whatever zlib is installed."""
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, content in sorted(contents.items()):
            entry = zipfile.ZipInfo(name)  # dated 1980
            entry.external_attr = (stat.S_IFREG | 0o644) << 16
            entry.compress_type = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
            if isinstance(content, str):
                archive.writestr(entry, content)
                continue
            entry.file_size = content.stat().st_size
            with content.open("rb") as source, archive.open(entry, "w") as target:
                shutil.copyfileobj(source, target, 2**20)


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
            entries = archive.infolist()
            total = sum(entry.file_size for entry in entries)
            if total > max_bytes or len(entries) > max_files:
                raise InputError(f"{path} unpacks past the limit of {max_bytes >> 30} GiB or {max_files:,} files")
            for entry in entries:
                name = PureWindowsPath(entry.filename)  # which takes either slash
                if name.anchor or ".." in name.parts or stat.S_ISLNK(entry.external_attr >> 16):
                    raise InputError(f"{path} has an entry that could escape its folder: {entry.filename!r}")
            folder.mkdir(parents=True, exist_ok=True)
            require_space(folder, total)
            done = 0
            for entry in entries:
                archive.extract(entry, folder)
                progress(done := done + entry.file_size, total)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DamagedZip(f"{path} cannot be unpacked: {error}") from None


def require_space(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(f"{folder} needs {size / 1e9:.1f} GB of disk space, but has {free / 1e9:.1f} GB")
