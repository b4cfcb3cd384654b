"""Runs wide networks in bfloat16, which some processors do twice as fast, with the means to check the result."""

import functools
import os
import re
from pathlib import Path
from typing import Callable, Iterable, NamedTuple, Sequence

import numpy as np
import tensorflow as tf

from . import Tensor, winograd
from .fusion import Step, convolve, on_modern_cpu
from .network import BATCH_SIZE
from .tracing import bind

WIDE = 64 * 128  # inputs times outputs of a convolution; narrower ones wait on memory, not on arithmetic
WINOGRAD_WINS = 256 * 256  # from this width on, it is as fast in float32
AUDITED = 128
LEAST_EXAMPLES = 16 * AUDITED
TOLERANCE = 0.001


class Outputs(NamedTuple):
    logits: "np.ndarray"
    audited: "np.ndarray"  # the rows that `audit_rows` names, in float32


def audit_rows(count: int) -> slice:
    return slice(0, count, max(1, count // AUDITED))


@functools.lru_cache(maxsize=None)
def has_bfloat16() -> bool:
    cpuinfo = Path("/proc/cpuinfo")
    return (
        on_modern_cpu()
        and os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
        and cpuinfo.exists()
        and re.search(r"\b(avx512|amx)_bf16\b", cpuinfo.read_text()) is not None
    )


def is_wide(steps: "Sequence[Step] | None") -> bool:
    return any(_width(step) >= WIDE for step in steps or [])


def _width(step: Step) -> int:
    return int(step.weights[0][0, 0].size) if step.operation is convolve else 0


def _gains(step: Step) -> bool:
    if _width(step) >= WINOGRAD_WINS:
        return not winograd.applies(step.weights[0], *step.settings)
    return is_wide([step])


def rough_pass(
    steps: "Sequence[Step] | None", exact: Callable[[Tensor], Tensor], count: int
) -> "Callable[[Iterable[Tensor]], Outputs] | None":
    """A function of batches that hold `count` examples, or None where bfloat16 would gain nothing."""
    if not (steps and any(map(_gains, steps)) and count >= LEAST_EXAMPLES and has_bfloat16()):
        return None
    return functools.partial(_with_close_calls_redone, bind(steps, tf.bfloat16), exact, count)


def _with_close_calls_redone(
    rough: Callable[[Tensor], Tensor], exact: Callable[[Tensor], Tensor], count: int, batches: Iterable[Tensor]
) -> Outputs:
    """A call is close if the worst error between any two logits of the first examples could overturn it."""
    close, audit = np.zeros((2, count), bool)
    audit[audit_rows(count)] = True
    outputs, waiting, redone, rows, worst = [], [], [], slice(0, 0), 0.0
    for batch in batches:
        rows = slice(rows.stop, rows.stop + len(batch))
        outputs.append(rough(batch).numpy())
        if rows.start < AUDITED:
            errors = (outputs[-1] - exact(batch).numpy())[: AUDITED - rows.start]
            worst = np.ptp(errors, axis=1).max(initial=worst)
        rising = np.sort(outputs[-1])
        close[rows] = ~(rising[:, -1] - rising[:, -2] > worst)
        waiting.append(np.asarray(batch)[close[rows] | audit[rows]])
        if sum(map(len, waiting)) >= (1 if rows.stop == count else BATCH_SIZE):
            redone.append(exact(np.concatenate(waiting)).numpy())
            waiting = []
    logits = np.concatenate(outputs)
    checked = logits.copy()
    checked[close | audit] = np.concatenate(redone)
    return Outputs(np.where(close[:, None], checked, logits), checked[audit])


def passes_audit(rough: "np.ndarray", audited: "np.ndarray") -> bool:
    """Whether the mean of `rough` is within the tolerance, by three standard errors, of what float32 would give."""
    errors = rough[audit_rows(len(rough))] - audited
    return bool(abs(errors.mean()) + 3 * errors.std() / len(errors) ** 0.5 <= TOLERANCE * abs(rough.mean()))
