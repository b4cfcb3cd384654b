"""What the platforms demand of a zip and of its files' names, with the slips of common archivers and editors."""

import zipfile
from pathlib import Path

import yaml

from pgdl_ingestion.files import InputError

OTHER_ARCHIVES = {b"7z": "7z", b"Rar!": "RAR", b"\x1f\x8b": "gzip"}


def check_archive(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is not a zip file; `pgdl pack` makes one")
    with path.open("rb") as file:
        start = file.read(4)
    for mark, kind in OTHER_ARCHIVES.items():
        if start.startswith(mark):
            raise InputError(f"{path} is a {kind} archive, but the platform reads only zips; `pgdl pack` makes one")


def check_layout(folder: Path, name: str) -> None:
    """`folder` holds the zip of that `name`, unpacked as the platform does it."""
    for path in sorted(folder.glob("*\\*")):
        raise InputError(
            f"{name} parts its folders with backslashes, as Windows PowerShell's Compress-Archive does, so the platform"
            f" would see one file named {path.name}. Make the zip with `pgdl pack` or with Explorer"
        )
    for needed in ("complexity.py", "metadata"):
        if not (folder / needed).is_file():
            raise InputError(f"{name} {_why_absent(folder, needed)}")
    for path in sorted(folder.glob("*.predict")):
        raise InputError(f"{name} holds {path.name}, which Codabench would score in place of what the code returns")
    _check_metadata((folder / "metadata").read_bytes(), name)


def _why_absent(folder: Path, needed: str) -> str:
    for path in sorted(folder.iterdir()):
        if needed in (path.name.lower(), path.stem.lower()) and path.is_file():
            return f"has {path.name}, which must be named exactly {needed}; the system may be hiding its ending"
    if needed == "metadata":
        return "has no file named metadata at its root"
    if inner := min(folder.rglob(needed), key=lambda path: len(path.parts), default=None):
        return (
            f"has a wrapping folder, {inner.parent.relative_to(folder)}/, but the platform needs {needed} at the root:"
            " zip the folder's contents, not the folder"
        )
    for path in sorted(folder.glob("*.zip")):
        if zipfile.is_zipfile(path):
            return f"has no {needed}, but holds another zip: use {path.name} itself"
    return f"has no {needed}"


def _check_metadata(content: bytes, name: str) -> None:
    if content.startswith(rb"{\rtf"):
        raise InputError(f"{name}: metadata is rich text, as TextEdit saves it; save it as plain text")
    try:
        metadata = yaml.safe_load(content)
    except yaml.YAMLError as error:
        raise InputError(f"{name}: metadata is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(metadata, dict):
        raise InputError(f"{name}: metadata must hold a line such as `description: my measure`")
    if extra := sorted(map(str, metadata.keys() - {"description", "command"})):
        raise InputError(
            f"{name}: metadata may hold only description and command; CodaLab would fetch {extra[0]} as a URL"
        )
