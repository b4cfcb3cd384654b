"""pgdl replaces only what pgdl wrote. stored/outputs-0.1 holds outputs of version 0.1.1."""

import itertools
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from pgdl.analysis.picture_files import is_our_picture
from pgdl.cli import main
from pgdl_ingestion.files import InputError
from pgdl_ingestion.outputs import output_file, output_folder
from pgdl_scoring import program
from support import ROOT, write
from test_score import lay_out

NAMES = ["a.predict", "report.html"]
SWEEP = "a,b,c,train_acc,test_acc,measure\n" + "".join(
    f"{a},{b},{c},1,0.{n}1,{n * n}\n" for n, (a, b, c) in enumerate(itertools.product([0, 1], repeat=3))
)


@pytest.fixture
def old(tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/outputs-0.1", tmp_path / "old", copy_function=shutil.copyfile)
    for name in ("run", "compare"):
        write(folder / name / ".pgdl/values.sqlite", "")
    return folder


def publish(out, text, names=NAMES):
    with output_folder(out, names) as folder, folder.publishing() as draft:
        for name in names:
            write(draft / name, text)


def contents(folder, pattern="[!.]*"):
    return {path.name: path.read_bytes() for path in folder.glob(pattern) if path.is_file()}


def command(*arguments):
    main(list(map(str, arguments)))


def score_py(*arguments):
    program.main(list(map(str, arguments)))


def test_a_rerun_replaces_our_results_and_leaves_the_rest(tmp_path):
    for name in ("values.csv", "other.predict", ".partial-notes"):
        write(tmp_path / name, "mine")
    publish(tmp_path, "first")
    shutil.copy(tmp_path / "a.predict", tmp_path / "copy.predict")
    publish(tmp_path, "second", ["report.html"])
    mine = dict.fromkeys(["values.csv", "other.predict", ".partial-notes"], b"mine")
    assert contents(tmp_path, "*") == mine | {"copy.predict": b"first", "report.html": b"second"}
    assert contents(tmp_path / ".pgdl/previous") == dict.fromkeys(NAMES, b"first")


@pytest.mark.parametrize(
    "make", [lambda path: path.write_text("mine"), Path.mkdir, lambda path: path.symlink_to("nowhere")]
)
def test_anything_in_the_way_is_refused_before_the_work(tmp_path, make):
    make(tmp_path / "report.html")
    with pytest.raises(InputError, match=r"move .*report\.html"), output_folder(tmp_path, NAMES):
        pytest.fail("the work began")
    assert os.listdir(tmp_path) == ["report.html"]


def test_an_edit_makes_a_result_the_users_even_during_the_work(tmp_path):
    publish(tmp_path, "first")
    with pytest.raises(InputError, match="unedited"), output_folder(tmp_path, NAMES) as out, out.publishing() as draft:
        write(tmp_path / "report.html", "firsT")
        write(draft / "report.html", "second")
    assert contents(tmp_path) == {"a.predict": b"first", "report.html": b"firsT"}


@pytest.mark.parametrize("moves", range(4))
def test_a_rerun_follows_a_crash_at_any_step(tmp_path, monkeypatch, moves):
    publish(tmp_path, "first")
    steps, replace = itertools.count(), Path.replace
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", lambda *paths: 1 / 0 if next(steps) == moves else replace(*paths))
        publish(tmp_path, "second")
    assert len(set(contents(tmp_path).values())) <= 1
    publish(tmp_path, "third")
    assert contents(tmp_path) == dict.fromkeys(NAMES, b"third")


def test_figures_follow_the_rule_too(tmp_path):
    publish(tmp_path, "first", ["figures/a.svg", "figures/b.svg", "report.html"])
    shutil.copy(tmp_path / "figures/a.svg", tmp_path)
    shutil.copy(tmp_path / "report.html", tmp_path / "figures")
    publish(tmp_path, "second", ["figures/b.svg"])
    assert contents(tmp_path) == {"a.svg": b"first"}
    assert contents(tmp_path / "figures") == {"b.svg": b"second", "report.html": b"first"}
    write(tmp_path / "figures/b.svg", "edited")
    with pytest.raises(InputError, match=r"move .*b\.svg"):
        publish(tmp_path, "third", ["figures/b.svg"])


def test_every_writer_takes_the_lock(tmp_path):
    folders, sweep, out = lay_out(tmp_path), write(tmp_path / "sweep.csv", SWEEP), tmp_path / "out"
    with output_folder(out, NAMES):
        for writer in [
            lambda: command("score", *folders, "--out", out),
            lambda: command("score", sweep, "--out", out),
            lambda: command("pack", "vc_dim", "--out", out / "a.zip"),
            lambda: score_py(*folders, out),
        ]:
            with pytest.raises(SystemExit, match="another run"):
                writer()
    assert contents(out) == {}


@pytest.mark.parametrize("kind", ["run", "compare", "score"])
def test_results_of_the_first_release_are_ours_and_are_never_destroyed(old, kind):
    before = contents(old / kind)
    write(old / kind / ".pgdl/previous" / min(before), "the user's, which 0.1 moved here")
    for text in ("second", "third", "fourth"):
        publish(old / kind, text, list(before))
    kept = contents(old / kind / ".pgdl/previous").values()
    assert set(kept) == {*before.values(), b"the user's, which 0.1 moved here", b"third"}


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("run/cifar10_vgg.predict", '"model_0": ', '"model_0": 1'),
        ("run/report.html", "</html>", "</html> my notes"),
        ("run/run.json", '"format"', '"note": 1,\n "format"'),
        ("compare/values.csv", "value\n", "value,note\n"),
        ("compare/leaderboard.csv", "\nrun,", "\nmy notes\nrun,"),
        ("score/scores.txt", "Duration: 0", "Duration: 1"),
        ("score/scores.html", "Chance", "Luck"),
    ],
)
def test_edited_results_of_the_first_release_are_the_users(old, name, before, after):
    write(old / name, (old / name).read_text().replace(before, after))
    with pytest.raises(InputError, match="unedited"):
        publish((old / name).parent, "new", [(old / name).name])


def test_a_copied_or_later_changed_report_is_the_users(old, tmp_path):
    shutil.copy(old / "run/report.html", tmp_path)
    later = (old / "run/run.json").stat().st_mtime + 3600
    os.utime(old / "run/report.html", (later, later))
    for out in (tmp_path, old / "run"):
        with pytest.raises(InputError, match="unedited"):
            publish(out, "new")


def test_both_scorers_share_a_folder_with_a_run(old, tmp_path):
    folders, out = lay_out(tmp_path), old / "score"
    score_py(*folders, out)
    publish(out, "a run's", NAMES)
    for seconds, scorer in enumerate([score_py, lambda *a: command("score", *a[:2], "--out", a[2])] * 2):
        write(folders[1] / "metadata", f"elapsedTime: {seconds}")
        scorer(*folders, out)
        assert f"Duration: {seconds}.0" in (out / "scores.txt").read_text()
    assert (out / "a.predict").read_text() == "a run's"


@pytest.mark.parametrize("name", ["scores.txt", "scores.json", "scores.html"])
@pytest.mark.parametrize("edited", [True, False])
def test_score_py_leaves_the_users_files(tmp_path, name, edited):
    folders, path = lay_out(tmp_path), tmp_path / "out" / name
    if edited:
        score_py(*folders, path.parent)
    write(path, path.read_text().replace("100.", "99.") if edited else "mine")
    before = contents(path.parent)
    with pytest.raises(SystemExit, match="unedited"):
        score_py(*folders, path.parent)
    assert contents(path.parent) == before


def test_scoring_a_sweep_leaves_its_input_and_a_typo_leaves_the_results(tmp_path):
    sweep = write(tmp_path / "values.csv", SWEEP)
    (tmp_path / "link.csv").symlink_to(sweep)
    with pytest.raises(SystemExit, match="is an input"):
        command("score", tmp_path / "link.csv", "--out", tmp_path)
    command("score", sweep, "--out", tmp_path / "out")
    before = contents(tmp_path / "out")
    with pytest.raises(SystemExit, match="typo"):
        command("score", sweep, "--out", tmp_path / "out", "--measures", "typo")
    assert sweep.read_text() == SWEEP and len(before) == 4 and contents(tmp_path / "out") == before


def test_pack_replaces_only_its_own_unedited_zips(old):
    ours = old / "submission.zip"
    edited = shutil.copy(ours, old / "edited.zip")
    for measure in ("vc_dim", "vpm"):
        command("pack", measure, "--out", ours)
        assert measure in zipfile.Path(ours, "complexity.py").read_text()
    with pytest.raises(SystemExit, match="is an input"):
        command("pack", ours, "--out", ours)
    for path in (ours, edited, old / "thesis.zip"):
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr("thesis.txt", "mine")
        for arguments in (["pack", "vc_dim"], ["bundle"]):
            with pytest.raises(SystemExit, match="unedited"):
                command(*arguments, "--out", path)
        assert zipfile.Path(path, "thesis.txt").read_text() == "mine"


def test_augmentations_replaces_only_its_own_pictures(old):
    ours, cat = old / "augmentations.png", old / "cat.png"
    Image.open(ours).save(cat)
    for arguments, message in [(["--out", cat], "unedited"), (["--out", ours, "--image", ours], "is an input")]:
        with pytest.raises(SystemExit, match=message):
            command("augmentations", *arguments)
    before = ours.read_bytes()
    for text in ("second", "third"):
        with output_file(ours, [], is_our_picture) as partial:
            partial.write_text(text)
    assert ours.read_text() == "third" and (old / ".augmentations.png.previous").read_bytes() == before


def test_a_file_where_a_folder_should_be(tmp_path):
    file = write(tmp_path / "notes", "mine")
    for arguments in (["init", file], ["pack", "--out", file / "a.zip"], ["score", *lay_out(tmp_path), "--out", file]):
        with pytest.raises(SystemExit, match="notes, which is not a folder"):
            command(*arguments)
