"""Plotly charts for the reports. Figures are plain JSON, which spares each run the import of plotly.py."""

import importlib.util
import json
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

import numpy as np

from pgdl_measures.gap.result import GapEstimate
from pgdl_scoring.grid import Grid

COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f"]  # Okabe and Ito's


def library() -> str:
    spec = importlib.util.find_spec("plotly")
    assert spec and spec.origin
    code = Path(spec.origin).with_name("package_data").joinpath("plotly.min.js").read_bytes().decode()
    return f"<script>{code}</script>"


def scatter(grid: Grid, values: np.ndarray) -> str:
    """The measure against the gap, with a menu of hyperparameters to colour by."""
    hover = np.array(
        [
            f"<b>{_text(model)}</b><br>" + "<br>".join(map(_text, grid.describe(codes).split(", ")))
            for model, codes in zip(grid.ids, grid.codes.tolist(), strict=True)
        ]
    )
    varying = [name for name, labels in grid.axes.items() if len(labels) > 1]
    groups = [
        (name, f"{name} = {value}", code, grid.codes[:, list(grid.axes).index(name)] == code)
        for name in varying
        for code, value in enumerate(grid.axes[name])
    ] or [("", "", 0, np.full(len(values), True))]
    owners = [name for name, *_ in groups]
    traces: list[dict[str, object]] = [
        {
            "x": (100 * grid.gaps[rows]).tolist(),
            "y": values[rows].tolist(),
            "hovertext": hover[rows].tolist(),
            "hoverinfo": "text",
            "name": _text(title),
            "visible": name == owners[0],
            "mode": "markers",
            "marker": {"size": 9, "opacity": 0.85, "color": COLOURS[code % len(COLOURS)]},
        }
        for name, title, code, rows in groups
    ]
    buttons = [
        {
            "label": _text(f"Colour by {name}"),
            "method": "restyle",
            "args": ["visible", [o == name for o in owners]],
        }
        for name in varying
    ]
    layout = {
        "height": 380,
        "xaxis": _axis("Generalization gap (points of accuracy)"),
        "yaxis": _axis("Measure"),
        "updatemenus": [{"buttons": buttons, "x": 0, "y": 1.02, "xanchor": "left", "yanchor": "bottom"}],
    }
    return _figure(traces, layout)


def intervals(names: Sequence[str], scores: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> str:
    bars = {"array": (highs - scores).tolist(), "arrayminus": (scores - lows).tolist()}
    marker = {"size": 9, "color": COLOURS[0]}
    trace = {
        "x": scores.tolist(),
        "y": list(map(_text, names)),
        "mode": "markers",
        "marker": marker,
        "error_x": bars,
    }
    layout = {
        "height": 110 + 28 * len(names),
        "xaxis": _axis("Mean score, with its 95% interval") | {"rangemode": "tozero"},
        "yaxis": _axis("") | {"type": "category", "autorange": "reversed"},
    }
    return _figure([trace], layout)


def against_truth(estimates: Mapping[str, GapEstimate], gaps: Mapping[str, float]) -> str:
    """With each estimate's interval, and the line on which a perfect one would lie."""
    truths = [100 * gaps[model] for model in estimates]
    middles, lows, highs, _ = np.array(list(estimates.values())).T
    bars = {"array": (highs - middles).tolist(), "arrayminus": (middles - lows).tolist(), "thickness": 1, "width": 0}
    points = {
        "x": truths,
        "y": middles.tolist(),
        "error_y": bars,
        "hovertext": list(map(_text, estimates)),
        "name": "estimate",
        "mode": "markers",
        "marker": {"size": 8, "color": COLOURS[0]},
    }
    ends = [min(truths) - 1, max(truths) + 1]
    line = {"x": ends, "y": ends, "name": "exact", "mode": "lines", "line": {"dash": "dot", "color": COLOURS[-1]}}
    layout = {"height": 380, "xaxis": _axis("Generalization gap (points of accuracy)"), "yaxis": _axis("Estimate")}
    return _figure([points, line], layout)


def _axis(title: str) -> dict[str, object]:
    return {"title": {"text": title, "standoff": 12}, "automargin": True, "zeroline": False}


def _text(text: str) -> str:
    """Plotly reads tags in its labels."""
    return escape(text, quote=False)


def _figure(traces: list[dict[str, object]], layout: dict[str, object]) -> str:
    layout |= {"margin": {"t": 40, "r": 10, "b": 45, "l": 60}, "hovermode": "closest"}
    figure = {"data": traces, "layout": layout, "config": {"responsive": True, "displayModeBar": False}}
    safe = json.dumps(figure).replace("<", "\\u003c")
    return f'<div class="chart"></div><script>Plotly.newPlot(document.currentScript.previousSibling, {safe})</script>'
