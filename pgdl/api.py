"""pgdl for scripts and notebooks. Tables are pandas DataFrames, and scores are from 0 to 100."""

import contextlib
import math
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.outcomes import Outcome
from pgdl_measures.gap.result import GapEstimate, read_estimate
from pgdl_scoring.files import ScoringError, model_id
from pgdl_scoring.predictions import in_grid_order, read_predictions
from pgdl_scoring.reference import find_references, read_reference
from pgdl_scoring.scores import Scorer, Scores, score_folders

from .analysis import comparison
from .analysis.one_run import run_one
from .analysis.sweeps import rank_sweep
from .backends.model_files import extras_named
from .backends.reading import Reading
from .data.checkpoints import read_checkpoints
from .data.csv_tables import Table, table_of
from .data.own_data import open_own_data
from .data.sweep import Choices, read_sweep, sweep_of
from .locations import SAMPLE_DATA
from .report.leaderboard import Leaderboard
from .report.ranking import Ranking
from .report.verdicts import verdict
from .runs import live, model_files
from .runs.loaded_tasks import Task
from .runs.monitoring import Monitor
from .runs.settings import FOR_TASKS, MAX_SEEDS, Settings, from_keywords, parsed, reading_of, whole_number
from .runs.sources import Source, named
from .runs.tasks import is_sweep

if TYPE_CHECKING:
    from torch import nn

__all__ = [
    "GapEstimate", "InputError", "Monitor", "ScoringError", "Task", "compare", "estimate_gap", "load_task",
    "load_weights", "measure", "measure_files", "run", "score",
]  # fmt: skip

Folder = str | os.PathLike[str]


def load_task(name: str | None = None, data: Folder = SAMPLE_DATA, **settings: object) -> Task:
    """A sweep takes the settings `images`, `load` and `hyperparameters`."""
    return Task(from_keywords({**settings, "data": data, "tasks": name}))


def run(submission: Source, data: Folder = SAMPLE_DATA, **settings: object) -> pd.DataFrame:
    """Measure every model. Returns a row for each: task, model, value, seconds, and the gap where it is known.

    A measure that returns several numbers gets a row for each, and a column `measure`. The settings are the options
    of `pgdl run`.
    """
    with _settings(settings, data) as checked:
        result, measured, tasks = run_one(submission, checked)
    _raise_for(result.problems)
    rows = []
    for name, (runs,) in measured.items():
        for one in runs:
            gaps = tasks.known[one.task.name].gaps
            for model, value in one.values.items():
                row = {"task": one.task.name, "model": model, "value": value, "seconds": one.outcomes[model].seconds}
                row |= {"gap": gaps[model]} if model in gaps else {}
                if estimate := read_estimate(one.outcomes[model].details):
                    row |= {"low": estimate.low, "high": estimate.high, "test_accuracy": estimate.test_accuracy}
                rows.append({"measure": name} | row if one.outcomes[model].parts else row)
    return pd.DataFrame(rows)


def score(
    values: pd.DataFrame | Folder,
    data: Folder = SAMPLE_DATA,
    hyperparameters: Sequence[str] = (),
    *,
    measures: Sequence[str] = (),
    target: str | None = None,
    group: str | None = None,
    test_size: int | None = None,
    incomplete: bool = False,
) -> pd.DataFrame:
    """Score a table with the columns task, model and value, or a folder of .predict files. A row for each task.

    Any other table, or a CSV file, is a sweep as `pgdl score` takes it. That gives its leaderboard, with what the
    command prints below it in `attrs["verdict"]` and `attrs["notes"]`.
    """
    choices = Choices(hyperparameters, measures, target, group)
    if isinstance(values, pd.DataFrame) and not {"task", "model", "value"} <= set(values.columns):
        return _leaderboard(*rank_sweep(sweep_of(_as_table(values), choices), incomplete, test_size))
    if not isinstance(values, pd.DataFrame) and is_sweep(Path(values)):
        if not Path(values).exists():
            raise InputError(f"{values} does not exist")
        return _leaderboard(*rank_sweep(read_sweep(Path(values), choices), incomplete, test_size))
    if isinstance(values, pd.DataFrame) and "measure" in values and values["measure"].nunique() > 1:
        parts = values.groupby("measure", sort=False)
        return pd.concat({name: score(rows, data, hyperparameters) for name, rows in parts}, names=["measure"])
    if is_sweep(Path(data)):
        scores = _score_sweep(values, Path(data), hyperparameters)
    elif isinstance(values, pd.DataFrame):
        scores = _score_table(values, Path(data))
    else:
        scores = score_folders(Path(data), Path(values))
    rows = {name: (100 * t.score, 100 * t.chance, 100 * t.chance_95, t.p_value) for name, t in scores.tasks.items()}
    if scores.average is not None:
        chance = float(np.mean([row[1] for row in rows.values()]))
        rows["average"] = scores.average, chance, math.nan, math.nan
    table = pd.DataFrame.from_dict(rows, "index", columns=["score", "chance", "chance_95", "p_value"])
    return table.rename_axis("task")


def compare(
    submissions: Sequence[Source] | Mapping[str, Source],
    data: Folder = SAMPLE_DATA,
    *,
    seeds: int = 1,
    **settings: object,
) -> pd.DataFrame:
    """A leaderboard, best first. Give a dict to choose the names. The settings are the options of `pgdl compare`.

    A sweep without gaps has none, so it gets what `measure_files` returns.
    """
    parsed("seeds", whole_number(1, MAX_SEEDS), seeds)
    with _settings(settings, data) as checked:
        board, ranking, problems, notes = comparison.compare(named(submissions), seeds, checked)
    _raise_for(problems)
    if ranking and not ranking.known.gaps:
        return _model_table(ranking)
    return _leaderboard(board, notes)


def measure(name: Source, model: object, x: object, y: object = None, **keywords: object) -> float | dict[str, float]:
    """One measure of your own model or model file, in this process. Pass arrays `x` and `y`, or any other data as `x`.

    The keywords are the measure's options, and what you declare: mean, std, resize, crop, output and layers.
    """
    return live.value_of(_outcome(name, model, x, y, keywords))


def estimate_gap(model: object, x: object, y: object = None, **keywords: object) -> GapEstimate:
    """The gap, its 90% interval and the test accuracy, in points. The arguments are those of `measure`."""
    estimate = read_estimate(_outcome("gap_estimate", model, x, y, keywords).details)
    assert estimate
    return estimate


def measure_files(
    measures: Source | Sequence[Source] | Mapping[str, Source],
    models: Sequence[Folder],
    images: Folder,
    **settings: object,
) -> pd.DataFrame:
    """Measure saved models in workers, as `pgdl measure` does. A row for each, with a column for each measure."""
    if strange := settings.keys() & FOR_TASKS:
        raise InputError(f"{min(strange)} is a setting for tasks, not for model files")
    paths = [Path(models)] if isinstance(models, str | os.PathLike) else [Path(model) for model in models]
    with _settings({**settings, "images": images}) as checked:
        ranking, problems, _ = model_files.measure_files(named(measures), paths, checked)
    _raise_for(problems)
    return _model_table(ranking)


def load_weights[Module: nn.Module](module: Module, path: Folder) -> Module:
    """Fill a torch module from a checkpoint or a safetensors file, without running code from it, and return it."""
    with extras_named():
        from .backends.pytorch import weight_files

    return weight_files.load_weights(module, Path(path))


def _outcome(name: Source, model: object, x: object, y: object, keywords: dict[str, object]) -> Outcome:
    reading = reading_of({key: keywords.pop(key, None) for key in Reading._fields})
    prepared = live.prepare_live(model, open_own_data(x, y), reading)
    with live.opened(name, keywords) as function:
        return live.outcome_of(function, prepared)


def _leaderboard(board: Leaderboard, notes: list[str]) -> pd.DataFrame:
    names = pd.Index([entry.name for entry in board.entries], name="measure")
    table = pd.DataFrame(board.numbers(), names, board.columns()[1:])
    table.attrs = {"verdict": verdict(board), "notes": notes}
    return table


def _as_table(frame: pd.DataFrame) -> Table:
    """Its lines are numbered as the rows are by `iloc`."""
    frame = frame.reset_index(drop=not any(frame.index.names))
    cells = frame.astype(object).where(frame.notna(), "").to_numpy()
    rows = {number: [str(cell).strip() for cell in row] for number, row in enumerate(cells)}
    return table_of("the table", list(map(str, frame.columns)), rows)


def _model_table(ranking: Ranking) -> pd.DataFrame:
    values = pd.DataFrame({column.name: column.values for column in ranking.columns})
    table = values.join(pd.DataFrame.from_dict(ranking.about, "index"))
    for column in ranking.columns:
        if column.estimates:
            estimates = pd.DataFrame(list(column.estimates.values()), list(column.estimates))
            table = table.join(estimates.drop(columns="gap").add_prefix(f"{column.name}_"))
    return table.rename_axis("model")


@contextlib.contextmanager
def _settings(keywords: Mapping[str, object], data: Folder = SAMPLE_DATA) -> Iterator[Settings]:
    """Without `out`, nothing is kept."""
    if keywords.get("scheduler") and not keywords.get("out"):
        raise InputError("with a scheduler, give `out`: a folder that its workers can see")
    with tempfile.TemporaryDirectory() as scratch:
        unkept = {} if keywords.get("out") else {"out": scratch, "no_figures": True}
        yield from_keywords({**keywords, "data": Path(data), **unkept})


def _raise_for(problems: list[str]) -> None:
    if problems:
        raise InputError("\n\n".join(problems))


def _score_table(table: pd.DataFrame, data: Path) -> Scores:
    references = find_references(data)
    tasks = {}
    for name, values in _values_by_task(table).items():
        if name not in references:
            raise ScoringError(f"found no model_configs.json for {name} in {data}")
        grid = read_reference(references[name])
        tasks[name] = Scorer(grid)(in_grid_order(grid, values, f"the table's {name}"))
    return Scores(tasks, complete=bool(tasks) and len(tasks) == len(references))


def _score_sweep(values: pd.DataFrame | Folder, data: Path, hyperparameters: Sequence[str]) -> Scores:
    name, _, _, scorer, why = read_checkpoints(data, hyperparameters)
    if not scorer:
        raise ScoringError(f"{name} cannot be scored: {why}")
    if isinstance(values, pd.DataFrame):
        return Scores({name: scorer(in_grid_order(scorer.grid, _values_by_task(values).get(name, {}), "the table"))})
    return Scores({name: scorer(read_predictions(Path(values, f"{name}.predict"), scorer.grid))})


def _values_by_task(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    tasks = {}
    for name, rows in table.groupby("task", sort=False):
        tasks[name] = dict(zip(map(model_id, map(str, rows["model"])), rows["value"].tolist(), strict=True))
        if len(tasks[name]) < len(rows):
            raise ScoringError(f"the table has a model of {name} twice")
    return tasks
