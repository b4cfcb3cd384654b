"""Reads a user's own sweep: one table of hyperparameters, accuracies and measures."""

import collections
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pgdl_scoring.files import ScoringError
from pgdl_scoring.grid import MAX_HYPERPARAMETERS, Grid

from .columns import SEED, STATE, STEP, roles
from .csv_tables import ACCURACY, GAP, ID, TEST, TRAIN, VALIDATION, Table, is_blank, matches, read_table
from .known import ONLY_TASK, Known

FINAL = f"final{ACCURACY}"
UNFINISHED = {
    "crashed",
    "fail",
    "failed",
    "killed",
    "pending",
    "preempted",
    "pruned",
    "running",
    "scheduled",
    "waiting",
}
MAX_GROUPS = 100


class Choices(NamedTuple):
    """Columns, by name. What is not chosen is worked out."""

    hyperparameters: Sequence[str] = ()
    measures: Sequence[str] = ()
    target: str | None = None
    group: str | None = None


class SweepTask(NamedTuple):
    runs: Grid  # its gaps are the target
    known: Known
    measures: dict[str, np.ndarray]  # NaN where a run has no value


class Sweep(NamedTuple):
    tasks: dict[str, SweepTask]
    notes: list[str]  # on how every row and column was taken


class Target(NamedTuple):
    columns: list[str]  # one, or two to subtract
    train: str | None
    is_gap: bool = False  # between two accuracies

    def values(self, table: Table) -> np.ndarray:
        first, *second = (_numbers(table, name) for name in self.columns)
        return np.asarray(first - second[0] if second else first)


def read_sweep(path: Path, choices: Choices) -> Sweep:
    named = [*choices.measures, *(name.strip() for name in (choices.target or "").split("-") if name)]
    heading = f"{TEST}|{VALIDATION}|{TRAIN}|{GAP}"
    wanted = "results: the columns train_acc and test_acc, or one that --target names"
    return sweep_of(read_table(path, heading, wanted, [*named, *filter(None, [choices.target])]), choices)


def sweep_of(table: Table, choices: Choices) -> Sweep:
    group = [choices.group] if choices.group else []
    table.require([*choices.hyperparameters, *choices.measures, *group])
    target = _target(table, choices.target)
    notes = [f"Target: {' minus '.join(target.columns)}."]
    table = _with_results(_last_epochs(table, notes), target, notes)
    names = table.columns.get(table.named(ID) or "", [])
    ids = names if len(set(names)) == len(table.lines) else [f"line {line}" for line in table.lines]
    gaps, train = target.values(table), _numbers(table, target.train) if target.train else None
    taken = [*target.columns, *filter(None, [target.train]), *group]
    tasks = {}
    for task, rows in _groups(table, choices.group).items():
        part = table.rows(rows)
        axes, measures, unused = roles(part, taken, choices.hyperparameters, choices.measures)
        if len(axes) > MAX_HYPERPARAMETERS:
            raise ScoringError(f"{table.path} has more than the limit of {MAX_HYPERPARAMETERS} hyperparameters")
        models = [ids[row] for row in rows]
        known = Known(
            dict(zip(models, gaps[rows].tolist(), strict=True)),
            {name: dict(zip(models, part.settings(name), strict=True)) for name in axes},
            axes,
            {} if train is None or np.isnan(train[rows]).any() else dict(zip(models, train[rows], strict=True)),
            "" if target.is_gap else " minus ".join(target.columns),
        )
        tasks[task] = SweepTask(known.grid(models), known, {name: part.floats(name) for name in measures})
        lines = [f"Hyperparameters: {', '.join(axes) or 'none'}."]
        if tasks_in := next((name for name in axes if matches(".*(task|dataset)", name)), None):
            lines.append(f"To judge each {tasks_in} apart, add --group {tasks_in}.")
        lines += [f"Not used ({reason}): {', '.join(columns)}." for reason, columns in unused.items()]
        for name, values in tasks[task].measures.items():
            if len(lacking := np.flatnonzero(np.isnan(values))):
                first = part.lines[lacking[0]]
                lines.append(
                    f"{name} is judged without {len(lacking)} of the runs, which lack it, as line {first} does."
                )
        notes += [f"{task}: {line}" if group else line for line in lines]
    if not any(task.measures for task in tasks.values()):
        raise ScoringError(f"{table.path}: found no column of measure values; name one with --measures")
    return Sweep(tasks, notes)


def _target(table: Table, chosen: str | None) -> Target:
    train = table.named(TRAIN)
    if chosen:
        differences = [[chosen[:at].strip(), chosen[at + 1 :].strip()] for at, mark in enumerate(chosen) if mark == "-"]
        columns = next((names for names in [[chosen], *differences] if set(names) <= set(table.columns)), [chosen])
        table.require(columns)
        return Target(columns, train)
    test = table.named(TEST, VALIDATION) or (table.named(FINAL) if train else None)
    train = train or (table.named(ACCURACY) if test else None)
    if train and test:
        return Target([train, test], train, is_gap=True)
    if gap := table.named(f"{GAP}(?<!loss)"):
        return Target([gap], train)
    raise ScoringError(
        f"{table.path} needs a column {'test_acc' if train else 'train_acc'}, or name what to predict with --target"
    )


def _numbers(table: Table, name: str) -> np.ndarray:
    """Accuracies as fractions, whether or not they are written as percentages."""
    numbers = table.floats(name)
    if matches(f"{TRAIN}|{TEST}|{VALIDATION}|{FINAL}|{ACCURACY}", name) and (
        rows := np.flatnonzero(~np.isnan(numbers)).tolist()
    ):
        numbers[rows] = table.rows(rows, [name]).accuracies(name)
    return numbers


def _last_epochs(table: Table, notes: list[str]) -> Table:
    """Logs such as Keras's have a row for each epoch of a run."""
    run = table.named(ID)
    step = next((name for name in table.columns if matches(STEP, name)), None)
    if not run or not step or not table.is_numeric(step):
        return table
    epochs = collections.defaultdict(list)
    for row, (name, number) in enumerate(zip(table.columns[run], table.floats(step), strict=True)):
        epochs[name].append((-math.inf if math.isnan(number) else number, row))
    counted = [sorted(number for number, _ in rows) for rows in epochs.values()]
    is_log = len(table.lines) >= 2 * len(epochs) and all(
        len(set(numbers)) == len(numbers) and numbers[0] == counted[0][0] for numbers in counted
    )
    seeds = [cells for name, cells in table.columns.items() if matches(SEED, name)]
    if not is_log or any(len({cells[row] for _, row in rows}) > 1 for cells in seeds for rows in epochs.values()):
        return table
    notes.append(f"Each {run} has several rows, of which that of its last {step} is used.")
    return table.rows([max(rows)[1] for rows in epochs.values()])


def _with_results(table: Table, target: Target, notes: list[str]) -> Table:
    states = [cells for name, cells in table.columns.items() if matches(STATE, name)]
    has_results = np.all([~np.isnan(table.floats(name)) for name in target.columns], 0)
    has_results &= [not any(cells[row].lower() in UNFINISHED for cells in states) for row in range(len(table.lines))]
    if not has_results.any():
        raise ScoringError(
            f"{table.path} has no results: none of its {len(table.lines)} runs finished with {target.columns[-1]}"
        )
    if len(lacking := np.flatnonzero(~has_results)):
        first = table.lines[lacking[0]]
        notes.append(
            f"Left out: {len(lacking)} of {len(table.lines)} runs, which did not finish with results, as line {first}."
        )
    return table.rows(np.flatnonzero(has_results).tolist())


def _groups(table: Table, column: str | None) -> dict[str, list[int]]:
    if not column:
        return {ONLY_TASK: list(range(len(table.lines)))}
    groups = collections.defaultdict(list)
    for row, name in enumerate(table.settings(column)):
        if is_blank(name):
            raise ScoringError(f"{table.path}, line {table.lines[row]}: {column} is empty, so the run has no task")
        groups[name].append(row)
    if len(groups) > MAX_GROUPS:
        raise ScoringError(f"{table.path}: {column} makes more than the limit of {MAX_GROUPS} tasks")
    return groups
