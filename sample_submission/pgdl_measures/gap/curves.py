"""Reads a network's margins on the scale of normal quantiles, where they lie close to a line."""

from typing import NamedTuple, Sequence

import numpy as np
from scipy.special import expit, ndtr, ndtri

from ..arrays import Array
from ..margins import margins

SOFTNESS = 0.1  # of the mean margin; counting near misses in part lessens the sampling noise
UPPER_QUANTILES = ndtr(np.linspace(ndtri(0.8), ndtri(0.98), 16))
LOWER_QUANTILES = ndtr(np.linspace(ndtri(0.1), ndtri(0.4), 16))


class Curve(NamedTuple):
    """What a network made of some examples."""

    margins: Array
    right: Array  # which a tie leaves open

    @property
    def accuracy(self) -> float:
        return float(self.right.mean())

    def level(self) -> float:
        """The normal quantile of the soft accuracy."""
        scale = SOFTNESS * np.abs(self.margins).mean(dtype=float)
        share = np.where(self.margins == 0, self.right, expit(self.margins / (scale or 1))).mean()
        return float(quantile(share, len(self.margins)))

    def drop_to(self, other: "Curve", quantiles: Array = UPPER_QUANTILES) -> float:
        """How far the other curve lies below this one; by default at the high margins, which training lifts least."""
        heights = np.quantile(self.margins, quantiles)
        return float(np.mean(other.places(heights) - self.places(heights)))

    def evenness(self, other: "Curve") -> float:
        """1 if the low margins drop no further than the high ones; 0 if twice as far, as memorised ones do."""
        high, low = self.drop_to(other), self.drop_to(other, LOWER_QUANTILES)
        return 1.0 if low <= max(0.0, high) else max(0.0, 2 * high / low - 1)

    def places(self, heights: Array) -> Array:
        rising = np.sort(self.margins)
        below = (np.searchsorted(rising, heights, "left") + np.searchsorted(rising, heights, "right")) / 2
        return quantile(below / len(rising), len(rising))


def curve(logits: Array, y: Array) -> Curve:
    return Curve(margins(logits, y), logits.argmax(1) == y)


def joined(curves: Sequence[Curve]) -> Curve:
    return Curve(*map(np.concatenate, zip(*curves)))


def quantile(share: "Array | float", count: int) -> Array:
    """Finite even if the share is none or all of the `count` examples."""
    return np.asarray(ndtri(np.clip(share, 0.5 / count, 1 - 0.5 / count)))
