"""From pgdl bundle to the leaderboard, on Codabench itself."""

import os
import re
import subprocess
import types

import pytest
import requests
from services import codabench

from pgdl.locations import SAMPLE_SUBMISSION
from support import command, pgdl, submission, succeeds

pytestmark = pytest.mark.codabench

OLD_ENTRY = """
import matplotlib.pyplot, pandas, PIL.Image, psutil, yaml
from mpl_toolkits.mplot3d import Axes3D
from sklearn.decomposition import PCA

def complexity(model, dataset):
    return PCA(1, svd_solver="full").fit(model.get_weights()[0].reshape(3, -1)).explained_variance_[0]
"""
# It passes the rehearsal, which runs today's TensorFlow.
BROKEN_ENTRY = "import tensorflow as tf\ndef complexity(model, dataset): return tf.experimental.numpy.pi"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("codabench")
    with codabench(folder) as (root, tokens):

        def api(user, method, path, **content):
            headers = {"Authorization": f"Token {tokens[user]}"}
            answer = requests.request(method, f"{root}/api/{path}", headers=headers, json=content or None, timeout=60)
            assert answer.ok, answer.text
            return answer.json()

        def signed_in(user):
            return os.environ | {"CODABENCH_TOKEN": tokens[user]}

        printed = succeeds("bundle", "--out", folder / "bundle.zip", "--to", root, env=signed_in("host"))
        address = re.search(r"Created (\S+)", printed)[1]
        yield types.SimpleNamespace(address=address, api=api, signed_in=signed_in)


def test_the_leaderboard_shows_what_make_run_prints(site, tiny, tmp_path):
    arguments = "submit", SAMPLE_SUBMISSION, "--to", site.address, "--data", tiny
    assert "not approved" in pgdl(*arguments, env=site.signed_in("entrant")).stderr
    site.api("entrant", "POST", "competitions/1/register/", secret_key=site.address.partition("=")[2])
    (waiting,) = site.api("host", "GET", "participants/?competition=1&status=pending")["results"]
    site.api("host", "PATCH", f"participants/{waiting['id']}/", status="approved")

    with subprocess.Popen(command(*arguments), env=site.signed_in("entrant"), stderr=subprocess.PIPE) as first:
        assert any(line.startswith(b"Submission") for line in first.stderr)
        first.kill()
    printed = succeeds(*arguments, env=site.signed_in("entrant"))
    assert "already" in printed and site.api("entrant", "GET", "submissions/")["count"] == 1

    _, *lines = succeeds("run", "--out", tmp_path).partition("\n\n")[0].splitlines()
    expected = {f"task_{line.split()[0].lower()}_score": re.search(r"\d+\.\d\d", line)[0] for line in lines}
    (row,) = site.api("entrant", "GET", "phases/1/get_leaderboard/")["submissions"]
    shown = {score["column_key"]: float(score["score"]) for score in row["scores"]}
    assert {key: f"{score * (1 if 'average' in key else 100):.2f}" for key, score in shown.items()} == expected
    assert re.search(rf"task_average_score +{expected['task_average_score']}", printed)


def test_a_broken_entry_gets_its_own_traceback(site, tiny, tmp_path):
    folder = submission(tmp_path / "broken", BROKEN_ENTRY)
    done = pgdl("submit", folder, "--to", site.address, "--data", tiny, env=site.signed_in("host"))
    assert done.returncode == 1 and ": Failed" in done.stderr and "has no attribute 'numpy'" in done.stderr


def test_an_entry_may_import_what_those_of_2020_did(site, tiny, tmp_path):
    folder = submission(tmp_path / "old", OLD_ENTRY)
    printed = succeeds("submit", folder, "--to", site.address, "--data", tiny, env=site.signed_in("host"))
    assert "sklearn" in printed and "task_average_score" in printed
