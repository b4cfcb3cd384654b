"""Draws a plot for a paper, with matplotlib."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pgdl_ingestion.files import replacing

from .plots import COLOURS, SYMBOLS, Intervals, Models, Scatter

MARKERS = dict(zip(SYMBOLS, "osD", strict=True))
STYLE = {
    "axes.formatter.limits": (-3, 4),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # conferences refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "pgdl",
}
UNDATED = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
LETTER = 0.085  # inches


def draw(drawing: Intervals | tuple[Scatter, Models], paths: Sequence[Path]) -> None:
    """The same plot gives the same bytes, whatever the user's own matplotlib settings."""
    with matplotlib.style.context(STYLE, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _intervals(drawing) if isinstance(drawing, Intervals) else _scatter(*drawing)
        for path in paths:
            with replacing(path) as partial:
                figure.savefig(partial, metadata=UNDATED[path.suffix])


def _scatter(plot: Scatter, models: Models) -> Figure:
    colouring = models.colourings[0]
    labels = [_plain(group.label) for group in colouring.groups]
    legend_width = 0.6 + LETTER * max(map(len, [colouring.name, *labels])) if colouring.name else 0.15
    figure, axes = _figure(0.8, legend_width, max(2.5, 0.2 * len(labels)))
    gaps, values, lines = np.array(models.gaps), np.array(plot.values), []
    for index, group in enumerate(colouring.groups):
        rows = np.equal(colouring.of_model, index) & ~np.isnan(values)
        size = 2.5 if len(gaps) > 200 else 5
        lines += axes.plot(gaps[rows], values[rows], MARKERS[group.symbol], color=group.colour, ms=size, mew=0)
        if plot.bounds:
            axes.vlines(gaps[rows], *np.array(plot.bounds)[rows].T, color=group.colour, linewidth=0.6)
    if plot.bounds:
        axes.axline((gaps[0], gaps[0]), slope=1, color="grey", linestyle=":")
    axes.set(xlabel=_plain(models.title), ylabel=_plain(plot.title), yscale="log" if plot.is_log else "linear")
    if colouring.name:
        axes.legend(lines, labels, title=_plain(colouring.name), loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _intervals(plot: Intervals) -> Figure:
    figure, axes = _figure(0.2 + LETTER * max(map(len, plot.names)), 0.15, 0.2 + 0.2 * len(plot.names))
    values, lows, highs = np.array(plot.intervals).T
    rows = np.arange(len(values))
    axes.hlines(rows, lows, highs, color=COLOURS[0], linewidth=1)
    axes.plot(values, rows, "o", color=COLOURS[0], markersize=5)
    axes.axvline(plot.chance, color="grey", linestyle=":")
    axes.text(plot.chance, 1.02, "chance", color="grey", ha="center", transform=axes.get_xaxis_transform())
    axes.set_yticks(rows, list(map(_plain, plot.names)))
    axes.set(xlabel=plot.title, ylim=(len(rows) - 0.5, -0.5))
    return figure


def _figure(left: float, right: float, height: float) -> tuple[Figure, Axes]:
    """With margins in inches, since matplotlib's own layout would take twice as long."""
    across, up = left + 3.4 + right, height + 0.9
    figure = Figure((across, up))
    return figure, figure.add_axes((left / across, 0.62 / up, 3.4 / across, height / up))


def _plain(text: str) -> str:
    return text.replace("$", r"\$")
