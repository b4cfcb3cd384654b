"""Fetches and unpacks the competition's archives. No checksums are published, so the zips' own CRCs serve."""

import os
import shutil
import sys
import time
import zipfile
import zlib
from pathlib import Path

import remotezip
import requests
import urllib3

from pgdl.archives import DamagedZip, unzip
from pgdl_ingestion.files import SYSTEM_LITTER, InputError, locked, read_json, write_json
from pgdl_ingestion.outputs import require_folder
from pgdl_scoring.files import ScoringError

from .archive_parts import Part, unpack_part
from .archive_tasks import TASKS
from .fetching import ATTEMPTS_WHILE_BUSY, MAX_BYTES, MAX_FILES, Progress, fetch, is_passing
from .tasks import open_data

MIRROR = "https://storage.googleapis.com/gresearch/pgdl"
LISTING = ".downloaded.json"  # the size of each file, as it was unpacked
IN_PARTS = ".in-parts"  # marks a folder of ours that may lack some of the archive
LITTER = {LISTING, IN_PARTS, *SYSTEM_LITTER}


def download(archive: str, part: Part, out: Path, mirror: str, downloading: Progress, unpacking: Progress) -> Path:
    """Return the unpacked folder, in which files appear only once all that were asked for are whole."""
    for other, tasks in TASKS.items():
        if other != archive and (elsewhere := tasks.keys() & part.tasks):
            raise InputError(f"{min(elsewhere)} is in the archive {other}, not in {archive}")
    name = f"{archive}_data"
    require_folder(out / name)
    folder = (out / name).resolve()  # it may be a link to a larger disk
    has_files = _holds_files(folder)
    if has_files and not (folder / IN_PARTS).exists():
        _require_data(folder)
        return out / name
    if not mirror.startswith(("http://", "https://")):
        raise InputError(f"the mirror must be an http or https address, not {mirror}")
    if folder.is_mount():
        raise InputError(f"{folder} is a mount point, which cannot be replaced: give it as --out")
    work, url = folder.with_name(f".{name}"), f"{mirror.rstrip('/')}/{name}.zip"
    with locked(work):
        try:
            if has_files or any(part):
                _download_part(url, part, folder, work, downloading, unpacking)
            else:
                _unpack_whole(_whole_zip(url, work, downloading), folder, unpacking)
        except (DamagedZip, zipfile.BadZipFile, zlib.error, EOFError) as error:
            (work / f"{name}.zip").unlink(missing_ok=True)
            raise InputError(f"{error}. It has been deleted; run the command again") from None
        shutil.rmtree(work)
    return out / name


def _whole_zip(url: str, work: Path, progress: Progress) -> Path:
    whole = work / url.rpartition("/")[2]
    if not whole.exists():
        fetch(url, work / "partial.zip", progress)
        (work / "partial.zip").replace(whole)
    return whole


def _unpack_whole(whole: Path, folder: Path, progress: Progress) -> None:
    unpacked = whole.with_name("unpacked")
    shutil.rmtree(unpacked, ignore_errors=True)
    unzip(whole, unpacked, MAX_BYTES, MAX_FILES, progress)
    write_json(unpacked / LISTING, _sizes(unpacked))
    if _holds_files(folder):
        raise InputError(f"{folder} gained files during the download: move them, and run the command again")
    shutil.rmtree(folder, ignore_errors=True)
    unpacked.rename(folder)


def _download_part(url: str, part: Part, folder: Path, work: Path, downloading: Progress, unpacking: Progress) -> None:
    folder.mkdir(exist_ok=True)
    (folder / IN_PARTS).touch()
    try:
        _by_ranges(url, part, folder, work / "files", downloading)
    except remotezip.RangeNotSupported:
        print("The server cannot send part of a file, so all of the archive is fetched.", file=sys.stderr)
        with zipfile.ZipFile(_whole_zip(url, work, downloading)) as archive:
            unpack_part(archive, part, folder, work / "files", unpacking)


def _by_ranges(url: str, part: Part, folder: Path, staging: Path, progress: Progress) -> None:
    failures, furthest = 0, 0
    while True:
        try:
            with requests.Session() as session, remotezip.RemoteZip(url, session=session, timeout=60) as archive:
                return unpack_part(archive, part, folder, staging, progress)
        except (remotezip.RemoteIOError, urllib3.exceptions.HTTPError) as error:
            answer = getattr(error.__context__, "response", None)
            if answer is not None and not is_passing(answer.status_code):
                raise InputError(str(error)) from None
            files = sum(path.is_file() for path in staging.rglob("*"))
            failures, furthest = 0 if files > furthest else failures + 1, files
            if failures >= ATTEMPTS_WHILE_BUSY:
                raise InputError(f"cannot fetch {url} ({error}); the same command resumes") from None
            time.sleep(2**failures // 2)


def _holds_files(folder: Path) -> bool:
    return any(path.is_symlink() or not (path.is_dir() or path.name in LITTER) for path in folder.rglob("*"))


def _sizes(folder: Path) -> dict[str, int]:
    return {os.path.relpath(path, folder): path.stat().st_size for path in folder.rglob("*") if path.is_file()}


def _require_data(folder: Path) -> None:
    """A folder without a listing may have been unpacked by hand, so it gets the checks that precede a run."""
    try:
        if (folder / LISTING).exists():
            for name, size in read_json(folder / LISTING).items():
                if not (folder / name).is_file() or (folder / name).stat().st_size != size:
                    raise InputError(f"{name} is missing or has changed")
        else:
            open_data(folder)
    except (InputError, ScoringError) as error:
        raise InputError(f"{folder} is in the way, and is not the whole archive: move it first ({error})") from None
