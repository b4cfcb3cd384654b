"""Nothing is lost, repeated or served stale."""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import time

import numpy as np
import psutil
import pytest

import plain_jobs
from pgdl.runs.sources import to_measure
from pgdl_ingestion.contract.stored_models import model_set
from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner import store
from pgdl_ingestion.runner.keys import Fingerprints
from pgdl_ingestion.runner.outcomes import Outcome
from pgdl_ingestion.task.folders import find_tasks
from support import (
    ROOT,
    calls,
    logging_submission,
    pgdl,
    read,
    refusal,
    start,
    succeeds,
    wait_until,
    write,
)

NOISY = "return n + np.random.rand()"
FIRST_DRAW = 0.5488135039273248  # of NumPy's generator with seed 0
# Models that need no framework, so that workers start several times sooner.
PLAIN = "def load(path, row): return lambda x, n=int(path.stem): 5 * x + n / 1000"
ON_PLAIN_MODELS = """
import types
from pgdl_measures.interface import measure

@measure
def complexity(model, dataset, logged=complexity):
    return logged(types.SimpleNamespace(get_weights=lambda: model.run(np.zeros((1, 2)))), dataset)
"""


def saved_values(out):
    path = out / ".pgdl/values.sqlite"
    with contextlib.closing(sqlite3.connect(path if path.exists() else ":memory:")) as database:
        has_table = database.execute("PRAGMA user_version").fetchone()[0]
        rows = database.execute("SELECT outcome FROM outcomes").fetchall() if has_table else []
    return {json.loads(text)["value"] for (text,) in rows}


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_fifty_kills_at_random_moments(tmp_path):
    models = [write(tmp_path / f"{n}.onnx", n).name for n in range(150)]
    table, loader = write(tmp_path / "task.csv", "\n".join(["checkpoint", *models])), write(tmp_path / "load.py", PLAIN)
    np.savez(tmp_path / "images.npz", x_train=np.eye(2), y_train=[0, 1])
    folder = logging_submission(tmp_path / "mine", "time.sleep(0.05); " + NOISY)
    write(folder / "complexity.py", (folder / "complexity.py").read_text() + ON_PLAIN_MODELS)
    out = tmp_path / "out"
    data = "--data", table, "--images", tmp_path / "images.npz", "--load", f"{loader}:load"
    arguments = "run", folder, *data, "--out", out, "--jobs"
    chance, saved = random.Random(0), set()
    for kill in range(50):
        before = len(calls(folder))
        with start(*arguments, 2 if kill % 10 == 1 else 1) as run:
            if kill % 2:  # while models finish; otherwise while it starts, checks and plans
                wait_until(lambda before=before: len(calls(folder)) > before or run.poll() is not None)
            time.sleep(chance.uniform(0, 0.4 if kill % 2 else 1))
            run.kill()
        wait_until(lambda before=before: all(is_gone(pid) for _, pid in calls(folder)[before:]))
        assert not {n for n, _ in calls(folder)[before:]} & {int(value) for value in saved}, "repeated"
        assert saved <= saved_values(out), "lost or changed"
        saved = saved_values(out)
    assert len(saved) >= 10
    before = len(calls(folder))
    succeeds(*arguments, 2)
    assert len(calls(folder)) - before == len(models) - len(saved)
    assert read(out / "task.predict") == {model: n + FIRST_DRAW for n, model in enumerate(models)}


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_stopping_ends_every_process_and_keeps_finished_models(tiny, tmp_path, sent):
    body = f"""
    if n == 3 and not told("child"):
        import re, subprocess
        (HERE.parent / "pid").write_text(str(subprocess.Popen(["sleep", "300"]).pid))
        (HERE.parent / "pid").rename(HERE.parent / "child")
        re.match("(a+)+b", "a" * 99)  # holds the GIL
    {NOISY}
    """
    folder = logging_submission(tmp_path / "mine", body)
    arguments = "run", folder, "--data", tiny, "--out", tmp_path / "out", "--jobs", 1
    with start(*arguments) as run:
        wait_until((tmp_path / "child").exists)
        assert "another run is using" in refusal(*arguments)
        run.send_signal(sent)
        errors = run.communicate(timeout=60)[1]
    assert "Traceback" not in errors and run.returncode == (130 if sent == signal.SIGINT else -sent)
    wait_until(lambda: is_gone(calls(folder)[0][1]) and is_gone(read(tmp_path / "child")))
    succeeds(*arguments)
    assert [n for n, _ in calls(folder)] == [0, 1, 2, 3, 3, 4, 5, 6, 7]
    assert read(tmp_path / "out/tiny.predict") == {f"model_{n}": n + FIRST_DRAW for n in range(8)}


def test_a_full_disk(tiny, tmp_path):
    # A limit on file sizes fails writes as a full disk does, and needs no mount. Details fill it part way.
    body = "value = type('Big', (float,), {'details': 'x' * 20_000})(n); return value"
    folder = logging_submission(tmp_path / "mine", body)
    arguments = "run", folder, "--data", tiny, "--out", tmp_path / "out", "--jobs", 1
    done = pgdl(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)))
    assert done.returncode == 1 and "values.sqlite" in done.stderr and "Traceback" not in done.stderr
    kept, before = len(saved_values(tmp_path / "out")), len(calls(folder))
    assert 0 < kept < 8
    succeeds(*arguments)
    assert [n for n, _ in calls(folder)[before:]] == list(range(kept, 8))


def test_editing_the_code_during_a_run_stops_it(tiny, tmp_path):
    folder = logging_submission(tmp_path / "mine", "open(__file__, 'a').write('\\n'); return n")
    assert "changed during the run" in refusal("run", folder, "--data", tiny, "--out", tmp_path / "out", "--jobs", 1)
    assert not saved_values(tmp_path / "out")


def flip_last_byte(path):
    """Keeps the size and the modification time."""
    status, content = path.stat(), path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_fingerprints_follow_a_models_files_and_a_measures_code(data, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SETTLING_SECONDS", 0)
    folder = logging_submission(tmp_path / "mine", "return n")
    task = data / "input_data/tiny"
    (tmp_path / ".pgdl").mkdir()

    def fingerprints():
        measures = [to_measure(source, "", tmp_path) for source in (folder, "vpm", "vpm:graphs=2")]
        models = model_set(*find_tasks(data)).models.values()
        with store.open_store(tmp_path) as saved:
            return {Fingerprints(saved).of(one.identity()) for one in [*measures, *models]}

    changes = {folder / "complexity.py": 1, task / "dataset_1/train/shard_2.tfrecord": 8}
    changes |= dict.fromkeys((task / "model_1").iterdir(), 1)
    for path, affected in changes.items():
        before = fingerprints()
        time.sleep(0.02)
        flip_last_byte(path)
        assert len(before) == 11 and len(fingerprints() - before) == affected, path


def test_the_seed_is_in_the_key(tmp_path):
    script = write(tmp_path / "script.py", "def measure(n): return n")
    assert [plain_jobs.run(tmp_path, script, seed=seed)[0].reused for seed in (0, 1, 0)] == [0, 0, 3]


@pytest.fixture
def old_results(tmp_path):
    """What release 0.1.1 left after `pgdl run --task cifar10_vgg --limit 2`."""
    out = shutil.copytree(ROOT / "tests/stored/run-0.1", tmp_path / "out", copy_function=shutil.copy)
    (out / ".pgdl").mkdir()
    (out / "values.sqlite").rename(store.store_path(out))
    return out


def rows(out, table):
    with contextlib.closing(sqlite3.connect(store.store_path(out))) as database:
        return database.execute(f"SELECT * FROM {table}").fetchall()


def test_a_store_of_format_1_opens_whole_and_takes_a_new_run(old_results):
    outcomes, digests = rows(old_results, "outcomes"), rows(old_results, "digests")
    recorded = read(old_results / "run.json")["tasks"]["cifar10_vgg"]
    with store.open_store(old_results) as saved:
        opened = [saved.get(key) for key, _ in outcomes]
    assert [Outcome(**model, runtime=opened[0].runtime) for model in recorded.values()] == opened
    assert opened[0].runtime["tensorflow"] and len(opened[0].details["augmentations"]) == 7

    # Format 1 does not say what a value read or where it was computed, so its values are kept but not reused.
    arguments = "run", "--task", "cifar10_vgg", "--limit", 2, "--out", old_results, "--jobs", 1
    assert "reused" not in succeeds(*arguments) and "2 saved values reused" in succeeds(*arguments)
    assert set(outcomes) < set(rows(old_results, "outcomes")) and set(digests) <= set(rows(old_results, "digests"))
    for model, value in read(old_results / "cifar10_vgg.predict").items():
        assert value == pytest.approx(recorded[model]["value"], rel=1e-4)


def test_a_newer_store_is_left_alone(old_results, tiny):
    with contextlib.closing(sqlite3.connect(store.store_path(old_results))) as database:
        database.execute("PRAGMA user_version = 99")
    before = store.store_path(old_results).read_bytes()
    assert "from a newer pgdl" in refusal("run", "--data", tiny, "--out", old_results)
    assert store.store_path(old_results).read_bytes() == before and (old_results / "run.json").exists()


DAMAGE = {
    "not SQLite": lambda content: b"x" * len(content),
    "cut short": lambda content: content[: len(content) // 2],
    "a page of zeros": lambda content: content[:4096] + bytes(4096) + content[8192:],
    "a garbled row": lambda content: content.replace(b'{"value"', b'["value"'),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_store_names_its_remedy(tmp_path, kind):
    script, path = write(tmp_path / "script.py", "def measure(n): return n"), store.store_path(tmp_path)
    plain_jobs.run(tmp_path, script)
    path.write_bytes(DAMAGE[kind](path.read_bytes()))
    with pytest.raises(InputError, match=r"values.sqlite is damaged .* delete it"):
        plain_jobs.run(tmp_path, script)
    path.unlink()
    assert len(plain_jobs.run(tmp_path, script)[0].values) == 3


def test_the_store_takes_no_lock_of_its_own(old_results):
    """So it works where only the folder's kind of lock does."""
    with contextlib.closing(sqlite3.connect(store.store_path(old_results))) as other:
        other.execute("BEGIN EXCLUSIVE")
        with store.open_store(old_results) as saved:
            saved.put("key", Outcome(1.5))
            assert saved.get("key") == Outcome(1.5)
