"""What a plot shows, as plain data. The page draws it with Plotly, and the figure files with matplotlib."""

import math
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np

from .text import clipped

COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f"]  # Okabe and Ito's
RAMP = ["#6a3d9a", "#3b6fb6", "#21918c", "#5ec962", "#d9b800"]  # from low to high, on white or on black
SYMBOLS = ["circle", "square", "diamond"]
MOST_GROUPS = len(COLOURS) * len(SYMBOLS)
LONGEST_LABEL = 40
LOG_RATIO = 1000  # between the largest value and the smallest, from which the axis starts logarithmic
LARGEST_DRAWN = 1e100  # the libraries' own arithmetic overflows near the largest float


class Group(msgspec.Struct):
    label: str
    colour: str
    symbol: str = SYMBOLS[0]


class Colouring(msgspec.Struct):
    name: str
    groups: list[Group]
    of_model: list[int]


class Models(msgspec.Struct):
    """What all the plots of a task share."""

    title: str
    gaps: list[float]
    colourings: list[Colouring]


class Scatter(msgspec.Struct):
    title: str
    values: list[float]  # NaN where a model has none
    can_be_log: bool = False
    is_log: bool = False
    bounds: list[tuple[float, float]] = []  # of estimates, which get the line on which exact ones would lie


class Intervals(msgspec.Struct):
    title: str
    names: list[str]
    intervals: list[tuple[float, float, float]]  # value, low and high
    chance: float


def scatter(title: str, values: np.ndarray) -> Scatter:
    known = values[~np.isnan(values)]
    title = clipped(title, LONGEST_LABEL)
    if (largest := np.abs(known).max(initial=0)) > LARGEST_DRAWN:
        power = int(math.log10(largest))
        return scatter(f"{title} / 1e{power}", values / 10.0**power)
    can_be_log = bool(len(known) and known.min() > 0)
    return Scatter(title, values.tolist(), can_be_log, can_be_log and bool(known.max() > LOG_RATIO * known.min()))


def colouring(name: str, cells: Sequence[str]) -> Colouring:
    """No two groups look alike: many numbers are cut into ranges, and many names get shapes as well as colours."""
    name, counts = clipped(name, LONGEST_LABEL), Counter(cells)
    numbers = _numbers(cells)
    if numbers is not None and len(counts) > len(COLOURS):
        edges = np.quantile(numbers, np.arange(1, len(RAMP)) / len(RAMP), method="lower")
        parts, of_model = np.unique(np.searchsorted(edges, numbers), return_inverse=True)
        ranges = [numbers[of_model == index] for index in range(len(parts))]
        ends = (dict.fromkeys([f"{one.min():.3g}", f"{one.max():.3g}"]) for one in ranges)
        groups = [Group(" to ".join(pair), RAMP[part]) for part, pair in zip(parts, ends, strict=True)]
        return Colouring(name, groups, of_model.tolist())
    levels = list(counts) if numbers is None else sorted(counts, key=float)
    if len(levels) > MOST_GROUPS:
        levels = [level for level, _ in counts.most_common(MOST_GROUPS - 1)]
    labels = [clipped(level, LONGEST_LABEL) for level in levels] + ["(others)"] * (len(levels) < len(counts))
    groups = [Group(label, COLOURS[n % len(COLOURS)], SYMBOLS[n // len(COLOURS)]) for n, label in enumerate(labels)]
    positions = {level: position for position, level in enumerate(levels)}
    return Colouring(name, groups, [positions.get(cell, len(levels)) for cell in cells])


def _numbers(cells: Sequence[str]) -> np.ndarray | None:
    try:
        numbers = np.array(cells, float)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None
