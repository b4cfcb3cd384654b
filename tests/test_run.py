"""`pgdl run` when all goes well."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
import tomllib

import pytest

from pgdl.data.tasks import open_data
from pgdl.locations import SAMPLE_DATA
from pgdl.runs.measure_names import parse_option
from pgdl_ingestion.files import InputError
from pgdl_ingestion.task.folders import find_tasks
from pgdl_scoring.files import ScoringError
from support import ROOT, calls, logging_submission, pgdl, read, refusal, submission, succeeds, write, write_task


def test_the_sample_is_quiet_and_does_not_depend_on_workers(tiny, tmp_path):
    done = pgdl("run", "--data", tiny, "--out", tmp_path / "two", "--jobs", 2)
    assert done.returncode == 0 and all(line.startswith("Measuring") for line in done.stderr.splitlines())
    header, task, average = (line.split() for line in done.stdout.splitlines()[:3])
    assert header[:4] == ["Task", "Models", "Score", "Chance"] and task[:2] == ["tiny", "8"]
    assert float(average[1]) == round(read(tmp_path / "two/scores.json")["task_average_score"], 2)
    assert succeeds("score", tiny, tmp_path / "two") in done.stdout
    record = read(tmp_path / "two/run.json")
    assert (record["format"], record["seed"]) == (1, 0) and {"tensorflow", "processor"} <= set(record["runtimes"][0])

    succeeds("run", "augmentations_3", "--data", tiny, "--out", tmp_path / "one", "--jobs", 1)
    assert read(tmp_path / "one/tiny.predict") == read(tmp_path / "two/tiny.predict")


def test_partial_runs_say_why_there_is_no_score(data, tmp_path):
    write_task(data, "second")
    folder = logging_submission(tmp_path / "mine", "return n")
    arguments = "run", folder, "--data", data, "--out", tmp_path / "out", "--jobs", 1
    assert "no average without second" in succeeds(*arguments, "--task", "tiny")
    assert list(read(tmp_path / "out/scores.json")) == ["task_tiny_score", "Duration"]
    printed = succeeds(*arguments, "--task", "tiny", "--limit", 2)
    assert "the limit left out" in printed and printed.splitlines()[2].split() == ["tiny/model_1", "1"]
    assert read(tmp_path / "out/tiny.predict") == {"model_0": 0, "model_1": 1}
    shutil.rmtree(data / "reference_data")
    assert "found no model_configs.json" in succeeds(*arguments, "--task", "tiny")
    assert len(calls(folder)) == 8 and not (tmp_path / "out/scores.txt").exists()
    assert "it has second, tiny" in refusal(*arguments, "--task", "third")


def test_any_folder_of_models_is_measured(data, tmp_path):
    write_task(data, "flat", {"a": [1, 2], "b": [1, 2]})
    write_task(data, "gapped")
    shutil.rmtree(data / "input_data/gapped/model_7")
    printed = succeeds("run", "vc_dim", "--data", data, "--out", tmp_path / "out", "--jobs", 1)
    assert "needs three that vary" in printed and "lacks model_7" in printed
    assert [len(models) for models in read(tmp_path / "out/run.json")["tasks"].values()] == [4, 7, 8]
    assert list(read(tmp_path / "out/scores.json")) == ["task_tiny_score", "Duration"]
    assert "needs three that vary" in refusal("compare", "vc_dim", "--data", data, "--out", tmp_path / "compared")


def test_a_measure_over_the_budget_gets_its_true_score_and_a_warning(tiny, tmp_path):
    arguments = "run", logging_submission(tmp_path / "mine", "return n"), "--data", tiny, "--out", tmp_path, "--jobs", 1
    score = succeeds(*arguments).splitlines()[1]
    with contextlib.closing(sqlite3.connect(tmp_path / ".pgdl/values.sqlite")) as database, database:
        database.execute("UPDATE outcomes SET outcome = json_set(outcome, '$.seconds', 900)")
    printed = succeeds(*arguments)
    assert score in printed and "300.0% of the competition's budget of 300 s. At this speed" in printed
    assert "0 (out of time)" in pgdl(*arguments, "--time-limit", 300).stdout


def test_a_command_that_fails_its_checks_leaves_the_last_results(data, tmp_path):
    out = tmp_path / "out"
    succeeds("run", "vc_dim", "--data", data, "--out", out, "--limit", 1)
    before = {path: path.read_bytes() for path in out.glob("*.*") if path.is_file()}
    bad = write(tmp_path / "bad.zip", "not a zip")
    for arguments in [("run", "vc_dimm"), ("run", bad), ("compare", "vr", "vr:x=1"), ("reproduce", "--task", "none")]:
        refusal(*arguments, "--data", data, "--out", out)
    refusal("measure", "model.keras", "--images", tmp_path / "none.npz", "--out", out)
    assert len(before) == 4 and before == {path: path.read_bytes() for path in before}
    write(out / "tiny.predict", "mine")
    assert "tiny.predict" in refusal("run", "vc_dim", "--data", data, "--out", out)


def test_two_reference_files_must_agree(data):
    task, theirs = data / "input_data/tiny", read(data / "reference_data/tiny/model_configs.json")
    write(task / "model_configs.json", theirs)
    assert list(open_data(task).scorers) == ["tiny"]
    theirs["0"]["metrics"]["test_acc"] = 0.123
    write(task / "model_configs.json", theirs)
    for root in (task, task.parent, data):
        with pytest.raises(ScoringError, match=r"disagree|two tasks are named"):
            open_data(root, any_grid=True)


def test_in_process_uses_a_submissions_own_measures_and_leaves_the_caller_as_it_was(tiny, tmp_path):
    code = """
    import helper, pgdl_measures, tensorflow as tf
    def complexity(model, dataset):
        return pgdl_measures.MINE + helper.SCALE + tf.config.experimental.tensor_float_32_execution_enabled()
    """
    folder = submission(tmp_path / "mine", code)
    write(folder / "pgdl_measures/__init__.py", "MINE = 100")
    script = f"""
import os, pathlib, sys, pgdl, pgdl_measures
before = dict(os.environ)
for scale, expected in [(10, 110), (20, 120)]:
    pathlib.Path({str(folder / "helper.py")!r}).write_text(f"SCALE = {{scale}}")
    values = pgdl.run({str(folder)!r}, {str(tiny)!r}, out={str(tmp_path / "out")!r}, limit=1, in_process=True)
    assert values["value"].tolist() == [expected], values
import keras, tensorflow as tf
assert sys.modules["pgdl_measures"] is pgdl_measures and "helper" not in sys.modules and keras.__name__ == "keras"
assert dict(os.environ) == before and tf.config.experimental.tensor_float_32_execution_enabled()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_options_take_their_defaults_type():
    assert [parse_option("x", text, default) for text, default in [("1e-2", 0.5), ("3", 0.5), ("Red", "blue")]] == [
        0.01,
        3.0,
        "Red",
    ]
    for text in ("nan", "inf", "", "a"):
        with pytest.raises(InputError, match="finite number"):
            parse_option("x", text, 0.5)


def test_the_version():
    assert (
        succeeds("--version") == f"pgdl {tomllib.loads((ROOT / 'pyproject.toml').read_text())['project']['version']}\n"
    )


def test_the_seed_reaches_the_submission(tiny, tmp_path):
    code = "import numpy as np\ndef complexity(model, dataset, *, seed=0): return seed + np.random.rand()"
    succeeds("run", submission(tmp_path / "mine", code), "--data", tiny, "--out", tmp_path, "--seed", 7, "--limit", 1)
    assert read(tmp_path / "tiny.predict")["model_0"] == pytest.approx(7.076308289)


def test_results_inside_the_submission_are_no_part_of_it(tiny, tmp_path):
    folder = logging_submission(tmp_path / "mine", "return n")
    for _ in range(2):
        succeeds("run", ".", "--data", tiny, "--limit", 1, cwd=folder)
    assert len(calls(folder)) == 1


def test_in_process_lets_the_exception_through(tiny, tmp_path):
    folder = logging_submission(tmp_path / "mine", "raise KeyError(os.getppid())")
    done = pgdl("run", folder, "--data", tiny, "--out", tmp_path / "out", "--in-process")
    assert "complexity.py" in done.stderr and done.stderr.endswith(f"KeyError: {os.getpid()}\n")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dbi_mixp", "did you mean dbi_mixup?"),
        ("vpm:graph=2", "vpm has no option graph; it takes graphs"),
        ("vpm:graphs=0", "whole number from 1"),
        ("kv_margin:deep=2", "true or false"),
    ],
)
def test_bad_names(tiny, tmp_path, name, message):
    assert message in refusal("run", name, "--data", tiny, "--out", tmp_path)


def test_a_folder_without_code(tiny, tmp_path):
    write(tmp_path / "empty/notes.txt", "")
    assert "has no complexity.py" in refusal("run", tmp_path / "empty", "--data", tiny, "--out", tmp_path / "out")


def test_the_sample_data_is_as_promised():
    import numpy as np

    from pgdl import load_task

    assert sum(path.stat().st_size for path in SAMPLE_DATA.rglob("*")) < 30e6
    for name in [task.name for task in find_tasks(SAMPLE_DATA)]:
        task = load_task(name)
        x, y = next(task.dataset.batch(10_000).as_numpy_iterator())
        assert len(task.models) == 32 and np.bincount(y, minlength=10).min() >= 50
        assert min(np.mean(np.argmax(task.load_model(model)(x), 1) == y) for model in task.models[::10]) > 0.99
