"""Every measure's value on a few sample models. A change here changes users' results."""

import functools

import pytest

import pgdl
from pgdl.runs.measure_names import choose
from support import MAGNIFY_ROUNDING, PINNED

load_task = functools.cache(pgdl.load_task)


@pytest.mark.parametrize("name", PINNED)
def test_the_value_has_not_moved(name):
    # On a processor that rounds differently, a close call or a bisection can go the other way.
    tolerance = 0.02 if name in MAGNIFY_ROUNDING else 5e-4
    for where, pinned in PINNED[name].items():
        task_name, model = where.split("/")
        task = load_task(task_name)
        assert choose(name).function()(task.load_model(model), task.dataset) == pytest.approx(pinned, rel=tolerance)
