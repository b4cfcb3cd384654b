import json
import math
import shutil

import msgspec
import numpy as np
import pytest

from pgdl.data.images import read_images
from pgdl.zoo.families import architecture
from pgdl.zoo.grid import train_grid
from pgdl.zoo.recipes import make_recipe
from pgdl.zoo.spec import SHIPPED, Hyperparameters, Spec, read_spec
from pgdl_ingestion.contract.runtime import start_tensorflow
from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.pools import InProcessPool
from pgdl_ingestion.task.folders import find_tasks
from pgdl_ingestion.task.models import build_model
from support import ROOT, read, refusal, succeeds, write

SPEC = """
train_images = 24
target_accuracy = 0.9

[hyperparameters]
family = ["vgg", "allconv"]
batch_norm = [false, true]
flip = [false, true]
shift = 1
blocks = 1
width = 8
batch_size = 8
"""


@pytest.fixture
def images(tmp_path):
    y = np.arange(60) % 3
    x = np.uint8(np.random.default_rng(0).integers(0, 150, (60, 6, 6, 3)) + 100 * np.eye(3)[y][:, None, None])
    np.savez(tmp_path / "images.npz", x_train=x[:30], y_train=y[:30], x_test=x[30:], y_test=y[30:, None])
    return tmp_path / "images.npz"


def test_trains_a_task_and_resumes(images, tmp_path):
    spec, out = write(tmp_path / "mine.toml", SPEC), tmp_path / "out"
    arguments = "zoo", spec, "--images", images, "--out", out
    succeeds(*arguments, "--jobs", 2)
    models = read(out / "reference_data/mine/model_configs.json")
    assert len(models) == 8 and all(model["metrics"]["train_acc"] >= 0.9 for model in models.values())

    import pgdl

    task = pgdl.load_task(data=shutil.copytree(out / "input_data", tmp_path / "copy"))
    x, y = next(iter(task.dataset.batch(99)))
    assert np.bincount(y).tolist() == [8, 8, 8] and 0.9 < np.max(x) <= 1
    assert np.mean(np.argmax(task.load_model(5)(x), 1) == y) == models["5"]["metrics"]["train_acc"]

    kept = (out / "input_data/mine/model_0/weights.hdf5").stat().st_mtime_ns
    shutil.rmtree(out / "input_data/mine/model_5")
    succeeds(*arguments, "--jobs", 1)
    assert (out / "input_data/mine/model_0/weights.hdf5").stat().st_mtime_ns == kept
    assert read(out / "reference_data/mine/model_configs.json") == models
    write(spec, SPEC.replace("width = 8", "width = 9"))
    assert "made from another spec" in refusal(*arguments)


@pytest.fixture
def stored(tmp_path):
    """Two models that pgdl 0.1.1 trained, with their spec and images."""
    return shutil.copytree(ROOT / "tests/stored/zoo-0.1", tmp_path / "stored")


def train(folder, warnings=None):
    """Returns how many models were finished at the start."""
    counts, spec = [], read_spec(str(folder / "small.toml"))
    warn = pytest.fail if warnings is None else warnings.append
    train_grid(
        spec,
        folder / "images.npz",
        folder,
        InProcessPool(start_tensorflow),
        lambda done, total: counts.append(done),
        warn,
    )
    return counts[0]


def test_a_grid_of_the_first_release_resumes(stored):
    reference, kept = stored / "reference_data/small/model_configs.json", stored / "input_data/small/model_0"
    before = reference.read_text(), (kept / "weights.hdf5").stat().st_ino
    assert train(stored) == 2
    assert (reference.read_text(), (kept / "weights.hdf5").stat().st_ino) == before
    shutil.rmtree(stored / "input_data/small/model_1")
    assert train(stored) == 1
    assert (kept / "weights.hdf5").stat().st_ino == before[1] and read(reference)["0"] == json.loads(before[0])["0"]
    assert [task.models for task in find_tasks(stored)] == [["model_0", "model_1"]]


def test_a_new_field_changes_the_recipe_only_when_it_is_used():
    class Later(Spec, frozen=True):
        momentum: float = 0.9

    today = make_recipe(Spec("a", {"width": [1, 2]}), [])
    assert make_recipe(Later("a", {"width": [1, 2]}, max_epochs=7), []) == today
    assert make_recipe(Later("a", {"width": [1, 2]}, momentum=0.5), []) != today


def test_the_defaults_that_stored_grids_rely_on():
    assert msgspec.structs.astuple(Hyperparameters("vgg"))[:14] == (
        *("vgg", 3, 2, 32, "", "none", True),
        *(False, 0, 0.01, 0, 32, False, 0),
    )


@pytest.mark.parametrize("finished", [True, False])
def test_a_moved_grid_keeps_its_accuracies(stored, finished):
    reference = stored / "reference_data/small/model_configs.json"
    if not finished:
        reference.unlink()
    before = {path.name: path.read_text() for path in [*stored.glob(".zoo/small/*"), *reference.parent.iterdir()]}
    write(stored / "small.toml", (stored / "small.toml").read_text().replace("[4, 5]", "[6]"))
    with pytest.raises(InputError, match="move that one away"):
        train(stored)
    (stored / "input_data/small").rename(stored / "input_data/old")
    warnings = []
    assert train(stored, warnings) == 0 and len(read(reference)) == 1
    earlier = stored / ".zoo/small/earlier_1"
    assert {path.name: path.read_text() for path in earlier.iterdir()} == before and str(earlier) in warnings[0]


@pytest.mark.parametrize(
    ("name", "before", "after", "message"),
    [
        ("reference_data/small/model_configs.json", '"test_acc": ', '"test_acc": -', "only its own unedited"),
        ("reference_data/small/model_configs.json", '"width"', '"filters"', "only its own unedited"),
        (".zoo/small/recipe.json", '"format": 1', '"format": 2', "from a newer pgdl"),
        (".zoo/small/model_0.json", "}", "", "is damaged.*restore it"),
    ],
)
def test_changed_files_of_a_grid_are_left_alone(stored, name, before, after, message):
    text = (stored / name).read_text().replace(before, after)
    write(stored / name, text)
    with pytest.raises(InputError, match=message):
        train(stored)
    assert (stored / name).read_text() == text


def test_a_model_that_cannot_fit_is_not_kept(images, tmp_path):
    spec = write(tmp_path / "s.toml", 'max_epochs = 1\n[hyperparameters]\nfamily = ["nin"]\nwidth = 1\nblocks = 1')
    assert "never reached" in refusal("zoo", spec, "--images", images, "--out", tmp_path, "--jobs", 1)
    assert not (tmp_path / "reference_data").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("widht = 3", "unknown field `widht`"),
        ("dropout = 1.5", "dropout"),
        ("dropout = [0, 0.0]", "twice"),
        ("= 3", "line"),
    ],
)
def test_bad_specs(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_spec(str(write(tmp_path / "bad.toml", SPEC + change)))


def test_shipped_specs_have_the_published_sizes():
    sizes = {number: len(read_spec(f"task{number}").grid()) for number in (1, 2, 4, 5, 6, 7, 8, 9)}
    assert sizes == {1: 96, 2: 54, 4: 64, 5: 64, 6: 96, 7: 48, 8: 32, 9: 32}
    for path in [*SHIPPED.glob("*.toml"), *(ROOT / "benchmarks/grids").glob("*.toml")]:
        model = build_model(architecture(read_spec(str(path)).grid()[-1], (32, 32, 3), 7))
        assert model.output_shape == (None, 7)
    weights = [build_model(architecture(c, (32, 32, 3), 10)).count_params() for c in read_spec("task2").grid()[::18]]
    assert [math.floor(count / 1e5) / 10 for count in weights[::2]] == [3.4, 9.2]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": np.zeros(3)}, "needs x_train and y_train, but holds images"),
        ({"x_train": np.zeros((2, 8, 8, 8)), "y_train": [0, 1]}, "height, width, channels"),
        ({"x_train": np.zeros((2, 8, 8)), "y_train": [0]}, "class number"),
        ({"x_train": np.zeros((2, 8, 8)), "y_train": [0, 0.5]}, "class number"),
        ({"x_train": np.array([None]), "y_train": [0]}, "numeric arrays"),
    ],
)
def test_bad_images(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_images(tmp_path / "bad.npz", "train")
