"""Follows a submission's imports, so that its zip lacks nothing that the code needs, or the user is told why."""

import ast
import importlib.machinery
import importlib.util
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from pgdl.locations import MEASURES_PACKAGE
from pgdl_ingestion.contract.submissions import Submission
from pgdl_ingestion.files import SYSTEM_LITTER, InputError

from . import source_code
from .images import Image
from .source_code import Import

REMEDY = "copy or link it into the submission's folder"


def module_files(base: Path, parts: list[str]) -> list[Path]:
    """The files that importing a dotted name from a folder runs, its packages' among them."""
    stems = [base.joinpath(*parts[:count]) for count in range(1, len(parts) + 1)]
    endings = ["/__init__.py", *importlib.machinery.all_suffixes()]
    return [Path(f"{stem}{ending}") for stem in stems for ending in endings if os.path.lexists(f"{stem}{ending}")]


def complete(folder: Path, files: dict[str, Path], warn: Callable[[str], None]) -> dict[str, Path]:
    """Add to `files` the code that is imported although it is hidden or ignored. Refuse code from elsewhere."""
    search = _Search(folder, files)
    search.follow(folder / "complexity.py")
    search.finish()
    for warning in dict.fromkeys(search.warnings):
        warn(warning)
    return search.files


class _Search:
    def __init__(self, folder: Path, files: dict[str, Path]) -> None:
        self.folder = folder
        self.files = dict(files)
        self.warnings: list[str] = []
        self._followed: set[Path] = set()
        self._strings: set[str] = set()
        self._edits_search_path = False
        self._loads_files = False
        self._unplaced: list[tuple[str, Import]] = []  # where each is, and what it imports

    def follow(self, path: Path) -> None:
        if path in self._followed:
            return
        self._followed.add(path)
        if not path.is_relative_to(self.folder):
            raise InputError(f"the code imports {path}, which is outside its folder: {REMEDY}")
        if not path.exists():
            raise InputError(f"the code imports {path}, which is a broken link")
        name = path.relative_to(self.folder).as_posix()
        self.files[name] = path
        if path.suffix != ".py" or path.is_relative_to(MEASURES_PACKAGE):  # which imports only itself
            return
        try:
            tree = ast.parse(path.read_bytes())
        except (SyntaxError, ValueError) as error:
            self.warnings.append(f"{name} cannot be read, so what it imports may be missing: {error}")
            return
        self._strings |= source_code.strings(tree)
        self._edits_search_path |= source_code.edits_search_path(tree)
        self._loads_files |= source_code.loads_files(tree)
        for statement in source_code.imports(tree):
            where = f"{name}, line {statement.line}"
            if statement.level:
                self._follow_module(path.parents[statement.level - 1], statement.parts)
            elif statement.parts:
                self._follow_module(self.folder, statement.parts)
                self._unplaced.append((where, statement))
            elif not name.startswith(MEASURES_PACKAGE.name):
                self.warnings.append(f"{where} imports a computed name, which cannot be followed")

    def finish(self) -> None:
        """What can be settled only once the code's strings are known. Each find may bring more imports."""
        while True:
            count = len(self._followed)
            unplaced, self._unplaced = self._unplaced, []
            for where, statement in unplaced:
                self._place(where, statement)
            self._follow_named_files()
            if len(self._followed) == count:
                return

    def _follow_module(self, base: Path, parts: list[str]) -> bool:
        paths = module_files(base, parts)
        for path in paths:
            self.follow(path)
        return bool(paths)

    def _place(self, where: str, statement: Import) -> None:
        name = statement.parts[0]
        if Image().has(name):
            return
        if self._edits_search_path and (elsewhere := self._in_named_folders(statement.parts)):
            raise InputError(f"{where} imports {name} from {elsewhere}, outside its folder: {REMEDY}")
        if module_files(self.folder, statement.parts):
            return
        if name == MEASURES_PACKAGE.name:
            library = Submission(MEASURES_PACKAGE).files()
            self.files |= {f"{name}/{inner}": path for inner, path in library.items()}
        elif not (self._edits_search_path and self._follow_anywhere_inside(statement.parts)):
            self._account_for_absence(where, statement)

    def _account_for_absence(self, where: str, statement: Import) -> None:
        name = statement.parts[0]
        location = _location(name)
        if location and not {"site-packages", "dist-packages"} & set(location.parts):
            raise InputError(f"{where} imports {name} from {location}, outside its folder: {REMEDY}")
        if not location and (self.folder / name).is_dir():  # a package that has no __init__.py
            return
        if not location and self._edits_search_path and not statement.guarded:
            raise InputError(f"{where} imports {name}, probably from a folder that it adds to sys.path: {REMEDY}")
        if location or self._edits_search_path or not statement.guarded:
            self.warnings.append(f"{where} imports {name}, which is neither in the zip nor on the 2020 platform")

    def _in_named_folders(self, parts: list[str]) -> Path | None:
        """Look in the folders outside that the code spells out."""
        for text in sorted(self._strings):
            for place in self._places_outside(text):
                if os.path.isdir(place) and (found := module_files(place, parts)):
                    return found[0]
        return None

    def _places_outside(self, text: str) -> list[Path]:
        places = [Path(os.path.normpath(base / os.path.expanduser(text))) for base in (self.folder, Path.cwd())]
        return [place for place in places if "/" in text and not place.is_relative_to(self.folder)]

    def _follow_anywhere_inside(self, parts: list[str]) -> bool:
        """Any folder or zip of the submission may be the one that the code adds to sys.path."""
        packed = {self.folder / name for name in self.files} | set(self._named(self.folder))
        places = {parent for path in packed for parent in [path, *path.parents] if parent.is_relative_to(self.folder)}
        found = False
        for place in sorted(places):
            if place.is_dir():
                found |= self._follow_module(place, parts)
            elif zipfile.is_zipfile(place) and importlib.machinery.PathFinder.find_spec(parts[0], [str(place)]):
                self.follow(place)
                found = True
        return found

    def _follow_named_files(self) -> None:
        """Code is packed. Other hidden files may hold secrets, so the user decides."""
        for path in self._named(self.folder):
            name = path.relative_to(self.folder).as_posix()
            if path.suffix == ".py" and self._loads_files:
                self.follow(path)
            elif not path.is_dir() and name not in self.files:
                raise InputError(
                    f"the code names {path}, but a zip leaves out hidden files, broken links, results and data:"
                    " rename or move it to have it packed, or remove it"
                )
        packed = {Path(name).name for name in self.files}
        scripts = [text for text in self._strings if self._loads_files and Path(text).suffix == ".py"]
        for text in sorted(scripts):
            if Path(text).name not in packed or any(map(os.path.isfile, self._places_outside(text))):
                raise InputError(f"the code loads {text}, which is outside its folder: {REMEDY}")

    def _named(self, folder: Path) -> Iterator[Path]:
        """The files and folders whose path is made of words from the code's strings."""
        words = {word for text in self._strings for word in text.split("/")} - SYSTEM_LITTER
        for path in sorted(folder.iterdir()):
            if path.name in words:
                yield path
                if path.is_dir() and path.resolve() not in [folder.resolve(), *folder.resolve().parents]:
                    yield from self._named(path)


def _location(name: str) -> Path | None:
    """Where this Python would find a module: on PYTHONPATH, in an editable install, or among installed packages."""
    try:
        spec = importlib.util.find_spec(name)
    except ImportError, ValueError:
        return None
    if spec is None:
        return None
    return Path(spec.origin or next(iter(spec.submodule_search_locations or []), name))
