"""From a model's level on the stand-ins to its level on unseen images."""

import math
from typing import NamedTuple, Sequence

import numpy as np

from .references import Stage

# Standard errors, in normal quantiles, for what differs between the references and a model of another design.
ANY_MODEL = 0.04
OF_CORRECTION = 0.15
OF_SLOPE = 0.1
OF_UNKNOWN_SLOPE = 0.3  # one that may lie anywhere from 0 to 1

# The share of its drop that a model without memory needs back: mean and spread over eight, of Fashion-MNIST.
USUAL_SHARE, OF_USUAL_SHARE = 0.6, 0.2


class Correction(NamedTuple):
    size: float
    error: float  # standard


def correction(stages: Sequence[Stage], accuracy: float, drop: float, evenness: float) -> Correction:
    like = stage_at(stages, accuracy)
    # A pretrained model can fit a set without the memorising that the references need, and is then unlike them.
    unlike = max(0.0, evenness - like.evenness)
    usual = Correction(USUAL_SHARE * drop, math.hypot(ANY_MODEL, OF_USUAL_SHARE * drop))
    return Correction(*((1 - unlike) * one + unlike * other for one, other in zip(_as_for(like, drop), usual)))


def stage_at(stages: Sequence[Stage], accuracy: float) -> Stage:
    """The references when they fitted their training images this well, or as nearly as they came."""
    columns = np.array(stages).T
    return Stage(*(float(np.interp(accuracy, np.maximum.accumulate(columns[0]), column)) for column in columns))


def _as_for(like: Stage, drop: float) -> Correction:
    """A larger drop than theirs is more damage to make up for, except as far as theirs shows memory."""
    per_drop = max(0.0, like.drop) / (like.drop**2 + like.noise**2)  # 1 / drop, unless that is lost in the noise
    remembered = float(np.clip(like.lift * per_drop, 0, 1))
    slope = float(np.clip(like.correction * per_drop, 0, 1)) * (1 - remembered) * like.evenness
    unknown = min(1.0, remembered + like.noise / max(like.noise, like.drop))
    further = drop - like.drop
    slope_error = math.hypot(OF_SLOPE, OF_UNKNOWN_SLOPE * unknown)
    errors = [like.noise, ANY_MODEL, OF_CORRECTION * like.correction, slope_error * further]
    return Correction(like.correction + slope * further, float(np.linalg.norm(errors)))
