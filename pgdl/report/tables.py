"""Writes tables as CSV."""

import csv
import functools
import io
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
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

    @functools.cache
    def around(task: str, model: str) -> tuple[str, str]:
        gaps, columns, *_ = known.get(task, Known())
        further = [gaps.get(model), *(columns.get(name, {}).get(model) for name in names)]
        return _line([task, model]).removesuffix("\n"), _line(["", *further])

    lines = [_line([*header, *(f"hp_{name}" if name in header else name for name in names)])]
    for start, rows in itertools.groupby(values, lambda value: value[:2]):
        measure = _line(start).removesuffix("\n")
        for *_, task, model, value in rows:
            before, after = around(task, model)
            lines.append(f"{measure},{before},{value}{after}")
    write_text(out / VALUES, "".join(lines))


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    write_text(path, "".join(map(_line, rows)))


def _line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(map(_cell, cells))
    return text.getvalue().removesuffix("\r\n") + "\n"


def _cell(value: object) -> object:
    if isinstance(value, str) and not re.fullmatch(r"-[0-9.]+(e-?[0-9]+)?", value):
        # A spreadsheet would run a name that starts like a formula.
        return "'" + value if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if value != value else value
