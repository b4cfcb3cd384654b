"""Keeps calibrations in the user's cache, for all workers, models and runs."""

import contextlib
import fcntl
import hashlib
import json
import os
from pathlib import Path
from typing import Callable, Sequence

import numpy as np

from ..arrays import Array

Table = Sequence[Sequence[float]]


def saved(compute: Callable[[], Table], *inputs: Array) -> Table:
    """What `compute` makes of the inputs. One process computes it while the others wait."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "pgdl", "calibrations")
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context((folder / f"{_digest(inputs)}.json").open("a+"))
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError:  # a platform may let a submission write nowhere
            return compute()
        try:
            file.seek(0)
            table: Table = json.load(file)
        except ValueError:  # new, or cut short
            table = compute()
            file.truncate(0)
            json.dump(table, file)
        return table


def _digest(inputs: Sequence[Array]) -> str:
    digest = hashlib.sha256(np.__version__.encode())
    for code in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(code.read_bytes())
    for array in inputs:
        digest.update(repr((array.shape, array.dtype.str)).encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
