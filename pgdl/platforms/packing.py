"""Makes submissions: a new folder to edit, and a zip to upload."""

import os
import sys
import tempfile
import zipfile
from pathlib import Path

from pgdl.archives import Contents, output_zip, write_folder, write_zip
from pgdl.locations import KIT, PROGRAM_PACKAGES, SAMPLE_SUBMISSION
from pgdl.runs.sources import resolve
from pgdl_ingestion.contract.submissions import Submission
from pgdl_ingestion.files import InputError
from pgdl_ingestion.outputs import require_folder

from .completeness import complete

SCAFFOLD = {name: SAMPLE_SUBMISSION / name for name in ("__init__.py", "metadata")}


def start_submission(folder: Path, code: Path | str = SAMPLE_SUBMISSION / "complexity.py") -> None:
    """Adds files, and replaces none."""
    require_folder(folder)
    if os.path.lexists(folder / "complexity.py"):
        raise InputError(f"{folder / 'complexity.py'} exists already")
    missing = {name: path for name, path in SCAFFOLD.items() if not os.path.lexists(folder / name)}
    write_folder(folder, {**missing, "complexity.py": code})


def pack(source: str | Path, out: Path) -> list[str]:
    """Return the names in the zip."""
    inputs = [] if callable(source) else [Path(source)]
    with output_zip(out, {"complexity.py", *SCAFFOLD}, inputs) as partial:
        return write_submission(source, partial)


def as_zip(source: str | Path, scratch: Path) -> Path:
    """A copy of a zip as it is, or else a new one."""
    if Path(source).is_file():
        return Path(source).copy_into(scratch)
    write_submission(source, scratch / "submission.zip")
    return scratch / "submission.zip"


def write_submission(source: str | Path, path: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        submission = resolve(source, Path(scratch, "submission"))
        files = {name: file for name, file in submission.files().items() if not _is_packed_submission(file)}
        contents = SCAFFOLD | complete(submission.folder, files, _warn)
        write_zip(path, contents)
    return sorted(contents)


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def _is_packed_submission(path: Path) -> bool:
    """Packing inside the folder must not sweep up the last zip."""
    return path.suffix.lower() == ".zip" and zipfile.is_zipfile(path) and zipfile.Path(path, "complexity.py").exists()


def program_contents(program: str) -> Contents:
    """All of ingestion_program or scoring_program."""
    return Submission(KIT / program, (PROGRAM_PACKAGES[program],)).files()
