"""The commands that run measures."""

import argparse
import sys
import textwrap
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from pgdl.locations import SAMPLE_SUBMISSION
from pgdl.report.terminal import print_problems, print_table
from pgdl.runs.settings import FOR_TASKS, MAX_SEEDS, OPTIONS, names, whole_number

from .arguments import SUBMISSION_HELP, AddCommand, add_settings, settings_of

if TYPE_CHECKING:
    from pgdl.report.comparison_page import Comparison
    from pgdl.report.ranking import Ranking
    from pgdl_ingestion.runner.task_runs import TaskRun

MAX_VALUES_SHOWN = 40


def add_commands(command: AddCommand) -> None:
    sub = command(run)
    sub.add_argument(
        "submission", nargs="?", default=SAMPLE_SUBMISSION, help=f"{SUBMISSION_HELP} (default: the sample)"
    )
    _add_settings(sub, "results")

    sub = command(compare)
    sub.add_argument("submissions", nargs="+", help=f"each {SUBMISSION_HELP}, or a finished run's folder")
    _add_settings(sub, "results/compare", but=["limit"])
    sub.add_argument("--seeds", type=whole_number(1, MAX_SEEDS), default=1, metavar="N", help="average over N seeds")

    _add_settings(command(reproduce), "results/reproduce", but=["limit"])

    sub = command(tune)
    _add_settings(sub, "results/tune", but=["limit", "no_figures"])
    sub.add_argument("--augmentations", type=names, default=[], metavar="A,B+C", help="default: the paper's eight")

    sub = command(measure)
    sub.add_argument(
        "models",
        type=Path,
        nargs="+",
        metavar="MODEL",
        help="a .keras, .h5 or .onnx file, a hub's folder, or any with --load",
    )
    sub.add_argument(
        "--measure", action="append", metavar="NAME", help=f"{SUBMISSION_HELP}; may be repeated (default: gap_estimate)"
    )
    _add_settings(sub, "results/measure", but=[*FOR_TASKS, "no_figures"])

    command(measures)


def run(options: Namespace) -> None:
    """Run a submission on every model, and score it."""
    from pgdl.analysis.one_run import OneRun, run_one
    from pgdl_ingestion.runner.results import reuse_notes
    from pgdl_scoring.scores import summary

    result, *_ = run_one(options.submission, settings_of(options))
    if not isinstance(result, OneRun):
        _show(options, result)
    runs, scores, _ = result.scored
    print_problems(result.problems)
    if scores.tasks:
        print_table(summary(scores))
    header, *values = _value_table([task for task in runs if task.task.name not in scores.tasks])
    if result.ranking:
        _show_ranking(result.ranking)
    elif values and (options.limit or len(values) <= MAX_VALUES_SHOWN):
        print_table([header, *values])
    print("", *result.notes, *reuse_notes(runs), sep="\n")
    reused = sum(task.reused for task in runs)
    print(f"Results: {options.out / 'report.html'}" + (f" ({reused} saved values reused)" if reused else ""))
    sys.exit(bool(result.problems))


def compare(options: Namespace) -> None:
    """Rank several measures, with intervals and a test against the best."""
    from pgdl.analysis import comparison
    from pgdl.runs.sources import with_names

    _show(options, comparison.compare(with_names(options.submissions), options.seeds, settings_of(options)))


def reproduce(options: Namespace) -> None:
    """Run the 2020 leaderboard's entries, beside their published scores on the real tasks."""
    from pgdl.analysis import comparison
    from pgdl.analysis.published import MISPRINT, PUBLISHED, beside_published, paper_table

    result = comparison.compare({name: name for name in PUBLISHED}, 1, settings_of(options))
    tables = filter(None, [beside_published(result.leaderboard), paper_table()])
    _show(options, result._replace(notes=[MISPRINT, *result.notes]), tables)


def tune(options: Namespace) -> None:
    """Search the augmentations' penalties, and write a submission with the best."""
    from pgdl.analysis import tuning

    penalties, scores, folder = tuning.tune(options.augmentations, settings_of(options))
    print_table(
        [
            ["Augmentation", "Paper", "Tuned"],
            *([n, str(tuning.PAPER.get(n, 0)), str(p)] for n, p in penalties.items()),
        ]
    )
    means = [None if None in column else sum(column) / len(column) for column in zip(*scores.values(), strict=True)]
    rows = [
        [name, *("-" if s is None else f"{100 * s:.2f}" for s in row)]
        for name, row in [*scores.items(), ("Average", means)]
    ]
    print()
    print_table([["Task", "Paper", "Fitted", "Left out"], *rows])
    print("\nFitted scores are optimistic. Left out is a task's score with penalties tuned on the other tasks alone.")
    print(f"Submission: {folder}")


def measure(options: Namespace) -> None:
    """Rank your own models by one or more measures."""
    from pgdl.runs.model_files import measure_files
    from pgdl.runs.sources import with_names

    named = with_names(options.measure or ["gap_estimate"])
    ranking, problems, notes = measure_files(named, options.models, settings_of(options))
    print_problems([f"error: {problem}" for problem in problems])
    if ranking.about:
        print_table(ranking.table())
        print("", *notes, sep="\n")
    sys.exit(bool(problems))


def measures(options: Namespace) -> None:
    """List the built-in measures."""
    from pgdl.runs.measure_names import describe
    from pgdl_measures.catalogue import MEASURES

    for name in MEASURES:
        summary, paper, defaults = describe(name)
        settings = ",".join(f"{key}={value}".lower() for key, value in defaults.items())
        print(f"{name}:{settings}" if settings else name)
        print(textwrap.indent(textwrap.fill(f"{summary} [{paper}]", 96), "    "))


def _value_table(runs: Sequence[TaskRun]) -> list[list[str]]:
    from pgdl.report.estimates import TITLES, cells, estimates_in

    estimates = [estimates_in([run]) for run in runs]
    rows = [["Model", "Value", *TITLES]]
    for run, found in zip(runs, estimates, strict=True):
        for model, value in run.values.items():
            rows.append([f"{run.task.name}/{model}", f"{value:.8g}", *cells(found.get(model))])
    return rows if any(estimates) else [row[:2] for row in rows]


def _show(options: Namespace, result: Comparison, further_tables: Iterable[list[list[str]]] = ()) -> NoReturn:
    from pgdl.report.verdicts import verdict

    print_problems(result.problems)
    if result.leaderboard.has_results or not result.ranking:
        print_table(result.leaderboard.table())
    if sentence := verdict(result.leaderboard):
        print(f"\n{sentence}")
    for table in further_tables:
        print()
        print_table(table)
    if result.ranking:
        _show_ranking(result.ranking)
    print("", *result.notes, f"Results: {options.out / 'report.html'}", sep="\n")
    sys.exit(bool(result.problems))


def _show_ranking(ranking: Ranking) -> None:
    header, *rows = ranking.table()
    if rows:
        print()
        print_table([header, *rows[:MAX_VALUES_SHOWN]])
        if len(rows) > MAX_VALUES_SHOWN:
            print(f"and {len(rows) - MAX_VALUES_SHOWN} more, in the report")
        print("", *ranking.notes(), sep="\n")


def _add_settings(sub: argparse.ArgumentParser, out: str, but: Sequence[str] = ()) -> None:
    add_settings(sub, *(name for name in OPTIONS if name not in but))
    sub.set_defaults(out=Path(out))
