"""The three zipped folders on Python 3.6 with TensorFlow 2.2, started as the platform starts them."""

import os
import shutil
import string
import subprocess
import zipfile

import pytest
import yaml

from pgdl.archives import write_zip
from pgdl.locations import SAMPLE_DATA, SAMPLE_SUBMISSION
from pgdl.platforms.packing import pack, program_contents
from pgdl_measures.catalogue import MEASURES
from support import MAGNIFY_ROUNDING, PINNED, ROOT, few_models, read, submission, succeeds, write

pytestmark = pytest.mark.runtime_2020


@pytest.fixture(scope="module")
def python():
    return os.path.abspath(os.environ["PGDL_PYTHON_2020"])


def unpacked(archive):
    zipfile.ZipFile(archive).extractall(archive.with_suffix(""))
    return archive.with_suffix("")


def run_program(python, name, root, **variables):
    write_zip(root / f"{name}.zip", program_contents(name))
    folder = unpacked(root / f"{name}.zip")
    words = yaml.safe_load((folder / "metadata").read_text())["command"].split(" ")
    command = [string.Template(word).substitute(variables, program=folder, ingestion_program=folder) for word in words]
    subprocess.run(command, check=True, cwd=root, env={"PATH": os.path.dirname(python)})


def ingest(python, source, data, root):
    pack(source, root / "submission.zip")
    folder = unpacked(root / "submission.zip")
    run_program(python, "ingestion_program", root, input=data, output=root / "input/res", submission_program=folder)
    assert read(root / "input/res/run.json")["runtimes"][0]["tensorflow"] == "2.2.0"
    return root / "input/res"


def test_the_sample_from_zip_to_score(python, tiny, tmp_path):
    ingest(python, SAMPLE_SUBMISSION, tiny / "input_data", tmp_path)
    shutil.copytree(tiny / "reference_data", tmp_path / "input/ref")
    run_program(python, "scoring_program", tmp_path, input=tmp_path / "input", output=tmp_path / "scores")
    succeeds("run", "--data", tiny, "--out", tmp_path / "today", "--jobs", 1)
    then, now = (read(tmp_path / folder / "scores.json")["task_average_score"] for folder in ("scores", "today"))
    assert then == pytest.approx(now)
    assert "TensorFlow 2.2.0" in succeeds("check", tmp_path / "submission.zip", "--data", tiny, "--python", python)


def test_an_edit_outside_the_submission_is_not_missed(python, tiny, tmp_path):
    code = f"def complexity(model, dataset): return float(open({str(tmp_path / 'scale')!r}).read())"
    folder = submission(tmp_path / "mine", code)
    few_models(tiny / "input_data/tiny", tmp_path / "data/tiny", [0])
    program = ROOT / "ingestion_program"
    for scale in (1, 2):
        write(tmp_path / "scale", scale)
        command = [python, program / "ingestion.py", tmp_path / "data", tmp_path / "out", program, folder]
        subprocess.run(command, check=True)
        assert read(tmp_path / "out/tiny.predict") == {"model_0": scale}


@pytest.mark.parametrize("name", [next(key for key in PINNED if key.split(":")[0] == name) for name in MEASURES])
def test_a_packed_measure_gives_its_pinned_value(python, tmp_path, name):
    model = 31 if name == "sharpness" else 13  # on which its search ends soon
    few_models(SAMPLE_DATA / "input_data/cifar10_vgg", tmp_path / "data/task", [model])
    value = read(ingest(python, name, tmp_path / "data", tmp_path) / "task.predict")[f"model_{model}"]
    tolerance = 0.2 if name in MAGNIFY_ROUNDING else 0.002
    assert value == pytest.approx(PINNED[name][f"cifar10_vgg/model_{model}"], rel=tolerance)
