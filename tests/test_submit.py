"""The client, against a small stand-in for Codabench. tests/codabench has the real one."""

import http.server
import json
import signal
import sys
from urllib.parse import urlsplit

import pytest
import urllib3

from pgdl.cli import main
from pgdl.platforms import rehearsal, submitting
from pgdl.platforms import server as client
from support import serving, submission

TOKEN = "0123abcd"
SCORES = [{"index": 0, "column_key": "task_average_score", "score": "12.3456000000", "precision": 2}]


class Storage(http.server.BaseHTTPRequestHandler):
    def do_PUT(self):
        self.server.seen.append((str(self.headers), self.rfile.read(int(self.headers.get("Content-Length", 0)))))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"\x1b[2JKeyError: 'oops'" if "ingestion" in self.path else b"a .predict file is missing")

    do_GET = do_PUT


class Api(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site, route = self.server, f"{self.command} {urlsplit(self.path).path.removeprefix('/api/')}"
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, answer = 200, site.answers.get(route)
        if self.headers["Authorization"] != f"Token {TOKEN}" and sent != {"username": "me", "password": "secret"}:
            status, answer = 403, {"detail": f"Invalid {self.headers['Authorization']}"}
        elif route == "POST datasets/":
            site.name = sent["request_sassy_file_name"]
        elif route == "POST submissions/":
            site.submissions.append(answer := {"id": 1, "status": "Submitted", "owner": "me", "filename": site.name})
        elif route == "GET submissions/":
            answer = {"results": site.submissions}
        elif route == "GET submissions/1/":
            site.submissions[-1] |= site.changes.pop(0) if site.changes else {}
            answer = site.submissions[-1]
        self.send_response(site.faults.pop(route, status))
        self.send_header("Location", site.storage.url)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_PUT = do_GET


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(submitting, "SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(urllib3.Retry, "sleep", lambda *_: None)
    monkeypatch.setattr(rehearsal, "check", lambda *_: [])
    with serving(Storage, seen=[]) as storage:
        phases = [{"id": 4, "status": "Previous"}, {"id": 5, "status": "Current"}]
        names = "scoring_stderr", "prediction_ingestion_stderr"
        logs = [{"name": name, "data_file": f"{storage.url}/{name}"} for name in names]
        answers = {
            "POST api-token-auth/": {"token": TOKEN},
            "GET competitions/7/": {"id": 7, "docker_image": "lab/image", "phases": phases, "pages": []},
            "GET my_profile/": {"username": "me"},
            "GET can_make_submission/5/": {"can": True, "reason": None},
            "POST datasets/": {"key": "k", "sassy_url": f"{storage.url}/zip?signature=1"},
            "PUT datasets/completed/k/": {},
            "GET submissions/1/get_details/": {"logs": logs},
            "GET user_quota/": {"quota": 15, "storage_used": "14999999000.00"},
        }
        changes = [{"status": "Running"}, {"status": "Finished"}, {"scores": SCORES}]
        with serving(Api, storage=storage, answers=answers, submissions=[], changes=changes, faults={}) as site:
            yield site


@pytest.fixture
def submit(site, tmp_path, monkeypatch):
    folder = submission(tmp_path / "mine", "def complexity(model, dataset): return 1")

    def submit(*options, token=TOKEN, to=f"{site.url}/competitions/7/#/participate-tab"):
        monkeypatch.setenv("CODABENCH_TOKEN", token)
        main(["submit", str(folder), "--to", to, *options])

    return submit


def test_the_scores_are_awaited_and_the_storage_never_sees_the_token(site, submit, capsys):
    site.faults["GET my_profile/"] = 503
    site.changes.insert(0, {"status": "Preparing"})
    submit()
    printed = capsys.readouterr()
    assert printed.out.split()[-2:] == ["task_average_score", "12.35"] and "Submission 1: Running" in printed.err
    ((headers, body),) = site.storage.seen
    assert body.startswith(b"PK") and "application/zip" in headers and TOKEN not in headers + str(printed)


def test_a_lost_answer_never_costs_a_second_submission(site, submit, capsys):
    site.faults["POST submissions/"] = 502
    with pytest.raises(SystemExit, match="sends only what did not arrive"):
        submit()
    submit("--again")  # which waits, as the first has not ended
    submit()
    assert len(site.submissions) == 1 and capsys.readouterr().out.count("12.35") == 2
    site.changes = [{"status": "Finished"}]
    submit("--again")
    assert len(site.submissions) == 2 and "shows no scores" in capsys.readouterr().out


def test_another_users_or_an_edited_zip_is_not_taken_up(site, submit, tmp_path):
    submit()
    site.submissions[0]["owner"] = "another"
    for count in (2, 3):
        site.changes = [{"status": "Finished"}]
        submit()
        assert len(site.submissions) == count
        submission(tmp_path / "mine", "def complexity(model, dataset): return 2")


def test_a_failure_shows_the_ingestions_log(site, submit):
    site.changes = [{"status": "Failed", "status_details": "program_rc=1"}]
    with pytest.raises(SystemExit, match=r"Failed\n\[2JKeyError: 'oops'$"):
        submit()
    assert TOKEN not in str(site.storage.seen)


def test_nothing_is_uploaded_past_the_allowance_or_a_failed_check(site, submit, monkeypatch, tmp_path):
    monkeypatch.undo()
    submission(tmp_path / "mine", "def complexity(model dataset): pass")
    with pytest.raises(SystemExit, match="syntax is invalid"):
        submit()
    site.answers["GET can_make_submission/5/"] = {"can": False, "reason": "Reached maximum"}
    with pytest.raises(SystemExit, match="Reached maximum"):
        submit()
    assert not site.storage.seen and not site.submissions


@pytest.mark.parametrize(("token", "words"), [("wrong123", "403"), ("wrong123\nx", "only letters"), ("", "set CODA")])
def test_a_bad_token_is_not_repeated(submit, token, words):
    with pytest.raises(SystemExit, match=words) as refusal:
        submit(token=token)
    assert "wrong123" not in str(refusal.value)


def test_a_redirect_is_not_followed(site, submit):
    site.faults["GET competitions/7/"] = 302
    with pytest.raises(SystemExit, match="has moved"):
        submit()
    assert not site.storage.seen


@pytest.mark.parametrize(
    "address", ["http://lab.invalid/", "https://me:secret@lab.invalid/", "lab.invalid", "http://["]
)
def test_an_unsafe_address_is_refused_before_any_request(address):
    with pytest.raises(client.InputError, match="https") as refusal:
        client.Server(address)
    assert "secret" not in str(refusal.value)


def test_a_terminal_is_asked_for_the_password(site, submit, monkeypatch):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda prompt: "me")
    monkeypatch.setattr("getpass.getpass", lambda: "secret")
    submit(token="")
    assert len(site.submissions) == 1


def test_a_bundle_past_the_quota_is_not_even_written(site, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("CODABENCH_TOKEN", TOKEN)
    monkeypatch.setattr(signal, "signal", print)
    options = "--data", tiny, "--out", tmp_path / "b.zip", "--docker-image", "lab/image", "--to", site.url
    with pytest.raises(SystemExit, match="choose fewer tasks"):
        main(["bundle", *map(str, options)])
    assert not list(tmp_path.iterdir())
