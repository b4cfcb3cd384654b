"""The command that scores values."""

from argparse import Namespace
from pathlib import Path

from pgdl.report.terminal import print_table
from pgdl.runs.settings import names, whole_number
from pgdl_ingestion.files import InputError

from .arguments import AddCommand, add_settings


def add_commands(command: AddCommand) -> None:
    sub = command(score)
    sub.add_argument(
        "reference", type=Path, help="a folder with the tasks' model_configs.json, or a CSV of your own sweep"
    )
    sub.add_argument("predictions", type=Path, nargs="?", help="a folder of .predict files")
    sub.add_argument("--out", type=Path, metavar="DIR", help="also write the scores and a page here")
    sub.add_argument(
        "--hyperparameters", type=names, default=[], metavar="A,B,C", help="the CSV's hyperparameter columns"
    )
    sub.add_argument("--measures", type=names, default=[], metavar="A,B", help="the CSV's measure columns")
    sub.add_argument("--target", metavar="COLUMN", help="what to predict: a column, or A-B (default: the gap)")
    sub.add_argument("--group", metavar="COLUMN", help="the column that separates the CSV's tasks")
    sub.add_argument("--test-size", type=whole_number(1), metavar="N", help="discount gaps that N examples cannot part")
    sub.add_argument("--incomplete", action="store_true", help="give the 2020 score on a grid with holes too")
    add_settings(sub, "no_figures")


def score(options: Namespace) -> None:
    """Score .predict files, or a CSV of your own sweep."""
    if options.predictions is None:
        _score_sweep(options)
    else:
        _score_predictions(options)


def _score_predictions(options: Namespace) -> None:
    from pgdl_ingestion.outputs import output_folder
    from pgdl_scoring.outputs import SCORE_FILES
    from pgdl_scoring.program import score_into
    from pgdl_scoring.scores import score_folders, summary

    if options.out:
        with output_folder(options.out, SCORE_FILES) as output, output.publishing(keep_others=True) as draft:
            scores = score_into(options.reference, options.predictions, draft)
    else:
        scores = score_folders(options.reference, options.predictions)
    print_table(summary(scores))


def _score_sweep(options: Namespace) -> None:
    from pgdl.analysis.sweeps import rank_sweep, series_in
    from pgdl.data.sweep import Choices, read_sweep
    from pgdl.report.comparison_page import Comparison, comparison_files, write_comparison
    from pgdl.report.leaderboard import STATISTICS
    from pgdl.report.tables import write_values
    from pgdl.report.verdicts import verdict
    from pgdl_ingestion.outputs import output_folder

    if not options.reference.is_file():
        raise InputError(f"{options.reference} is not a CSV file; to score .predict files, name their folder too")
    sweep = read_sweep(options.reference, Choices(*(getattr(options, name) for name in Choices._fields)))
    if options.out:
        series, known = list(series_in(sweep)), {name: task.known for name, task in sweep.tasks.items()}
        writes = comparison_files({one.measure for one in series}, known)
        with output_folder(options.out, writes, [options.reference]) as output, output.publishing() as draft:
            board, notes = rank_sweep(sweep, options.incomplete, options.test_size)
            title = f"measures compared on {options.reference.name}"
            cache = None if options.no_figures else output.private
            write_comparison(title, Comparison(board, None, [], notes), series, known, draft, cache)
            write_values(draft, (row for one in series for row in one.rows()), known)
    else:
        board, notes = rank_sweep(sweep, options.incomplete, options.test_size)
    print_table(board.table())
    print("", *filter(None, [verdict(board)]), *notes, STATISTICS, sep="\n")
    if options.out:
        print(f"Results: {options.out / 'report.html'}")
