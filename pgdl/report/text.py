"""Users' text on a page: kept as text, and cut where it would make the page too large."""

from collections.abc import Sequence
from html import escape

from pgdl_scoring import page
from pgdl_scoring.page import tag

MOST_CELLS = 20_000
MOST_NOTES = 100
MOST_FAILURES = 20
LONGEST_NOTE = 1500
LONGEST_FAILURE = 6000


def clipped(text: str, length: int) -> str:
    """On one line. The middle goes, since names often differ only at their ends."""
    return "".join(letter if letter.isprintable() else " " for letter in page.shortened(text, length))


def link(text: str, target: str) -> str:
    return f'<a href="{escape(target)}">{escape(text)}</a>'


def downloads(*names: str) -> str:
    return f'<p class="files">{" ".join(link(name.rpartition("/")[2], name) for name in names)}</p>'


def long_table(rows: Sequence[Sequence[str]], links: Sequence[str] = ()) -> str:
    """`links` has the target of each row's first cell."""
    kept = 1 + max(1, MOST_CELLS // len(rows[0]))
    rest = tag("p", f"The other {len(rows) - kept:,} rows are in the CSV files.") if len(rows) > kept else ""
    return page.table(rows[:kept], links=links) + rest


def paragraphs(notes: Sequence[str]) -> list[str]:
    rest = [f"And {len(notes) - MOST_NOTES:,} more, which the command printed."] if len(notes) > MOST_NOTES else []
    return [tag("p", page.shortened(note, LONGEST_NOTE)) for note in [*notes[:MOST_NOTES], *rest]]


def failures(problems: Sequence[str]) -> list[str]:
    """Each problem's first line names the models, and its last the cause. A traceback lies between them."""
    parts = []
    for problem in problems[:MOST_FAILURES]:
        first, *rest = problem.splitlines()
        cause = tag("code", page.shortened(rest[-1], LONGEST_NOTE)) if rest else ""
        lines = tag("pre", page.shortened("\n".join(rest), LONGEST_FAILURE))
        traceback = f"<details><summary>Traceback</summary>{lines}</details>" if len(rest) > 1 else ""
        parts.append(f'<div class="failure">{tag("p", page.shortened(first, 300))}{cause}{traceback}</div>')
    if len(problems) > MOST_FAILURES:
        parts.append(tag("p", f"And {len(problems) - MOST_FAILURES:,} more, which the command printed."))
    return [tag("h2", "What failed"), *parts] if parts else []
