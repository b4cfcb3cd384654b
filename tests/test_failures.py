"""A measure's failure costs one model, and no more."""

from pgdl_ingestion.runner.pools import ProcessPool
from pgdl_ingestion.runner.processes import OutOfMemory
from support import calls, logging_submission, pgdl, read, submission, succeeds, write, write_task

FAULTS = {
    1: ("raise ValueError('my own mistake')", "my own mistake"),
    2: ("sys.exit(0)", "SystemExit"),
    3: ("os._exit(3)", "exited with status 3"),
    4: ("import ctypes; ctypes.string_at(0)", "SIGSEGV"),
    5: ("import re; re.match('(a+)+b', 'a' * 99)", "stopped after 15 s"),
    6: ("hoard = np.ones(2**28); time.sleep(60)", "memory limit of 2 GiB"),
    7: ("return float('nan')", "returned nan"),
    8: ("return None", "returned None"),
    9: ("return np.ones(3)", "an array of shape (3,)"),
    10: ("return '1.5'", "returned '1.5'"),
}


def test_every_fault_fails_one_model_and_a_rerun_retries_only_those(tmp_path):
    data = write_task(tmp_path / "data", "task", {"a": [1, 2, 3], "b": [1, 2], "c": [1, 2]})
    branches = "".join(f"if n == {n} and not told('mended'):\n    {code}\n" for n, (code, _) in FAULTS.items())
    folder = logging_submission(tmp_path / "mine", branches + "return n")
    out = tmp_path / "out"
    succeeds("run", "vc_dim", "--data", data, "--out", out, "--jobs", 1)
    arguments = "run", folder, "--data", data, "--out", out, "--timeout", 15, "--memory", 2, "--jobs", 1

    done = pgdl(*arguments)
    assert done.returncode == 1 and "10 of its 12 models failed" in done.stdout and "Score" not in done.stdout
    for n, (_, message) in FAULTS.items():
        assert f"task/model_{n} failed" in done.stderr and message in done.stderr
    traceback = read(out / "run.json")["tasks"]["task"]["model_1"]["error"]
    assert str(folder / "complexity.py") in traceback and "pgdl_ingestion" not in traceback
    assert not (out / "task.predict").exists() and not (out / "scores.txt").exists()
    assert "my own mistake" in (out / "report.html").read_text()

    write(tmp_path / "mended", "")
    succeeds(*arguments)
    assert [n for n, _ in calls(folder)] == [*range(12), *FAULTS]
    assert read(out / "task.predict") == {f"model_{n}": n for n in range(12)}


def test_stops_early_when_all_fail_alike_and_gets_further_next_time(tiny, tmp_path):
    folder = logging_submission(tmp_path / "mine", "return n / (n > 2)")
    arguments = "run", folder, "--data", tiny, "--out", tmp_path / "out", "--jobs", 1
    done = pgdl(*arguments)
    assert "3 of its 8 models failed, and 5 were not tried" in done.stdout
    assert "Stopped tiny early" in done.stderr and done.stderr.count("ZeroDivisionError") == 1
    pgdl(*arguments)
    assert [n for n, _ in calls(folder)] == [0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 2]


def test_a_syntax_error_is_shown_once(tiny, tmp_path):
    done = pgdl(
        "run", submission(tmp_path / "mine", "def complexity(:"), "--data", tiny, "--out", tmp_path, "--jobs", 1
    )
    assert done.returncode == 1 and done.stderr.count("SyntaxError") == 1 and "complexity.py" in done.stderr


def test_global_settings_do_not_carry_over(tiny, tmp_path):
    body = """
    import tensorflow as tf
    assert tf.keras.backend.floatx() == model.layers[0].compute_dtype == "float32" and os.getcwd() != "/"
    assert np.geterr()["divide"] == "warn"
    os.chdir("/"), np.seterr(all="raise")
    tf.keras.mixed_precision.set_global_policy("float64") if n % 2 else tf.keras.backend.set_floatx("float64")
    return n
    """
    succeeds("run", logging_submission(tmp_path / "mine", body), "--data", tiny, "--out", tmp_path / "out", "--jobs", 1)


def test_a_leaking_worker_is_replaced(tiny, tmp_path):
    folder = logging_submission(tmp_path / "mine", "vars(sys).setdefault('leak', []).append(np.ones(2**24)); return n")
    succeeds("run", folder, "--data", tiny, "--out", tmp_path / "out", "--jobs", 1, "--memory", 2)
    assert 1 < len({pid for _, pid in calls(folder)}) < 4


def test_the_budget_is_enforced_pooled_kept_across_resumes_and_can_be_lifted(tiny, tmp_path):
    body = "time.sleep({0: 2, 3: 0 if told('quick') else 999}.get(n, 0)); return n"
    folder = logging_submission(tmp_path / "mine", body)
    arguments = "run", folder, "--data", tiny, "--out", tmp_path / "out", "--jobs", 1
    for _ in range(2):
        done = pgdl(*arguments, "--time-limit", 1)
        assert done.returncode == 1 and "ran out of its time budget" in done.stderr
        assert list(read(tmp_path / "out/tiny.predict").values()) == [0, 1, 2, *["EXCEEDED"] * 5]
        assert read(tmp_path / "out/scores.json")["task_average_score"] == 0
    write(tmp_path / "quick", "")
    assert "of the competition's budget of 300 s" in succeeds(*arguments)
    assert [n for n, _ in calls(folder)] == [0, 1, 2, 3, 3, 4, 5, 6, 7]


def test_a_call_that_ran_out_of_memory_is_tried_again_alone():
    events = []

    class Crowded:
        def call(self, function, argument, timeout):
            if "stop" not in events:
                raise OutOfMemory
            return function(argument)

        def stop(self):
            events.append("stop")

    assert ProcessPool([Crowded(), Crowded(), Crowded()]).submit(abs, -1, 1).result() == 1
    assert events == ["stop", "stop"]
