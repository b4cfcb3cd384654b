"""A fact is something outside a measure's arguments that it looked at, such as a file's content."""

import hashlib
import os
import stat
from typing import NamedTuple

CONTENT = "content"
EXISTENCE = "existence"
LISTING = "listing"
VARIABLE = "variable"
WORKING_FOLDER = "working folder"
ABSENT = "absent"


class Fact(NamedTuple):
    kind: str
    name: str  # an absolute path, or a variable's name

    def observe(self) -> str:
        """Text that changes whenever the fact does. For a file's content, it is the file's stamp."""
        if self.kind == VARIABLE:
            return hashed(os.environ.get(self.name))
        if self.kind == WORKING_FOLDER:
            return os.getcwd()
        try:
            if self.kind == LISTING:
                return hashed(sorted(set(os.listdir(self.name)) - {"__pycache__"}))
            status = os.stat(self.name)
        except (OSError, ValueError):
            return ABSENT
        if self.kind == CONTENT and stat.S_ISREG(status.st_mode):
            # Unlike the modification time, ctime cannot be set back.
            return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return stat.filemode(status.st_mode)[0]


def stamp(path: "str | os.PathLike[str]") -> str:
    return Fact(CONTENT, os.fspath(path)).observe()


def hashed(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
