"""The page of results, as far as tables go. Functions take plain text and return HTML."""

from html import escape
from typing import Sequence

from .scores import Scores, TaskScore, summary
from .statistics import kendall_tau

STYLE = """
:root { --ink: #1c2330; --soft: #4a5468; --paper: white; --rule: #dde0e8; --mark: #fff1c9; --link: #0b62a4 }
@media screen and (prefers-color-scheme: dark) {
  :root { --ink: #e4e8f0; --soft: #b0b9c9; --paper: #14171d; --rule: #333a47; --mark: #4a3f17; --link: #7cbcf0;
          color-scheme: dark }
}
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 68em;
       margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h1 { font-size: 1.6em }
h2 { margin-top: 1.8em; border-bottom: 1px solid var(--rule) }
h3 { font-size: 1em; margin: 1.2em 0 .3em }
a { color: var(--link) }
h2 a { color: inherit; text-decoration: none }
p { color: var(--soft); max-width: 50em; margin: .6em 0 }
pre { background: #8882; padding: .7em; overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block; overflow-x: auto }
th, td { padding: .15em .7em; text-align: right; border-bottom: 1px solid var(--rule); white-space: nowrap }
th:first-child, td:first-child { text-align: left }
tr { scroll-margin: 30vh }
.marked, tr:target { background: var(--mark); font-weight: 600 }
.verdict { color: var(--ink); font-size: 1.1em; margin-bottom: 1em }
.failure { border-left: 3px solid #d55e00; padding-left: .8em; margin: 1em 0 }
.columns { display: flex; flex-wrap: wrap; gap: 0 3em }
.columns > div { max-width: 100% }
.columns p { max-width: 24em }
figure { margin: 1em 0; max-width: 660px }
select { max-width: 12em }
.controls, .files { display: flex; flex-wrap: wrap; gap: .2em 1.5em; font-size: .9em; overflow-wrap: anywhere }
@page { margin: 15mm }
@media print {
  body { font-size: 11px; margin: 0; padding: 0 }
  table { display: table }
  th, td { white-space: normal; padding: .15em .4em }
  th, td:first-child { overflow-wrap: anywhere; min-width: 3.6em }
  pre { white-space: pre-wrap }
  figure, tr, .failure, .columns > div { break-inside: avoid }
  h2, h3, h2 + p, h3 + p { break-after: avoid }
  .files { display: none }
}
"""
LONGEST_CELL = 100
MOST_PAIRS = 15
EXPLANATION = (
    "Scores are conditional mutual information x 100. Chance is the mean score of a random measure on the"
    " same grid; one random measure in twenty passes Chance 95%."
)


def tag(name: str, text: str) -> str:
    return f"<{name}>{escape(text)}</{name}>"


def shortened(text: str, length: int = LONGEST_CELL) -> str:
    return text if len(text) <= length else f"{text[: length // 2]}\N{HORIZONTAL ELLIPSIS}{text[1 - length // 2 :]}"


def table(rows: "Sequence[Sequence[str]]", marked: int = 0, links: Sequence[str] = ()) -> str:
    """Row 0 is the header. The next `marked` rows stand out, and `links` has a target for each row's first cell."""
    lines = ["<thead><tr>" + "".join(tag("th", shortened(cell)) for cell in rows[0]) + "</tr></thead>"]
    for index, row in enumerate(rows[1:]):
        cells = [escape(shortened(cell)) for cell in row]
        if index < len(links) and links[index]:
            cells[0] = f'<a href="{escape(links[index])}">{cells[0]}</a>'
        start = '<tr class="marked">' if index < marked else "<tr>"
        lines.append(start + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    return "<table>" + "\n".join(lines) + "</table>"


def columns(parts: Sequence[str]) -> str:
    return '<div class="columns">' + "".join(f"<div>{part}</div>" for part in parts) + "</div>"


def document(title: str, body: Sequence[str]) -> str:
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">'
    start = f'<!doctype html><html lang="en">{head}{tag("title", title)}<style>{STYLE}</style>'
    return "\n".join([start, tag("h1", title), *body, "</html>"])


def overview(scores: Scores) -> str:
    return table(summary(scores)) + tag("p", EXPLANATION)


def verdict(task: TaskScore) -> str:
    if task.values is None:
        return tag("p", "The time budget ran out, so this task and the average score 0.")
    p = "" if task.p_value is None else f" Permutation p-value: {task.p_value:.3f}."
    if task.p_value == 1 / (1 + task.shuffles):
        p += f" None of {task.shuffles} shuffles scored as well, which is the smallest p that they can show."
    return tag("p", f"Score {100 * task.score:.2f}, against {100 * task.chance:.2f} by chance.{p}")


def _pairs(task: TaskScore) -> str:
    ranked = sorted(task.pair_scores.items(), key=lambda item: item[1])
    rows = [[" & ".join(pair), f"{100 * score:.2f}"] for pair, score in ranked]
    least = sum(score == rows[0][1] for _, score in rows)
    text = "The least is the task's score. It shows how well the measure follows the hyperparameters that still vary."
    if len(rows) > MOST_PAIRS:
        text += f" These are the lowest {MOST_PAIRS} of {len(rows)} pairs."
    return table([["Held fixed", "Score"], *rows[:MOST_PAIRS]], marked=least) + tag("p", text)


def task_tables(task: TaskScore) -> "list[str]":
    if task.values is None:
        return []
    varying = {f"only {name}": name for name, values in task.grid.axes.items() if len(values) > 1}
    taus = [["Models that differ in", "Tau"]]
    for title, along in [("anything", None), *varying.items()]:
        tau = kendall_tau(task.grid, task.values, along)
        taus.append([title, "all tied" if tau is None else f"{tau:+.2f}"])
    return [
        tag("h3", "Score with two hyperparameters fixed") + _pairs(task),
        tag("h3", "Kendall's tau with the gap") + table(taus),
    ]


def results_page(scores: Scores) -> str:
    body = [overview(scores)]
    for name, task in scores.tasks.items():
        body += [tag("h2", name), verdict(task), columns(task_tables(task))]
    return document("Scores", body)
