import os

import pytest

from benchmarks.inputs import enlarge
from pgdl_ingestion import platform_workers as choosing
from pgdl_ingestion.task.folders import find_tasks


@pytest.mark.parametrize(
    ("models", "small_bytes", "has_gpu", "threads"),
    [(16, 2**22, False, ["3", "3"]), (8, 2**22, False, [None]), (16, 100, False, [None]), (16, 2**22, True, [None])],
)
def test_only_many_small_models_share_out_the_cores(tiny, tmp_path, monkeypatch, models, small_bytes, has_gpu, threads):
    enlarge(*find_tasks(tiny), 20, tmp_path / "task", models, 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(6), raising=False)
    monkeypatch.setattr(choosing, "BYTES_FOR_A_WORKER", 1)
    monkeypatch.setattr(choosing, "SMALL_BYTES", small_bytes)
    monkeypatch.setattr(choosing, "may_have_gpu", lambda: has_gpu)
    workers = choosing.platform_workers(find_tasks(tmp_path), {"PYTHONPATH": "packages"})
    assert [worker.environment.get("OMP_NUM_THREADS") for worker in workers] == threads
    assert all(worker.environment["PYTHONPATH"] == "packages" for worker in workers)
