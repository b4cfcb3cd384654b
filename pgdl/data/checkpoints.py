"""A sweep as a task: a CSV with a row for each checkpoint."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pgdl.stats.replicates import MetricOfMeans, Settings
from pgdl_scoring.files import ScoringError
from pgdl_scoring.grid import make_grid
from pgdl_scoring.scores import Scorer

from .columns import SEED
from .csv_tables import ACCURACY, BOOKKEEPING, GAP, TEST, TRAIN, VALIDATION, Table, is_blank, matches, read_table
from .known import Known

CHECKPOINT = r"(checkpoint|ckpt)(path|file|dir)?"
HELD_OUT = rf"{TEST}|{VALIDATION}|{GAP}|(test|val|valid|validation|eval)(loss|err|error)|(loss|err|error)(test|val)"
RESULTS = r".*(loss|err|error)"
MISSING = {"", "na", "n/a", "nan"}  # other blanks, such as "none", could be a hyperparameter's value


class Checkpoint(NamedTuple):
    path: Path
    row: dict[str, object]  # without what was measured on held-out data
    train_accuracy: float | None


class Checkpoints(NamedTuple):
    name: str
    models: dict[str, Checkpoint]  # by the text in the table
    known: Known
    scorer: Scorer | None
    why_unscored: str


def read_checkpoints(path: Path, hyperparameters: Sequence[str] = ()) -> Checkpoints:
    table = read_table(path, CHECKPOINT, "a column named checkpoint")
    table.require(hyperparameters)
    column = table.named(CHECKPOINT) or ""
    ids, paths = table.columns[column], _paths(table, column, path.parent)
    train_name, test_name = table.named(TRAIN), table.named(TEST, VALIDATION)
    train_name = train_name or (table.named(ACCURACY) if test_name else None)  # alone, it could be either
    train, test = (_accuracies(table, name, ids) for name in (train_name, test_name))
    typed = {name: _typed(table, name) for name in table.columns if not matches(HELD_OUT, name)}
    models = {
        model: Checkpoint(paths[row], {name: cells[row] for name, cells in typed.items()}, train.get(model))
        for row, model in enumerate(ids)
    }
    free = [name for name in typed if matches("model", name) or not matches(f"{BOOKKEEPING}|{CHECKPOINT}", name)]
    axes = hyperparameters or table.repeating([name for name in free if not matches(f"{RESULTS}|{SEED}", name)])
    columns = {name: dict(zip(ids, table.settings(name), strict=True)) for name in dict.fromkeys([*axes, *free])}
    known = Known(
        {model: train[model] - test[model] for model in ids if model in train and model in test}, columns, axes, train
    )
    scorer, why = None, ""
    try:
        for name, accuracies in (("test_acc", test), ("train_acc", train)):
            if lacking := [model for model in ids if model not in accuracies]:
                raise ScoringError(f"{path} has no {name}" + (f" for {lacking[0]}" if accuracies else ""))
        scorer = _scorer(path, known)
    except ScoringError as error:
        why = str(error)
    return Checkpoints(re.sub(r"[:\n]", "_", path.stem), models, known, scorer, why)


def _scorer(path: Path, known: Known) -> Scorer:
    current = {name: list(known.columns[name].values()) for name in known.axes}
    grid = make_grid(str(path), dict(known.gaps), current, current)
    settings = Settings(grid)
    has_seeds = any(matches(SEED, name) for name in known.columns) and known.runs().axes.keys() == grid.axes.keys()
    if defect := (settings.grid if has_seeds else grid).defect():
        raise ScoringError(f"{defect}. If {', '.join(known.axes)} are not the grid's axes, give --hyperparameters")
    return Scorer(grid, MetricOfMeans(settings) if has_seeds else None)


def _paths(table: Table, column: str, folder: Path) -> list[Path]:
    lines: dict[Path, int] = {}
    for line, cell in zip(table.lines, table.columns[column], strict=True):
        if not cell:
            raise ScoringError(f"{table.path}, line {line}: {column} is empty")
        path = folder / os.path.expanduser(cell)
        if not os.path.lexists(path):  # as written on Windows
            path = folder / os.path.expanduser(cell.replace("\\", "/"))
        if lines.setdefault(path, line) != line:
            raise ScoringError(f"{table.path}: lines {lines[path]} and {line} both name the checkpoint {cell}")
    return list(lines)


def _accuracies(table: Table, name: str | None, ids: Sequence[str]) -> dict[str, float]:
    """Of the models that have one."""
    rows = [row for row, cell in enumerate(table.columns.get(name or "", [])) if not is_blank(cell)]
    return (
        dict(zip((ids[row] for row in rows), table.rows(rows).accuracies(name), strict=True)) if name and rows else {}
    )


def _typed(table: Table, name: str) -> Sequence[object]:
    """Numbers, or True and False, if that is all that the column holds. An empty cell is None."""
    cells = ["" if cell.lower() in MISSING else cell for cell in table.columns[name]]
    numbers = {cell: table.number(cell) for cell in cells if cell}
    if all(cell.lower() in ("true", "false") for cell in numbers):
        return [cell.lower() == "true" if cell else None for cell in cells]
    known = {cell: number for cell, number in numbers.items() if number is not None}
    if len(known) < len(numbers) or any(re.match("0[0-9]", cell) for cell in known):  # 007 is a name
        return [cell or None for cell in cells]
    kind = int if all(number == int(number) for number in known.values()) else float
    return [kind(known[cell]) if cell else None for cell in cells]
