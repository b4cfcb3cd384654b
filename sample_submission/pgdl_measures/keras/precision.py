"""Runs wide networks in bfloat16, which some processors do twice as fast, with the means to check the result."""

import functools
import os
import re
from pathlib import Path
from typing import Callable, Iterable, NamedTuple, Sequence

import numpy as np

from ..arrays import Array
from . import winograd
from .foreign import is_foreign
from .shapes import kernel_of
from .steps import Step, convolve, on_modern_cpu

WIDE = 64 * 128  # inputs times outputs of a convolution; narrower ones wait on memory, not on arithmetic
AUDITED = 128
LEAST_EXAMPLES = 16 * AUDITED
TOLERANCE = 0.001


class Outputs(NamedTuple):
    logits: Array
    audited: Array  # the rows that `audit_rows` names, in float32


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


def gains(steps: Sequence[Step], weights: Sequence[Array], count: int) -> bool:
    """Whether bfloat16 would save time on `count` examples. Winograd's algorithm saves it in float32."""
    others = [step for step in steps if step.operation is convolve and not winograd.applies(step, weights)]
    is_wide = any(kernel_of(step, weights)[0, 0].size >= WIDE for step in others)
    return is_wide and count >= LEAST_EXAMPLES and not any(map(is_foreign, steps)) and has_bfloat16()


def with_close_calls_redone(
    rough: Callable[[Array], Array], exact: Callable[[Array], Array], count: int, batches: Iterable[Array]
) -> Outputs:
    """A call is close if the worst error between any two logits of the first examples could overturn it."""
    close, audit = np.zeros((2, count), bool)
    audit[audit_rows(count)] = True
    outputs, waiting, redone, rows, worst = [], [], [], slice(0, 0), 0.0
    for batch in batches:
        rows = slice(rows.stop, rows.stop + len(batch))
        outputs.append(rough(batch))
        if rows.start < AUDITED:
            errors = (outputs[-1] - exact(batch))[: AUDITED - rows.start]
            worst = np.ptp(errors, axis=1).max(initial=worst)
        rising = np.sort(outputs[-1])
        close[rows] = ~(rising[:, -1] - rising[:, -2] > worst)
        waiting.append(batch[close[rows] | audit[rows]])
        if sum(map(len, waiting)) >= (1 if rows.stop == count else AUDITED):
            redone.append(exact(np.concatenate(waiting)))
            waiting = []
    logits = np.concatenate(outputs)
    checked = logits.copy()
    checked[close | audit] = np.concatenate(redone)
    return Outputs(np.where(close[:, None], checked, logits), checked[audit])


def passes_audit(rough: Array, audited: Array) -> bool:
    """Whether the mean of `rough` is within the tolerance, by three standard errors, of what float32 would give."""
    errors = rough[audit_rows(len(rough))] - audited
    return bool(abs(errors.mean()) + 3 * errors.std() / len(errors) ** 0.5 <= TOLERANCE * abs(rough.mean()))
