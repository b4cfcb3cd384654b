"""Makes images that belong to a class, but that a model trained on that class cannot have memorised."""

from typing import Callable

import numpy as np

from ..arrays import Array, flat
from ..examples import Examples, Selection, class_members
from .disguises import recolour, splice, warp
from .symmetry import flip_keeps_class

GROUP = 500  # members of a class that are compared and combined with each other
COMPANY = 8  # the fewest members of a class that are drawn, if it has so many


class Classmates:
    """Draws partners for images of one class."""

    def __init__(self, images: Array, random: np.random.RandomState) -> None:
        self.images, self.random = images, random
        self._nearest_first = np.argsort(distances(images).round(9), kind="stable")

    def of(self, rows: Array, nearest: int = GROUP) -> Array:
        """For each row, one of the `nearest` others; itself if it is alone."""
        ranks = self.random.randint(max(1, min(nearest, len(self.images) - 1)), size=len(rows))
        return np.asarray(self.images[self._nearest_first[rows, ranks]])


Recipe = Callable[[Classmates, Array], Array]


def any_two(mates: Classmates, rows: Array) -> Array:
    return splice(mates.images[rows], mates.of(rows), mates.random)


def two_alike(mates: Classmates, rows: Array) -> Array:
    return splice(mates.images[rows], mates.of(rows, 5), mates.random)


def four_alike(mates: Classmates, rows: Array, nearest: int = 10) -> Array:
    first = splice(mates.images[rows], mates.of(rows, nearest), mates.random)
    return splice(first, splice(mates.of(rows, nearest), mates.of(rows, nearest), mates.random), mates.random)


def any_four(mates: Classmates, rows: Array) -> Array:
    return four_alike(mates, rows, GROUP)


def warped(mates: Classmates, rows: Array) -> Array:
    return warp(mates.images[rows], mates.random)


def any_two_warped(mates: Classmates, rows: Array) -> Array:
    return warp(any_two(mates, rows), mates.random)


RECIPES: "list[Recipe]" = [any_two, two_alike, four_alike, any_four, warped, any_two_warped]


def source_positions(y: Array, count: int, random: np.random.RandomState) -> Array:
    """About `count`, in random order. With many classes only some are drawn, so that each image has classmates."""
    companies = [
        company
        for members in class_members(y)
        for company in np.array_split(random.permutation(members), max(1, len(members) // COMPANY))
    ]
    wanted = min(len(companies), max(1, count * len(companies) // len(y)))
    evenly = (np.arange(wanted) + random.rand()) * len(companies) / wanted
    return random.permutation(np.concatenate([companies[int(place)] for place in evenly]))


def mirrorable(sources: "Examples | Selection") -> Array:
    """The classes that a mirror keeps."""
    kept = [flip_keeps_class(sources.take(members[:GROUP]).x) for members in class_members(sources.y)]
    return np.asarray(np.unique(sources.y)[kept])


def stand_ins(sources: "Examples | Selection", count: int, mirrored: Array, random: np.random.RandomState) -> Examples:
    """`count` images, with the classes in the sources' proportions."""
    origins = np.arange(count) % len(sources.y)
    # Each source goes through the recipes in turn, which leaves less to chance than drawing them.
    recipes = (origins + np.arange(count) // len(sources.y)) % len(RECIPES)
    one = sources.take(slice(1)).x
    made = Examples(np.empty((count, *one.shape[1:]), one.dtype), sources.y[origins])
    for members in class_members(sources.y):
        mirror = sources.y[members[0]] in mirrored
        for group in np.array_split(members, -(-len(members) // GROUP)):
            mates, in_group = Classmates(sources.take(group).x, random), np.isin(origins, group)
            for index, recipe in enumerate(RECIPES):
                (places,) = np.nonzero(in_group & (recipes == index))
                if len(places):
                    rows = np.searchsorted(group, origins[places])
                    disguise = recipe if len(group) > 1 else warped  # a splice with itself would be a copy
                    images = recolour(disguise(mates, rows), mates.of(rows))
                    made.x[places] = images[:, :, ::-1] if mirror else images
    return made


def distances(images: Array) -> Array:
    """One minus each pair's correlation, and infinite from an image to itself."""
    centred = flat(images) - flat(images).mean(1, keepdims=True, dtype=float)
    unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
    return np.asarray(np.where(np.eye(len(images), dtype=bool), np.inf, 1 - unit @ unit.T))
