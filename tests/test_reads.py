"""A saved value lasts for as long as what the measure really read, and no longer."""

import contextlib
import sqlite3
import textwrap

import h5py
import numpy as np
import onnx
import pandas as pd
import pytest
import tensorflow as tf
import tf_keras

import plain_jobs
from pgdl_ingestion.contract.native_readers import NATIVE_READERS
from pgdl_ingestion.runner.facts import CONTENT, Fact
from pgdl_ingestion.runner.read_watch import WATCH
from support import calls, logging_submission, read, submission, succeeds, write


@pytest.fixture
def run(tmp_path):
    def run(code, **options):
        """Returns the run of a script in mine/."""
        imports = "import functools, json, logging, os, pathlib, sys, tempfile, time\n"
        script = write(tmp_path / "mine/script.py", imports + textwrap.dedent(code))
        return plain_jobs.run(tmp_path / "out", script, **options)[0]

    return run


def values(run):
    return list(run.values.values())


READERS = {
    "lab/settings.py": """
        sys.dont_write_bytecode = True
        sys.path.append(str(HERE.parent / "lab"))
        def measure(n):
            import settings
            return float(settings.__doc__)""",
    "mine/.hidden": "def measure(n): return json.loads(json.loads((HERE / '.hidden').read_text()))",
    "lab/on_import": "SCALE = float(json.load(open(HERE.parent / 'lab/on_import')))\ndef measure(n): return SCALE",
    "lab/descriptor": """
        def measure(n): return float(json.loads(os.read(os.open(HERE.parent / 'lab/descriptor', os.O_RDONLY), 9)))""",
    "lab/cached": """
        scale = functools.cache(lambda: float(json.load(open(HERE.parent / 'lab/cached'))))
        def measure(n): return scale()""",
}


@pytest.mark.parametrize("file", READERS)
def test_an_edit_to_what_was_read_is_noticed_and_so_is_its_undoing(run, tmp_path, file):
    found = []
    for scale in (1, 1, 2, 1):
        write(tmp_path / file, f'"{scale}"')
        write(tmp_path / "mine/notes.txt", f"never read {len(found)}")
        done = run(READERS[file])
        found.append((values(done), done.reused))
    assert found == [([1] * 3, 0), ([1] * 3, 3), ([2] * 3, 0), ([1] * 3, 3)]


APPEARING = {
    "exists": "def measure(n): return int((HERE / 'lab/extra.py').exists())",
    "listing": "def measure(n): return len(list((HERE / 'lab').glob('*.py')))",
    "failed open": """
        def measure(n):
            try: return len(open(HERE / 'lab/extra.py').read())
            except OSError: return 0""",
    "failed import": """
        sys.path.append(str(HERE / "lab"))
        def measure(n):
            try: import extra
            except ImportError: return 0
            return 1""",
}


@pytest.mark.parametrize("way", APPEARING)
def test_a_file_that_appears_is_noticed(run, tmp_path, way):
    (tmp_path / "mine/lab").mkdir(parents=True)
    assert values(run(APPEARING[way])) == [0] * 3 and run(APPEARING[way]).reused == 3
    write(tmp_path / "mine/lab/extra.py", "\n")
    assert values(run(APPEARING[way])) == [1] * 3


def test_variables_and_the_working_folder_count_if_they_are_used(run, tmp_path, monkeypatch):
    code = "def measure(n): return float(os.getenv('SCALE', 1)) * float(open('scale').read())"
    monkeypatch.chdir(write(tmp_path / "a/scale", "2").parent)
    assert values(run(code)) == [2] * 3
    monkeypatch.setenv("UNREAD", "1")
    assert run(code).reused == 3
    monkeypatch.setenv("SCALE", "5")
    assert values(run(code)) == [10] * 3
    monkeypatch.chdir(write(tmp_path / "b/scale", "3").parent)
    assert values(run(code)) == [15] * 3


LOGS = {
    "appended": "print(n, file=open(HERE / 'log', 'a'))",
    "logging": "logging.basicConfig(filename=HERE / 'log'); logging.error(n)",
    "dated": "os.makedirs(HERE / 'logs', exist_ok=True); (HERE / 'logs' / str(time.time())).write_text('')",
    "numbered": "(HERE / f'log{len(os.listdir(HERE))}').write_text('')",
    "with a header": "print(n if (HERE / 'log').exists() else 'n', file=open(HERE / 'log', 'a'))",
    "read back": "log = open(HERE / 'log', 'a+'); log.seek(0); log.write(str(len(log.read()))); log.close()",
    "temporary": "file = tempfile.NamedTemporaryFile(); open(file.name).read()",
}


@pytest.mark.parametrize("kind", LOGS)
def test_a_log_does_not_defeat_resuming(run, kind):
    code = f"def measure(n): {LOGS[kind]}; return n"
    assert values(run(code, task=plain_jobs.numbers(4), pool=plain_jobs.workers(2))) == [0, 1, 2, 3]
    assert [run(code, task=plain_jobs.numbers(6)).reused for _ in range(2)] == [4, 6]


def test_an_edit_to_a_file_that_the_measure_made_is_noticed(run, tmp_path):
    code = """
    def measure(n):
        if not (HERE / "config").exists(): (HERE / "config").write_text("1")
        return float((HERE / "config").read_text())"""
    assert values(run(code)) == [1] * 3 and run(code).reused == 3
    write(tmp_path / "mine/config", "2")
    assert values(run(code)) == [2] * 3


def test_an_edit_during_the_run_stops_it_and_leaves_nothing_to_reuse(run, tmp_path):
    code = "def measure(n): return float(open(HERE / 'scale').read())"
    scale = write(tmp_path / "mine/scale", "1")
    done = run(code, task=plain_jobs.numbers(5), progress=lambda done, _: done == 2 and write(scale, "22"))
    assert done.abandoned == f"{scale} changed during the run; start it again"
    assert len(done.outcomes) == 3 and done.predictions() is None
    write(scale, "1")
    assert values(run(code, task=plain_jobs.numbers(5))) == [1] * 5


def test_a_model_that_is_edited_during_the_run_is_not_saved(run, tmp_path):
    weights = write(tmp_path / "weights", "1")
    options = {"code": "def measure(n): return n", "task": plain_jobs.numbers(2, [weights])}
    done = run(**options, progress=lambda done, _: done == 1 and write(weights, "22"))
    assert "weights changed during the run" in done.failures["model_1"].error
    write(weights, "1")
    assert run(**options).reused == 1


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import subprocess; subprocess.run(['true'])", "starts another program"),
        ("import ctypes; ctypes.CDLL(None)", "loads a compiled library"),
        ("import msgspec", "imports the compiled package msgspec"),
    ],
)
def test_values_are_not_reused_if_reads_cannot_be_followed(run, code, reason):
    code = f"def measure(n): {code}; return n"
    assert run(code).unfollowed == reason and run(code).reused == 0


def test_usual_libraries_keep_resuming(run):
    code = "def measure(n):\n  import csv, pandas, sklearn.cluster, matplotlib.figure, PIL.Image, joblib\n"
    code += "  return joblib.cpu_count(only_physical_cores=True)"
    assert run(code).unfollowed is None and run(code).reused == 3


def test_fresh_drops_saved_values_even_if_it_is_interrupted(run):
    def interrupt(done, total):
        if done == 1:
            raise KeyboardInterrupt

    code = "def measure(n): return time.time()"
    first = values(run(code))
    with pytest.raises(KeyboardInterrupt):
        run(code, fresh=True, progress=interrupt)
    resumed = run(code)
    assert resumed.reused == 1 and min(values(resumed)) > max(first)


@pytest.mark.parametrize("variable", ["OMP_NUM_THREADS", "TF_ENABLE_ONEDNN_OPTS", "PRETEND_GPUS"])
def test_threads_precision_and_device_are_in_the_key(run, monkeypatch, variable):
    monkeypatch.setattr("pgdl_ingestion.runner.pools.may_have_gpu", lambda: variable == "PRETEND_GPUS")
    pools = [plain_jobs.workers(**{variable: setting}) for setting in "0101"]
    assert [run("def measure(n): return n", pool=pool).reused for pool in pools] == [0, 0, 3, 3]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    write(folder / "text", "1\n2\n")
    np.save(folder / "array.npy", [1])
    tf.io.TFRecordWriter(str(folder / "records")).close()
    tf.train.Checkpoint(v=tf.Variable(1.0)).write(str(folder / "checkpoint"))
    dense().save_weights(str(folder / "weights.h5"))
    with contextlib.closing(sqlite3.connect(folder / "table")) as database:
        database.execute("CREATE TABLE t (x)")
    return folder


def dense():
    return tf_keras.Sequential([tf_keras.layers.Dense(1, input_shape=[1])])


NATIVE = [
    ("text", np.loadtxt),
    ("text", np.fromfile),
    ("text", pd.read_csv),
    ("array.npy", lambda path: np.load(path, mmap_mode="r")),
    ("table", lambda path: sqlite3.connect(path).close()),
    ("weights.h5", lambda path: h5py.File(path).close()),
    ("weights.h5", lambda path: dense().load_weights(path)),
    ("text", lambda path: tf.io.read_file(tf.constant(path))),
    ("text", lambda path: tf.function(lambda: tf.io.read_file(path))()),
    ("text", lambda path: tf.raw_ops.ReadFile(filename=path)),
    ("text", lambda path: tf.io.gfile.GFile(path).read()),
    ("text", lambda path: list(tf.data.TextLineDataset([path]))),
    ("text", lambda path: list(tf.data.FixedLengthRecordDataset(path, 2))),
    ("text", lambda path: list(tf.data.experimental.CsvDataset(path, [0.0]))),
    ("records", lambda path: list(tf.data.TFRecordDataset(filenames=path))),
    ("checkpoint.index", lambda path: tf.train.load_variable(path[:-6], "v/.ATTRIBUTES/VARIABLE_VALUE")),
    ("checkpoint.index", lambda path: tf.train.Checkpoint(v=tf.Variable(0.0)).read(path[:-6])),
]


def seen_in(function):
    WATCH.restart()
    with WATCH.running(NATIVE_READERS):
        function()
    return WATCH.seen()


@pytest.mark.parametrize(("file", "reader"), NATIVE)
def test_native_code_is_followed(files, file, reader):
    seen = seen_in(lambda: reader(str(files / file)))
    assert Fact(CONTENT, str(files / file)) in seen.facts and seen.unfollowed is None


def test_a_library_that_is_first_imported_during_the_call_is_followed(tiny, tmp_path):
    """Our own measure imports ONNX Runtime, whose loader the code then uses."""
    code = f"""
        from pgdl_measures.norms import path_norm

        def complexity(model, dataset):
            path_norm(model, dataset)
            import onnxruntime

            return float(onnxruntime.InferenceSession({str(tmp_path / "number.onnx")!r}).run(None, {{}})[0])
        """
    for number in (1, 2):
        graph = f"g () => (float y) {{ y = Constant <value_float = {number}.0> () }}"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), tmp_path / "number.onnx")
        succeeds("run", submission(tmp_path / "mine", code), "--data", tiny, "--out", tmp_path / "out", "--limit", 1)
        assert read(tmp_path / "out/run.json")["tasks"]["tiny"]["model_0"]["value"] == number


def test_file_names_that_tensorflow_works_out_are_not_followed(files):
    names = tf.data.Dataset.from_tensors(str(files / "text"))
    assert seen_in(lambda: list(names.map(tf.io.read_file))).unfollowed
    assert seen_in(lambda: list(tf.data.TextLineDataset(names))).unfollowed


def test_the_command_follows_a_submission(tiny, tmp_path):
    body = """
    import h5py
    sys.path.append(str(HERE.parent / "lab"))
    import settings
    print(n, file=open(HERE / "debug.log", "a"))
    with h5py.File(HERE.parent / "table.h5") as table:
        return settings.SCALE * table.attrs["scale"]
    """
    folder = logging_submission(tmp_path / "mine", body)

    def value(in_code, in_table, *options):
        write(tmp_path / "lab/settings.py", f"SCALE = {in_code}")
        with h5py.File(tmp_path / "table.h5", "w") as table:
            table.attrs["scale"] = in_table
        succeeds("run", folder, "--data", tiny, "--out", tmp_path / "out", "--limit", 1, *options)
        return read(tmp_path / "out/tiny.predict")["model_0"], len(calls(folder))

    assert [value(2, 3), value(2, 3), value(2, 5)] == [(6, 1), (6, 1), (10, 2)]
    assert value(2, 5, "--fresh") == (10, 3)
