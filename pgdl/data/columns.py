"""Tells what each column of a sweep is, by its name and by its values."""

import collections
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from .csv_tables import ACCURACY, BOOKKEEPING, GAP, Table, matches

STATE = "state|status"
MESSAGE = ".*(error|exception|message|traceback)"
STEP = "epoch|(trainer)?(global)?step"
SEED = "(random|rng|init|data|train|manual)?seed|random(state)|rep(eat|licate|etition)?"
# What Weights & Biases, MLflow, Optuna and Keras write of a run besides its settings and results.
TRACKED = (
    f"{BOOKKEEPING}|{STATE}|{STEP}|{SEED}|index|number|notes|user|tags|group|jobtype|sweep|agent|hostname|description"
    "|commit|github|gpu(count|type)|updated|timestamp|wandb.*|datetime(start|complete)|experimentid|artifacturi"
    "|source(type|name)|(elapsed|wall|train(ing)?)(time|s|sec|seconds)|elapsed|time|(best|stopped|last)epoch"
    "|(checkpoint|ckpt)(path|file|dir)?|modelkey"
)
USUAL_HYPERPARAMETERS = (
    "(base|max|peak|init(ial)?)?(lr|learningrate)|wd|weightdecay|l2(reg)?|dropout(p|rate|prob)?|momentum|bs|batchsize"
    "|width|depth|(n|num)?(layers|epochs|blocks|units|heads)|hidden(size|dim)?|labelsmoothing|warmup(steps|epochs)?"
    "|beta[12]|model|arch(itecture)?|optimi[sz]er"
)
DECLARED_HYPERPARAMETER = re.compile(r"(config|hparams|hp)[./]|(params|hp|hparams)[._/]", re.IGNORECASE)
DECLARED_RESULT = re.compile(r"(metrics|summary)[./]", re.IGNORECASE)
DECLARED_BOOKKEEPING = re.compile(r"tags\.|system_attrs_|_")
HELD_OUT = (
    rf"(best|final)?((test|val|valid|validation|eval)({ACCURACY}|loss|err|f1|auc).*"
    rf"|({ACCURACY}|loss|err|error)(test|val)|{ACCURACY}|{GAP})"
)
MOST_LEVELS = 12  # of an unnamed numeric hyperparameter, outside a complete grid


class Roles(NamedTuple):
    hyperparameters: list[str]
    measures: list[str]
    unused: dict[str, list[str]]  # by the reason


def roles(table: Table, taken: Sequence[str], hyperparameters: Sequence[str], measures: Sequence[str]) -> Roles:
    """Those that are named stay as they are, and the `taken` have a role already."""
    unused: dict[str, list[str]] = collections.defaultdict(list)
    free: list[str] = []
    for name in table.columns:
        if name not in (*taken, *hyperparameters, *measures):
            (unused[reason] if (reason := _why_unused(table, name)) else free).append(name)
    if not hyperparameters:
        hyperparameters = _hyperparameters(table, free)
    found = []
    for name in free:
        if name in hyperparameters:
            continue
        if not table.is_numeric(name):
            unused["text"].append(name)
        elif measures or DECLARED_HYPERPARAMETER.match(name) or matches(USUAL_HYPERPARAMETERS, name):
            unused["not chosen"].append(name)
        else:
            found.append(name)
    return Roles(list(hyperparameters), list(measures or found), dict(unused))


def _why_unused(table: Table, name: str) -> str | None:
    is_objective = re.fullmatch(r"value(s?_.+)?", name) and "number" in table.columns  # Optuna's
    if len(set(table.columns[name])) == 1:
        return "the same in every run"
    if not table.is_numeric(name) and (len(set(table.columns[name])) == len(table.lines) or matches(MESSAGE, name)):
        return "text"
    if DECLARED_HYPERPARAMETER.match(name):
        return "bookkeeping" if matches(SEED, name) else None
    if is_objective or matches(HELD_OUT, name):
        return "results, which would give the target away"
    if matches("model", name) and len(set(table.columns[name])) <= len(table.lines) / 2:
        return None
    return "bookkeeping" if DECLARED_BOOKKEEPING.match(name) or matches(TRACKED, name) else None


def _hyperparameters(table: Table, free: list[str]) -> list[str]:
    """Those that say so, and any others that behave like a part of the sweep's design."""
    count = len(table.lines)
    named = [name for name in free if DECLARED_HYPERPARAMETER.match(name) or matches(USUAL_HYPERPARAMETERS, name)]
    repeating = [name for name in free if len(set(table.columns[name])) <= count / 2]
    texts = [name for name in repeating if name not in named and not table.is_numeric(name)]
    doubtful = [name for name in repeating if name not in (*named, *texts) and not DECLARED_RESULT.match(name)]
    if any(map(DECLARED_HYPERPARAMETER.match, free)):  # a tracker that marks some marks them all
        named, doubtful = [name for name in named if DECLARED_HYPERPARAMETER.match(name)], []
    cells = {name: table.settings(name) for name in (*named, *texts, *doubtful)}
    chosen = [name for name in (*named, *texts) if len(set(cells[name])) > 1]
    grid: list[str] = []
    for name in (*chosen, *doubtful):
        if len(set(cells[name])) > 1 and _is_balanced([cells[axis] for axis in (*grid, name)]):
            grid.append(name)
    rest = [name for name in chosen if name not in grid]
    if len(grid) > 1 and all(name in repeating and _follows(cells[name], [cells[a] for a in grid]) for name in rest):
        chosen = grid
    else:
        chosen += [name for name in doubtful if _looks_drawn(cells[name])]
    # Of columns that part the runs alike, such as a task's name and its data's, no one could change alone.
    firsts: dict[object, str] = {}
    for name in chosen:
        firsts.setdefault(_parting(cells[name]) if name in repeating else name, name)
    return [name for name in free if name in firsts.values()]


def _parting(column: list[str]) -> tuple[int, ...]:
    numbers: dict[str, int] = {}
    return tuple(numbers.setdefault(cell, len(numbers)) for cell in column)


def _is_balanced(columns: list[list[str]]) -> bool:
    """Whether every combination of their values occurs, and as often as any other."""
    counts = collections.Counter(zip(*columns, strict=True))
    return len(counts) == math.prod(len(set(column)) for column in columns) and len(set(counts.values())) == 1


def _follows(column: list[str], others: list[list[str]]) -> bool:
    return len(set(zip(column, *others, strict=True))) == len(set(zip(*others, strict=True)))


def _looks_drawn(column: list[str]) -> bool:
    """From a few choices, each about as often. A rounded measure has rare values at its ends."""
    counts = collections.Counter(column).values()
    return 1 < len(counts) <= MOST_LEVELS and min(counts) >= max(2, len(column) / len(counts) / 3)
