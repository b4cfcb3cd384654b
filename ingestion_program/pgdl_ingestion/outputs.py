"""The rule for outputs: pgdl replaces a file only if pgdl wrote it, nobody has edited it, and it is not an input."""

import collections
import contextlib
import os
import re
import shutil
from pathlib import Path
from typing import Callable, Iterable, Iterator

from .files import InputError, locked, replacing, sha256
from .recognition import is_result

FOLDER = ".pgdl"
FIGURES = "figures"  # the one folder among the results


class Ledger:
    """A line for each file that pgdl wrote: its digest and its name.

    The line goes in before the file does and is never removed, so no crash makes a file of ours look like the user's.
    """

    def __init__(self, path: Path, digest: Callable[[Path], str] = sha256) -> None:
        self._path = path
        self._digest = digest
        self._digests: "dict[str, set[str]]" = collections.defaultdict(set)
        if path.exists():
            for line in os.fsdecode(path.read_bytes()).split("\n"):
                written, _, name = line.partition(" ")
                self._digests[name].add(written)

    def add(self, name: str, file: Path) -> None:
        digest = self._digest(file)
        with self._path.open("ab") as ledger:
            # The line break comes first, in case a full disk cut the last line short.
            ledger.write(os.fsencode(f"\n{digest} {name}"))
            ledger.flush()
            os.fsync(ledger.fileno())
        self._digests[name].add(digest)

    def lists(self, name: str) -> bool:
        return name in self._digests

    def owns(self, path: Path, name: str, recognise: Callable[[Path], bool] = lambda path: False) -> bool:
        """`recognise` judges by its content a file that has no line, as those of pgdl 0.1 do not."""
        if path.is_symlink() or not path.is_file():
            return False
        return self._digest(path) in self._digests[name] if self.lists(name) else recognise(path)


class OutputFolder:
    def __init__(self, path: Path, writes: Iterable[str], inputs: Iterable[Path]) -> None:
        self.path = path
        self.private = path / FOLDER
        self._writes = list(writes)
        self._inputs = list(inputs)
        self._ledger = Ledger(self.private / "written")

    def check(self) -> None:
        for source in self._inputs:
            if self.private.resolve() in source.resolve().parents:
                raise InputError(f"{source} is among the files that this command replaces: copy it elsewhere first")
        self._require_replaceable(self._writes)

    def set_aside(self) -> None:
        """Move all of our results away, so that none passes for this command's."""
        self._set_aside(_files_in(self.path))

    @contextlib.contextmanager
    def publishing(self, keep_others: bool = False) -> Iterator[Path]:
        """Yield an empty folder, whose files become the results if the block succeeds."""
        draft = self.private / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        yield draft
        names = sorted(str(path.relative_to(draft)) for path in _files_in(draft))
        self._require_replaceable(names)  # again, since hours may have passed
        self._set_aside([self.path / name for name in names] if keep_others else _files_in(self.path))
        for name in names:
            self._ledger.add(name, draft / name)
            (self.path / name).parent.mkdir(exist_ok=True)
            (draft / name).replace(self.path / name)
        shutil.rmtree(draft)

    def _require_replaceable(self, names: "list[str]") -> None:
        paths = [self.path / name for name in names]
        for folder in {path.parent for path in paths}:
            require_folder(folder)
        require_replaceable(paths, self._inputs, self._owns)

    def _owns(self, path: Path) -> bool:
        name = str(path.relative_to(self.path))
        return self._ledger.owns(path, name, lambda path: name == path.name and is_result(path))

    def _set_aside(self, paths: Iterable[Path]) -> None:
        ours = [path for path in paths if self._owns(path) and not _is_among(path, self._inputs)]
        # run.json goes last, since .predict files are recognised by it.
        for path in sorted(ours, key=lambda path: path.name == "run.json"):
            name = str(path.relative_to(self.path))
            older = self.private / "previous" / name
            older.parent.mkdir(parents=True, exist_ok=True)
            if older.exists() and not self._ledger.owns(older, name):
                older.replace(older.with_name(f"{sha256(older)[:8]}-{older.name}"))  # it may be the user's
            path.replace(older)


@contextlib.contextmanager
def output_folder(out: Path, writes: Iterable[str], inputs: Iterable[Path] = ()) -> Iterator[OutputFolder]:
    """Take a folder in order to write the files named in `writes`, or refuse. No result changes yet."""
    require_folder(out)
    writes, inputs = list(writes), list(inputs)
    if not (out / FOLDER).exists():
        OutputFolder(out, writes, inputs).check()  # so that a refusal adds nothing to a folder of the user's
    with locked(out / FOLDER):
        folder = OutputFolder(out, writes, inputs)
        folder.check()
        yield folder


@contextlib.contextmanager
def output_file(
    path: Path,
    inputs: Iterable[Path] = (),
    recognise: Callable[[Path], bool] = lambda path: False,
    digest: Callable[[Path], str] = sha256,
) -> Iterator[Path]:
    """Refuse, or yield a path to write to, which takes the place of `path` if the block succeeds."""
    require_folder(path.parent)
    inputs = list(inputs)
    ledger = Ledger(path.with_name(f".{path.name}{FOLDER}"), digest)

    def check() -> None:
        require_replaceable([path], inputs, lambda path: ledger.owns(path, path.name, recognise))

    with contextlib.ExitStack() as stack:
        if (path.parent / FOLDER).is_dir():
            stack.enter_context(locked(path.parent / FOLDER))
        check()
        _remove_abandoned(path)
        with replacing(path) as partial:
            yield partial
            check()
            if path.exists() and not ledger.lists(path.name) and path.suffix.lower() != ".zip":
                # Only a zip's content shows every edit, so another file that was just recognised is kept.
                path.replace(path.with_name(f".{path.name}.previous"))
            ledger.add(path.name, partial)


def _remove_abandoned(path: Path) -> None:
    """What a killed command left of this file, which may be gigabytes."""
    for partial in path.parent.glob(".partial-*"):
        writer = re.fullmatch(rf"\.partial-([0-9]{{1,7}})-{re.escape(path.name)}", partial.name)
        if writer:
            try:
                os.getpgid(int(writer.group(1)))
            except ProcessLookupError:
                partial.unlink()


def require_folder(path: Path) -> None:
    """Refuse if a file stands where the folder would be made."""
    nearest = next(folder for folder in [path, *path.parents] if os.path.lexists(folder))
    if not nearest.is_dir():
        raise InputError(f"cannot write in {nearest}, which is not a folder")


def require_replaceable(paths: "list[Path]", inputs: "list[Path]", owns: Callable[[Path], bool]) -> None:
    present = [path for path in paths if os.path.lexists(path)]
    for path in present:
        if _is_among(path, inputs):
            raise InputError(f"{path} is an input of this command, so it cannot be an output too: write elsewhere")
    in_the_way = ", ".join(str(path) for path in present if not owns(path))
    if in_the_way:
        raise InputError(f"pgdl replaces only its own unedited files: move {in_the_way}, or write elsewhere")


def _files_in(folder: Path) -> "list[Path]":
    return [path for path in [*folder.iterdir(), *folder.glob(f"{FIGURES}/*")] if not path.is_dir()]


def _is_among(path: Path, others: "list[Path]") -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)
