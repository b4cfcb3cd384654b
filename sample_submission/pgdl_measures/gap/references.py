"""Finds how far stand-ins mislead on a training set, from small networks that each have a part of it held out."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterator, NamedTuple

import numpy as np
from scipy.special import ndtr

from ..arrays import Array
from ..examples import Examples, class_members
from .convnet import DESIGNS, ConvNet
from .curves import Curve, curve, joined, quantile
from .disguises import shift
from .stand_ins import mirrorable, source_positions, stand_ins

BATCH = 64
FOLDS = 10  # with fewer, the references have too few images, remember them better, and overstate the gap
MOST_HELD_OUT = 5000
STAGES = (1 / 8, 1 / 3, 1)  # of the training


class Plan(NamedTuple):
    steps: int
    networks: int
    stand_ins: int  # for each network
    augmented: bool


class Stage(NamedTuple):
    """The reference networks at one point of their training. Distances are in normal quantiles."""

    accuracy: float  # on their training images
    correction: float  # from the stand-ins' accuracy to that on held-out images
    drop: float  # from the training images' curve to the stand-ins'
    lift: float  # the same, to the held-out images': the part of the drop that is owed to memory
    noise: float  # the standard error that the number of held-out images leaves
    evenness: float  # of the drop


class Curves(NamedTuple):
    train: Curve
    held_out: Curve
    stand_in: Curve


def held_out_count(images: int) -> int:
    """For each network."""
    return min(MOST_HELD_OUT, math.ceil(images / FOLDS))


def stages(images: Examples, plan: Plan) -> "list[list[float]]":
    """A row for each Stage, from before the training to its end."""
    by_network = _side_by_side(lambda fold: _trained(images, plan, fold), plan.networks)
    trained = [_stage(*map(joined, zip(*at_stage))) for at_stage in zip(*by_network)]
    untrained = Stage(np.bincount(images.y).max() / len(images.y), 0, 0, 0, trained[0].noise, 1)
    return [list(map(float, row)) for row in [untrained, *trained]]


def _stage(train: Curve, held_out: Curve, stand_in: Curve) -> Stage:
    count = len(held_out.right)
    truth, level = quantile(np.array([held_out.accuracy, ndtr(stand_in.level())]), count)  # under the same ceiling
    noise = math.sqrt(ndtr(truth) * ndtr(-truth) / count * 2 * math.pi * math.exp(truth**2))
    drop, lift = train.drop_to(stand_in), train.drop_to(held_out)
    return Stage(train.accuracy, truth - level, drop, lift, noise, train.evenness(stand_in))


def _trained(images: Examples, plan: Plan, fold: int) -> "list[Curves]":
    random = np.random.RandomState(fold)
    order = np.roll(_evenly_mixed(images.y), -fold * held_out_count(len(images.y)))
    held_out, rows = np.split(order, [held_out_count(len(order))])
    mean, deviation = float(images.x[:256].mean()), float(images.x[:256].std()) or 1

    def standardised(chosen: Array) -> Examples:
        return Examples((images.x[chosen].astype(np.float32) - mean) / deviation, images.y[chosen])

    sources = rows[source_positions(images.y[rows], plan.stand_ins, random)]
    seen, unseen = standardised(sources), standardised(held_out)
    mirrored = mirrorable(seen)
    made = stand_ins(seen, plan.stand_ins, mirrored, random)
    network = ConvNet(DESIGNS[fold % len(DESIGNS)], images.x.shape[1:], int(images.y.max()) + 1, random)
    batches: Iterator[Examples] = map(standardised, _shuffled_batches(rows, random))
    if plan.augmented:
        batches = (_augmented(batch, mirrored, random) for batch in batches)
    found, done = [], 0
    for share in STAGES:
        for step in range(done, math.ceil(share * plan.steps)):
            network.learn(*next(batches), pace=1 - step / plan.steps)
            done += 1
        curves = [curve(network.run(x), y) for x, y in (seen, unseen, made)]
        scale = curves[-1].margins.std() or 1  # so that the networks' margins can be pooled
        found.append(Curves(*(Curve(margins / scale, right) for margins, right in curves)))
    return found


def _evenly_mixed(y: Array) -> Array:
    """An order in which every stretch has the classes in their proportions."""
    random, places = np.random.RandomState(0), np.empty(len(y))
    for members in class_members(y):
        places[members] = (np.arange(len(members)) + random.rand()) / len(members)
    return np.argsort(places)


def _shuffled_batches(rows: Array, random: np.random.RandomState) -> Iterator[Array]:
    while True:
        yield from np.array_split(random.permutation(rows), math.ceil(len(rows) / BATCH))


def _augmented(batch: Examples, mirrored: Array, random: np.random.RandomState) -> Examples:
    flipped = np.isin(batch.y, mirrored) & (random.rand(len(batch.y)) < 0.5)
    batch.x[flipped] = batch.x[flipped, :, ::-1]
    return Examples(shift(batch.x, random), batch.y)


def _side_by_side(train: "Callable[[int], list[Curves]]", count: int) -> "list[list[Curves]]":
    """Each on one thread, since training magnifies the rounding errors, which depend on how a sum is shared out."""
    try:
        from threadpoolctl import threadpool_limits
    except ImportError:  # the 2020 runtime, which has a single worker
        return list(map(train, range(count)))
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(train, range(count)))
