"""Writes tables as CSV."""

import csv
import functools
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pgdl.data.known import Known
from pgdl_scoring.files import write_text

VALUES = "values.csv"


class Value(NamedTuple):
    measure: str
    repeat: int
    task: str
    model: str
    value: float


def write_values(out: Path, values: Iterable[Value], known: Mapping[str, Known]) -> None:
    """With each model's gap and hyperparameters, from what is `known` of its task."""
    names = list(dict.fromkeys(name for task in known.values() for name in task.columns))
    header = [*Value._fields, "gap"]

    def rows() -> Iterator[Sequence[object]]:
        yield [*header, *(f"hp_{name}" if name in header else name for name in names)]
        for value in values:
            gaps, columns, *_ = known.get(value.task, Known())
            yield [*value, gaps.get(value.model), *(columns.get(name, {}).get(value.model) for name in names)]

    write_csv(out / VALUES, rows())


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    write_text(path, text.getvalue())


@functools.lru_cache(2**16, typed=True)  # names and settings repeat in every row
def _cell(value: object) -> object:
    if isinstance(value, str) and not re.fullmatch(r"-[0-9.]+(e-?[0-9]+)?", value):
        # A spreadsheet would run a name that starts like a formula.
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if value != value else value
