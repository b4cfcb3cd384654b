"""A page's plots, and the tables of models that their points lead to."""

import importlib.util
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from pgdl.data.known import ONLY_TASK, Known
from pgdl_scoring import page
from pgdl_scoring.page import tag

from . import plots
from .estimates import Estimates
from .figure_files import LEADERBOARD_FIGURE, Drawing, figure_name, files_of, write_figures
from .plots import Intervals, Models
from .tables import Value
from .text import clipped, downloads

MOST_PLOTS = 100
MOST_MODELS = 2000  # in a plot
BYTES_FOR_MODELS = 2_000_000
GAP = "Generalization gap (points of accuracy)"


class Series(NamedTuple):
    """One measure on one task."""

    measure: str
    task: str
    values: Mapping[str, float]
    estimates: Estimates | None = None

    def rows(self) -> Iterator[Value]:
        return (Value(self.measure, 0, self.task, *item) for item in self.values.items())


class Gallery:
    def __init__(self, series: Sequence[Series], known: Mapping[str, Known], figure_cache: Path | None) -> None:
        """The first of `series` matter most. Large tasks are sampled, so that the page stays small.

        Without a folder for the `figure_cache`, there are no figure files.
        """
        plottable = (one for one in series if not known[one.task].gaps.keys().isdisjoint(one.values))
        self._series = {(one.measure, one.task): one for one in itertools.islice(plottable, MOST_PLOTS)}
        self._known = {task: known[task] for _, task in self._series}
        most = min(MOST_MODELS, BYTES_FOR_MODELS // (sum(map(self._bytes_for_a_model, self._known)) or 1))
        self._shown = {task: _sample(list(one.gaps), most) for task, one in self._known.items()}
        self._models = {task: _models(self._known[task], shown) for task, shown in self._shown.items()}
        self._drawings: dict[str, Drawing] = {}
        self._figure_cache = figure_cache
        self.is_full = next(plottable, None) is not None

    def has(self, measure: str, task: str) -> bool:
        return (measure, task) in self._series

    def scatter(self, measure: str, task: str) -> list[str]:
        """The measure against the gap, if it has a plot."""
        if not self.has(measure, task):
            return []
        series, shown, models = self._series[measure, task], self._shown[task], self._models[task]
        plot = plots.scatter(measure, np.array([series.values.get(model, math.nan) for model in shown]))
        if series.estimates:
            bounds = [series.estimates[model][1:3] if model in series.estimates else (0, 0) for model in shown]
            plot = plots.Scatter(plot.title, plot.values, bounds=bounds)
        options = "".join(tag("option", one.name) for one in models.colourings if one.name)
        controls = f"<label>Colour by <select>{options}</select></label>" if options else ""
        if plot.can_be_log:
            controls += f'<label><input type="checkbox"{" checked" * plot.is_log}> Log axis</label>'
        return [self._figure(figure_name(measure, task), (plot, models), 380, controls, list(self._known).index(task))]

    def intervals(self, plot: Intervals) -> str:
        return self._figure(LEADERBOARD_FIGURE, plot, 100 + 24 * len(plot.names))

    def write_figures(self, out: Path) -> None:
        if self._figure_cache:
            write_figures(self._drawings, out, self._figure_cache)

    def ending(self) -> list[str]:
        """What goes below all of the plots."""
        if not self._drawings:
            return []
        tables = [self._table(task, number) for number, task in enumerate(self._known)]
        spec = importlib.util.find_spec("plotly")  # importing it would slow every run
        assert spec and spec.origin
        code = [Path(spec.origin).with_name("package_data") / "plotly.min.js", Path(__file__).with_name("charts.js")]
        scripts = [f"const tasks = {_json(list(self._models.values()))}", *(path.read_text("utf-8") for path in code)]
        heading = [tag("h2", "Models"), tag("p", "A click on a point leads to its row.")] if tables else []
        return [*heading, *tables, *(f"<script>{script}</script>" for script in scripts)]

    def _figure(self, name: str, drawing: Drawing, height: int, controls: str = "", task: int = 0) -> str:
        self._drawings[name] = drawing
        plot = drawing if isinstance(drawing, Intervals) else drawing[0]
        chart = f'<div class="chart" style="height: {height}px"></div>'
        data = f'<script type="application/json">{_json(plot)}</script>'
        links = downloads(*files_of(name)) if self._figure_cache else ""
        return f'<figure data-task="{task}"><div class="controls">{controls}</div>{chart}{data}{links}</figure>'

    def _table(self, task: str, number: int) -> str:
        known, series = self._known[task], [one for one in self._series.values() if one.task == task]
        about = ["Model", *known.axes, known.target or "Gap"]
        rows = [[*about, *(one.measure for one in series)]]
        for model, gap in zip(self._shown[task], self._models[task].gaps, strict=True):
            values = [f"{one.values[model]:.6g}" if model in one.values else "-" for one in series]
            rows.append([model, *(known.columns[name][model] for name in known.axes), f"{gap:.4g}", *values])
        table = page.table(rows).replace("<table>", f'<table id="models-{number}" data-about="{len(about)}">', 1)
        title = "The plotted models" + ("" if task == ONLY_TASK else f" of {task}")
        return f"<details>{tag('summary', title)}{table}</details>"

    def _bytes_for_a_model(self, task: str) -> int:
        known = self._known[task]
        columns = [known.gaps.keys(), *(set(known.columns[name].values()) for name in known.axes)]
        cells = sum(len(tag("td", page.shortened(max(column, key=len))).encode()) + 3 for column in columns)
        return 50 + cells + 45 * sum(one == task for _, one in self._series)


def _sample(models: list[str], most: int) -> list[str]:
    if len(models) <= most:
        return models
    return [models[row] for row in np.sort(np.random.default_rng(0).choice(len(models), most, replace=False))]


def _models(known: Known, shown: Sequence[str]) -> Models:
    columns = {name: [known.columns[name][model] for model in shown] for name in known.axes}
    varying = {name: cells for name, cells in columns.items() if len(set(cells)) > 1} or {"": [""] * len(shown)}
    gaps = [known.gaps[model] * (1 if known.target else 100) for model in shown]
    title = clipped(known.target or GAP, 60)
    if len(shown) < len(known.gaps):
        title += f"\nof a random {len(shown):,} of the {len(known.gaps):,} models"
    return Models(title, gaps, [plots.colouring(name, cells) for name, cells in varying.items()])


def _json(content: object) -> str:
    return msgspec.json.encode(content).decode().replace("<", "\\u003c")
