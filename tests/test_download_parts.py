"""download --task and --limit."""

import http.server
import io
import types
import zipfile

import numpy as np
import pytest

from pgdl.data import download as downloading
from pgdl.data.archive_parts import Part
from pgdl_ingestion.files import InputError
from support import serving, succeeds, write

RANDOM = np.random.default_rng(0)
FILES = {
    name: RANDOM.bytes(100_000)
    for task in ("task1_v4", "task2_v1")
    for name in [
        f"input_data/{task}/dataset_1/train/shard_0.tfrecord",
        *(f"input_data/{task}/model_{number}/weights.hdf5" for number in (100, 20, 3)),
        f"reference_data/{task}/model_configs.json",
    ]
}
TASK_2 = {name: content for name, content in FILES.items() if "task2" in name}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, size = self.server, len(self.server.content)
        if status := server.statuses and server.statuses.pop(0):
            return self.send_error(status)
        start, end = self.headers["Range"].removeprefix("bytes=").split("-") if server.ranges else ("0", "")
        start, end = (int(start), int(end or size - 1)) if start else (size - int(end), size - 1)
        self.send_response(206 if server.ranges else 200)
        self.send_header("Content-Length", end + 1 - start)
        if server.ranges:
            self.send_header("Content-Range", f"bytes {start}-{end}/{size}")
        self.end_headers()
        body = server.content[start : end + 1][: 1000 if start in server.cut_at else None]
        server.sent += len(body)
        self.wfile.write(body)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(downloading, "time", types.SimpleNamespace(sleep=lambda seconds: None))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, payload in [*FILES.items(), ("__MACOSX/input_data/task2_v1/._model_3", b"")]:
            archive.writestr(name, payload)
    state = {"content": content.getvalue(), "ranges": True, "statuses": [], "cut_at": [], "sent": 0}
    with serving(Handler, archive=archive, **state) as server:
        yield server


def get(server, out, tasks=(), limit=None):
    return files_in(downloading.download("public", Part(tasks, limit), out, server.url, print, print))


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("ranges", [True, False])
def test_a_task_alone_and_its_first_models(server, tmp_path, ranges):
    server.ranges = ranges
    succeeds("download", "public", "--task", "task2_v1", "--limit", 2, "--out", tmp_path, "--mirror", server.url)
    assert files_in(tmp_path / "public_data") == {name: TASK_2[name] for name in TASK_2 if "model_100" not in name}
    assert (server.sent < 500_000) == ranges and [path.name for path in tmp_path.iterdir()] == ["public_data"]


def test_later_commands_fetch_only_the_rest(server, tmp_path):
    assert len(get(server, tmp_path, limit=1)) == 6
    assert get(server, tmp_path, ["task2_v1"]).items() >= TASK_2.items()
    assert get(server, tmp_path) == FILES and server.sent < len(server.content) + 4 * 2**16


def test_it_resumes_after_the_files_that_are_whole(server, tmp_path):
    server.cut_at = [server.archive.getinfo("input_data/task2_v1/model_3/weights.hdf5").header_offset]
    with pytest.raises(InputError, match="the same command resumes"):
        get(server, tmp_path, ["task2_v1"])
    assert files_in(tmp_path / "public_data") == {}
    server.cut_at, server.statuses, server.sent = [], [503, None, 429], 0
    assert get(server, tmp_path, ["task2_v1"]) == TASK_2 and server.sent < 350_000


def test_what_is_refused(server, tmp_path):
    with pytest.raises(InputError, match="task4 is in the archive phase_one"):
        get(server, tmp_path, ["task4"])
    with pytest.raises(InputError, match="no task task2; it has task1_v4, task2_v1"):
        get(server, tmp_path, ["task2"])
    server.statuses = [404]
    with pytest.raises(InputError, match="404"):
        get(server, tmp_path, limit=1)
    get(server, tmp_path, limit=1)
    edited = write(tmp_path / "public_data/reference_data/task2_v1/model_configs.json", "mine")
    with pytest.raises(InputError, match="is not the archive's"):
        get(server, tmp_path)
    assert edited.read_text() == "mine"


def test_a_damaged_file_never_takes_its_place(server, tmp_path):
    server.content = server.content[:5000] + bytes([server.content[5000] ^ 1]) + server.content[5001:]
    with pytest.raises(InputError, match="Bad CRC"):
        get(server, tmp_path, ["task1_v4"])
    assert files_in(tmp_path / "public_data") == {}
