"""A zip holds all that its code imports, or pack says why not. The oracle is Python, run on the unpacked zip."""

import subprocess
import sys
import zipfile

import pytest

from pgdl.locations import MEASURES_PACKAGE, SAMPLE_SUBMISSION
from pgdl.platforms.images import Image
from pgdl.platforms.packing import pack
from pgdl.platforms.rules import check_code
from pgdl_ingestion.files import InputError
from support import write

START = "import importlib.util, os, runpy, sys\nHERE = os.path.dirname(os.path.abspath(__file__))\n"
VALUE = "VALUE = 22\n"


def lay_out(root, code, files=()):
    for name, text in {"complexity.py": START + code, **dict(files)}.items():
        write(root / "mine" / name, text)
    return root / "mine"


def value_from_zip(root):
    zipfile.ZipFile(root / "mine.zip").extractall(root / "unpacked")
    (root / "mine").rename(root / "gone")
    check_code(root / "unpacked", "mine.zip", Image())
    command = [sys.executable, "-S", "-E", "-c", "import complexity; print(complexity.VALUE)"]
    return int(subprocess.check_output(command, cwd=root / "unpacked"))


@pytest.mark.parametrize(
    ("code", "files"),
    [
        ("from tables.a import VALUE", {"tables/a.py": "from .b import *", "tables/b.py": VALUE, "tables/.pgdl": ""}),
        ("sys.path.append(HERE + '/.lib')\nfrom a import VALUE", {".lib/a.py": "from b import *", ".lib/b.py": VALUE}),
        ("sys.path += [os.path.join(HERE, 'a', '.b')]\nfrom c import VALUE", {"a/.b/c/__init__.py": VALUE}),
        ("sys.path.insert(0, HERE + '/lib')\nfrom a import VALUE", {"lib/a.py": VALUE}),
        ("VALUE = runpy.run_path(HERE + '/.a.py')['VALUE']", {".a.py": VALUE}),
        ("VALUE = importlib.import_module('env.a').VALUE", {"env/a.py": VALUE, "env/pyvenv.cfg": ""}),
        ("try:\n import absent\nexcept ImportError:\n from a.b import VALUE", {"a/b.py": VALUE, "a/dataset_1": ""}),
        ("VALUE = 22\nif __name__ == '__main__':\n import absent; open('.env')", {"unused.py": "import absent"}),
    ],
)
def test_hidden_and_ignored_code_is_packed(tmp_path, capsys, code, files):
    names = pack(lay_out(tmp_path, code, {**files, ".env": "a secret"}), tmp_path / "mine.zip")
    assert value_from_zip(tmp_path) == 22 and ".env" not in names and not capsys.readouterr().err


def test_links_are_followed_and_broken_ones_named(tmp_path):
    folder = lay_out(tmp_path, "from a import VALUE")
    (folder / "a.py").symlink_to(write(tmp_path / "lab/a.py", "from package.b import VALUE"))
    (folder / "package").symlink_to(write(tmp_path / "lab/package/b.py", VALUE).parent)
    pack(folder, tmp_path / "mine.zip")
    assert value_from_zip(tmp_path) == 22
    (tmp_path / "lab/a.py").unlink()
    with pytest.raises(InputError, match=r"a\.py, which is a broken link"):
        pack(tmp_path / "gone", tmp_path / "mine.zip")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def f():\n import on_the_path", "line 4 imports on_the_path from .*outside"),
        ("try:\n import on_the_path\nexcept ImportError: pass", "imports on_the_path from"),
        ("__import__('on_the_path')", "imports on_the_path from"),
        ("import pgdl_scoring", "imports pgdl_scoring from"),  # an editable install
        ("sys.path.insert(0, 'ROOT/lab')\nimport twin", r"imports twin from .*lab/twin\.py"),
        ("from sys import path\npath.append(os.environ['LAB'])\nimport settings", "imports settings, probably"),
        ("sys.path.append('../lab')\ntry:\n import settings\nexcept ImportError: pass", "imports settings from"),
        ("importlib.util.spec_from_file_location('a', 'ROOT/lab/twin.py')", r"loads .*lab/twin\.py"),
        ("runpy.run_path(os.path.join(HERE, '..', 'lab', 'settings.py'))", r"loads settings\.py"),
        ("open(HERE + '/.scale')", r"names .*\.scale, but a zip leaves out"),
    ],
)
def test_what_cannot_be_packed_is_refused(tmp_path, monkeypatch, code, message):
    for name in ("lab/settings.py", "lab/twin.py", "path/on_the_path.py"):
        write(tmp_path / name, VALUE)
    monkeypatch.syspath_prepend(tmp_path / "path")
    folder = lay_out(tmp_path, code.replace("ROOT", str(tmp_path)), {"twin.py": "", ".scale": "1"})
    with pytest.raises(InputError, match=message):
        pack(folder, tmp_path / "mine.zip")
    assert not list(tmp_path.glob("*mine.zip*"))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import rich", "imports rich, which is neither in the zip"),
        ("import absent", "imports absent, which is neither in the zip"),
        ("importlib.import_module(os.environ['NAME'])", "line 3 imports a computed name"),
        ("print 'old'", "complexity.py cannot be read"),
    ],
)
def test_what_another_runtime_may_have_is_named(tmp_path, capsys, code, message):
    pack(lay_out(tmp_path, code), tmp_path / "mine.zip")
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("source", ["sample", "name", "hidden import"])
def test_all_of_the_measures_are_packed(tmp_path, capsys, source):
    hidden = lay_out(tmp_path, "runpy.run_path(HERE + '/.a.py')", {".a.py": "import pgdl_measures"})
    names = pack({"sample": SAMPLE_SUBMISSION, "name": "vpm", "hidden import": hidden}[source], tmp_path / "mine.zip")
    expected = {path.relative_to(MEASURES_PACKAGE.parent).as_posix() for path in MEASURES_PACKAGE.rglob("*.py")}
    assert expected <= set(names) and not capsys.readouterr().err
