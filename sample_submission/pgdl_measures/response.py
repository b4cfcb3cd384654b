"""Perturbation response curves (Schiff et al., arXiv 2106.04765), from their slides: constants are unverified."""

import numpy as np

from .arrays import Array, in_batches, mix
from .examples import Examples, classmates
from .interface import Network, TrainingSet, measure
from .network import Position

STRENGTHS = np.linspace(0, 0.5, 11)


@measure
def gi(
    model: Network,
    dataset: TrainingSet,
    *,
    examples: int = 1000,
    hidden: bool = False,
    across: bool = False,
    seed: int = 0,
) -> float:
    """The Gi-score: how early accuracy falls as examples are mixed with others of their class.

    `hidden` mixes after the first layer, and `across` mixes with other classes. Constants are unverified.
    """
    position = model.after_first_kernel() if hidden else None
    deficit = _integral(_errors(model, position, dataset.sample(examples, seed), across, seed))
    return float(_integral(deficit)[-1] / (STRENGTHS[-1] ** 2 / 2))


@measure
def pal(model: Network, dataset: TrainingSet, *, examples: int = 1000, across: bool = False, seed: int = 0) -> float:
    """The Pal-score at the input times that after the first layer: late against early loss of accuracy.

    Constants are unverified. The early area is at least what one error at the first strength gives.
    """
    hidden = model.after_first_kernel()
    chosen = dataset.sample(examples, seed)
    least = STRENGTHS[1] ** 2 / 4 / len(chosen.y)
    product = 1.0
    for position in (None, hidden):
        area = _integral(_integral(_errors(model, position, chosen, across, seed)))
        product *= (area[-1] - area[4]) / max(area[1], least)  # the top 60% over the bottom 10%
    return float(product)


def _errors(model: Network, position: Position, examples: Examples, across: bool, seed: int) -> Array:
    """The error at each strength of mixing at the position."""
    x, y = examples
    random = np.random.RandomState([seed, 1])
    partners = _strangers(y, random) if across else classmates(y, random)

    def predicted(these: Array, their_partners: Array) -> Array:
        those = x[their_partners]
        if position is not None:
            these, those = model.run(these, stop=position), model.run(those, stop=position)
        return np.stack([model.run(mix(these, those, strength), position).argmax(1) for strength in STRENGTHS], 1)

    return np.asarray(np.mean(in_batches(predicted, model.batch_size, x, partners) != y[:, None], 0))


def _strangers(y: Array, random: np.random.RandomState) -> Array:
    """For each example, one of another class."""
    return np.array([random.choice(np.flatnonzero(y != label)) for label in y])


def _integral(values: Array) -> Array:
    """From 0 up to each strength, by trapezoids."""
    return np.append(0, np.cumsum((values[1:] + values[:-1]) / 2 * np.diff(STRENGTHS)))
