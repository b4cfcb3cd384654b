"""report.html for a comparison or a sweep, and the files that it links to."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pgdl.data.known import ONLY_TASK, Known
from pgdl_scoring import page
from pgdl_scoring.files import write_text
from pgdl_scoring.page import tag

from .figure_files import LEADERBOARD_FIGURE, files_of, scatter_files
from .gallery import MOST_PLOTS, Gallery, Series
from .latex import LATEX, write_latex
from .leaderboard import STATISTICS, TITLES, Entry, Leaderboard
from .plots import LONGEST_LABEL, Intervals
from .ranking import Ranking
from .run_page import score_tables
from .tables import VALUES, write_csv
from .text import clipped, downloads, failures, link, long_table, paragraphs
from .verdicts import verdict

CSV = "leaderboard.csv"
MOST_INTERVALS = 30  # which fit a printed page
EXPLANATION = (
    "The interval is for the mean score that these grids would give on average if they were trained again; it says"
    " nothing of other tasks. A small p means that the measure is worse than the best on these grids."
)


class Comparison(NamedTuple):
    leaderboard: Leaderboard
    ranking: Ranking | None  # of a sweep's models
    problems: list[str]
    notes: list[str]


def comparison_files(measures: Iterable[str], tasks: Iterable[str]) -> list[str]:
    return [CSV, LATEX, VALUES, "report.html", *files_of(LEADERBOARD_FIGURE), *scatter_files(measures, tasks)]


def write_comparison(
    title: str,
    comparison: Comparison,
    series: Sequence[Series],
    known: Mapping[str, Known],
    out: Path,
    figure_cache: Path | None,
) -> None:
    """All but the values."""
    board = comparison.leaderboard
    rows = [[entry.name, *numbers] for entry, numbers in zip(board.entries, board.numbers(), strict=True)]
    write_csv(out / CSV, [board.columns(), *rows])
    if board.has_results:
        write_latex(out, board.table())
    places = {entry.name: place for place, entry in enumerate(board.entries)}
    gallery = Gallery(sorted(series, key=lambda one: places[one.measure]), known, figure_cache)
    write_text(out / "report.html", page.document(f"pgdl: {title}", _body(comparison, gallery, list(known))))
    gallery.write_figures(out)


def _body(comparison: Comparison, gallery: Gallery, tasks: Sequence[str]) -> list[str]:
    board, ranking, problems, notes = comparison
    sections = [_section(entry, gallery, dict(zip(tasks, board.tasks, strict=True))) for entry in board.entries]
    links = [f"#measure-{place}" if section else "" for place, section in enumerate(sections)]
    body = [f'<p class="verdict">{tag("b", sentence)}</p>'] if (sentence := verdict(board)) else []
    if board.has_results:
        has_scores = any(entry.tasks for entry in board.entries)  # the statistics have a table of their own
        body += [long_table(board.table({} if has_scores else TITLES), links), downloads(CSV, LATEX, VALUES)]
    if plot := _intervals(board):
        body.append(gallery.intervals(plot))
    if any(not math.isnan(entry.low) for entry in board.entries):
        body.append(tag("p", EXPLANATION))
    body += failures(problems)
    if notes:
        body += [tag("h2", "Notes"), *paragraphs(notes)]
    if any(entry.statistics for entry in board.entries):
        body += [tag("h2", "Statistics, with 95% intervals"), tag("p", STATISTICS)]
        body.append(long_table(board.intervals(TITLES), links))
    if along := {name: name.partition(":")[2] for name in board.statistics() if name not in TITLES}:
        body += [tag("h3", "Granulated tau, by hyperparameter"), long_table(board.intervals(along), links)]
    if ranking:
        body += ranking.section()
    for place, (entry, section) in enumerate(zip(board.entries, sections, strict=True)):
        if section:
            body += [f'<h2 id="measure-{place}">{link(page.shortened(entry.name), "#")}</h2>', *section]
    if gallery.is_full:
        body.append(tag("p", f"A page has at most {MOST_PLOTS} plots, those of the best measures."))
    return body + gallery.ending()


def _section(entry: Entry, gallery: Gallery, columns: Mapping[str, str]) -> list[str]:
    """`columns` has each task's name in the leaderboard."""
    parts = []
    for task, column in columns.items():
        if not gallery.has(entry.name, task):
            continue
        runs = entry.tasks.get(column, [])
        parts += [] if task == ONLY_TASK else [tag("h3", page.shortened(column))]
        parts += [tag("p", f"The first of {len(runs)} seeds.")] if len(runs) > 1 else []
        parts += [page.verdict(runs[0])] if runs else []
        parts += gallery.scatter(entry.name, task)
        parts += [page.columns(score_tables(runs[0]))] if runs else []
    return parts


def _intervals(board: Leaderboard) -> Intervals | None:
    """Of the score if it has them, or else of tau."""
    if scored := [entry for entry in board.entries if not math.isnan(entry.low)][:MOST_INTERVALS]:
        scores = [(100 * float(entry.mean), 100 * float(entry.low), 100 * float(entry.high)) for entry in scored]
        chance = 100 * sum(runs[0].chance for runs in scored[0].tasks.values()) / len(board.tasks)
        return Intervals("Score, with its 95% interval", _names(scored), scores, chance)
    if ranked := [entry for entry in board.entries if entry.strength >= 0][:MOST_INTERVALS]:
        taus: list[tuple[float, float, float]] = [entry.statistics["kendall_tau"] for entry in ranked]
        return Intervals("Kendall's tau, with its 95% interval", _names(ranked), taus, 0)
    return None


def _names(entries: Sequence[Entry]) -> list[str]:
    return [clipped(entry.name, LONGEST_LABEL) for entry in entries]
