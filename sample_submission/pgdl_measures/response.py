"""Perturbation response curves (Schiff et al., arXiv 2106.04765), from their slides: constants are unverified."""

from typing import Sequence

import numpy as np

from . import Dataset, Layer, Model
from .examples import Examples, classmates, mix, sample
from .network import frozen, in_batches, layers_of, split_after_first_kernel, steps_of

STRENGTHS = np.linspace(0, 0.5, 11)


def gi(
    model: Model,
    dataset: Dataset,
    *,
    examples: int = 1000,
    hidden: bool = False,
    across: bool = False,
    seed: int = 0,
) -> float:
    """The Gi-score: how early accuracy falls as examples are mixed with others of their class.

    `hidden` mixes after the first layer, and `across` mixes with other classes. Constants are unverified.
    """
    head, tail = split_after_first_kernel(layers_of(model)) if hidden else ([], steps_of(model))
    deficit = _integral(_errors(head, tail, sample(dataset, examples, seed), across, seed))
    return float(_integral(deficit)[-1] / (STRENGTHS[-1] ** 2 / 2))


def pal(model: Model, dataset: Dataset, *, examples: int = 1000, across: bool = False, seed: int = 0) -> float:
    """The Pal-score at the input times that after the first layer: late against early loss of accuracy.

    Constants are unverified. The early area is at least what one error at the first strength gives.
    """
    layers = layers_of(model)
    chosen = sample(dataset, examples, seed)
    least = STRENGTHS[1] ** 2 / 4 / len(chosen.y)
    product = 1.0
    for head, tail in (([], layers), split_after_first_kernel(layers)):
        area = _integral(_integral(_errors(head, tail, chosen, across, seed)))
        product *= (area[-1] - area[4]) / max(area[1], least)  # the top 60% over the bottom 10%
    return float(product)


def _errors(
    before: Sequence[Layer], after: Sequence[Layer], examples: Examples, across: bool, seed: int
) -> "np.ndarray":
    """The error at each strength."""
    x, y = examples
    random = np.random.RandomState([seed, 1])
    partners = _strangers(y, random) if across else classmates(y, random)
    head, tail = frozen(before), frozen(after)

    def predicted(these: "np.ndarray", those: "np.ndarray") -> "np.ndarray":
        these, those = head(these).numpy(), head(those).numpy()
        return np.stack([np.argmax(tail(mix(these, those, strength)), 1) for strength in STRENGTHS], 1)

    return np.asarray(np.mean(in_batches(predicted, x, x[partners]) != y[:, None], 0))


def _strangers(y: "np.ndarray", random: "np.random.RandomState") -> "np.ndarray":
    """For each example, one of another class."""
    return np.array([random.choice(np.flatnonzero(y != label)) for label in y])


def _integral(values: "np.ndarray") -> "np.ndarray":
    """From 0 up to each strength, by trapezoids."""
    return np.append(0, np.cumsum((values[1:] + values[:-1]) / 2 * np.diff(STRENGTHS)))
