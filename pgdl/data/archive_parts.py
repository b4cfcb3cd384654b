"""Unpacks some of an archive's tasks and models, into a folder that may hold others of them."""

import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pgdl.archives import require_safe, require_space
from pgdl_ingestion.files import InputError, is_stray, replacing
from pgdl_ingestion.task.folders import MODEL, number_in

from .fetching import MAX_BYTES, MAX_FILES, Progress

HALVES = ("input_data", "reference_data")


class Part(NamedTuple):
    tasks: Sequence[str] = ()  # all, if there are none
    limit: int | None = None  # of each task's models


def unpack_part(archive: zipfile.ZipFile, part: Part, folder: Path, staging: Path, progress: Progress) -> None:
    """Whole files stay in `staging` for the next attempt, and move to `folder` once all are there."""
    require_safe(archive, MAX_BYTES, MAX_FILES)
    wanted = [entry for entry in _chosen(archive, part) if not _is_there(entry, folder)]
    missing = [entry for entry in wanted if not _staged(entry, staging).exists()]
    total = sum(entry.file_size for entry in wanted)
    done = total - sum(entry.file_size for entry in missing)
    staging.mkdir(exist_ok=True)
    require_space(staging, total - done)
    for entry in missing:
        with archive.open(entry) as source, replacing(_staged(entry, staging)) as partial, partial.open("wb") as file:
            while block := source.read(2**20):
                done += file.write(block)
                progress(done, total)
    for entry in wanted:
        (folder / entry.filename).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(_staged(entry, staging), folder / entry.filename)


def _chosen(archive: zipfile.ZipFile, part: Part) -> list[zipfile.ZipInfo]:
    places = {entry: _place(entry) for entry in archive.infolist() if not entry.is_dir()}
    models: dict[str, set[str]] = {}
    for task, item in places.values():
        if MODEL.fullmatch(item):
            models.setdefault(task, set()).add(item)
    if unknown := [task for task in part.tasks if task not in models]:
        raise InputError(f"the archive has no task {unknown[0]}; it has {', '.join(models)}")
    kept = {task: sorted(names, key=lambda name: number_in(Path(name)))[: part.limit] for task, names in models.items()}
    return [
        entry
        for entry, (task, item) in places.items()
        if task in (part.tasks or models) and (item in kept[task] or not MODEL.fullmatch(item))
    ]


def _place(entry: zipfile.ZipInfo) -> tuple[str, str]:
    """Its task, and the file or folder in it. Both are empty for an entry that belongs to no task."""
    parts = PurePosixPath(entry.filename).parts
    for half, task, item in zip(parts, parts[1:], parts[2:], strict=False):
        if half in HALVES and not any(map(is_stray, parts)):
            return task, item
    return "", ""


def _is_there(entry: zipfile.ZipInfo, folder: Path) -> bool:
    path = folder / entry.filename
    if path.exists() and path.stat().st_size != entry.file_size:
        raise InputError(f"{path} is not the archive's: move it first")
    return path.exists()


def _staged(entry: zipfile.ZipInfo, staging: Path) -> Path:
    """By its checksum too, so that a file from another mirror's archive is not taken for it."""
    return staging / f"{entry.filename}.{entry.CRC}"
