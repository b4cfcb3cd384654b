import http.server
import io
import shutil
import types
import zipfile

import numpy as np
import pytest

from pgdl.data import fetching
from pgdl.data.archive_parts import Part
from pgdl.data.download import download
from pgdl_ingestion.files import InputError
from support import refusal, serving, succeeds, write

PAYLOAD = np.random.default_rng(0).bytes(100_000)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if self.path != "/public_data.zip":
            return self.send_error(404)
        start = int(self.headers["Range"][6:-1]) if server.ranges else 0
        server.starts.append(start)
        size = len(server.content)
        if server.statuses or start >= size:
            self.send_response(server.statuses.pop(0) if server.statuses else 416)
            self.send_header("Retry-After", 3)
            self.send_header("Content-Range", f"bytes */{size}")
            return self.end_headers()
        self.send_response(206 if server.ranges else 200)
        if server.sizes:
            self.send_header("Content-Length", size - start)
        if server.sizes and server.ranges:
            self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        self.end_headers()
        self.wfile.write(server.content[start : server.cuts.pop(0) if server.cuts else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("input_data/task/file", PAYLOAD)
    with serving(
        Handler, content=content.getvalue(), ranges=True, sizes=True, cuts=[], statuses=[], starts=[]
    ) as server:
        yield server


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    seconds = []
    monkeypatch.setattr(fetching, "time", types.SimpleNamespace(sleep=seconds.append))
    return seconds


def get(server, out, archive="public"):
    folder = download(archive, Part(), out, server.url, lambda *_: None, lambda *_: None)
    assert (folder / "input_data/task/file").read_bytes() == PAYLOAD


def kept(out):
    return b"".join(path.read_bytes() for path in out.glob(".public_data/*.zip"))


def test_the_command(server, tmp_path):
    assert "404" in refusal("download", "phase_one", "--out", tmp_path, "--mirror", server.url)
    assert "Next: pgdl run" in succeeds("download", "public", "--out", tmp_path, "--mirror", server.url)
    assert (tmp_path / "public_data/input_data/task/file").read_bytes() == PAYLOAD


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("sizes", [True, False])
def test_dropped_connections_and_a_second_command_resume(server, tmp_path, ranges, sizes):
    server.ranges, server.sizes, server.cuts = ranges, sizes, [30_000, 30_000, 30_000, 10, 60_000]
    with pytest.raises(InputError, match="the same command resumes"):
        get(server, tmp_path)
    assert not (tmp_path / "public_data").exists() and kept(tmp_path) == server.content[:30_000]
    for _ in range(2):
        get(server, tmp_path)
    assert server.starts == ([0, *[30_000] * 4, 60_000] if ranges else [0] * 6)
    assert [path.name for path in tmp_path.iterdir()] == ["public_data"]


def test_a_busy_server_is_given_time(server, tmp_path, pauses):
    server.statuses = [429, 500, 502, 503, 504, 503, 429]
    with pytest.raises(InputError, match=r"503.*the same command resumes"):
        get(server, tmp_path)
    get(server, tmp_path)
    assert pauses == [3, 3, 4, 8, 16, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"content": b"<html>Log in</html>", "ranges": False}, "did not answer with a zip"),
        ({"content": b"PK, but short"}, "is smaller than"),
        ({"statuses": [403]}, "403"),
    ],
)
def test_a_wrong_answer_costs_nothing_that_was_fetched(server, tmp_path, change, message):
    good = server.content
    write(tmp_path / ".public_data/partial.zip", "").write_bytes(good[:50_000])
    vars(server).update(change)
    with pytest.raises(InputError, match=message):
        get(server, tmp_path)
    assert kept(tmp_path) == good[:50_000]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_whole_file_is_not_fetched_again_and_another_is_replaced(server, tmp_path, ranges):
    server.ranges = ranges
    write(tmp_path / ".public_data/partial.zip", "").write_bytes(server.content if ranges else b"PK" + bytes(10**6))
    get(server, tmp_path)
    assert server.starts == [len(server.content) if ranges else 0]


def test_only_a_damaged_archive_is_deleted(server, tmp_path):
    good = server.content
    server.content = good[:5000] + bytes([good[5000] ^ 1]) + good[5001:]
    with pytest.raises(InputError, match="Bad CRC"):
        get(server, tmp_path)
    assert kept(tmp_path) == b""
    method = good.rindex(b"PK\x01\x02") + 10
    server.content = good[:method] + b"\x09" + good[method + 1 :]  # Deflate64, which other tools can unpack
    with pytest.raises(InputError, match="not supported"):
        get(server, tmp_path)
    assert kept(tmp_path) == server.content
    flags = method - 2
    patched = good[:flags] + b"\x20" + good[flags + 1 :]  # another feature that Python lacks
    (tmp_path / ".public_data/public_data.zip").write_bytes(patched)
    with pytest.raises(InputError, match="patched data"):
        get(server, tmp_path)
    assert kept(tmp_path) == patched


@pytest.mark.parametrize("linked", [True, False])
def test_an_empty_folder_is_not_the_data(server, tmp_path, linked):
    empty = tmp_path / ("disk" if linked else "public_data")
    write(empty / "input_data/.DS_Store", "")
    if linked:
        (tmp_path / "public_data").symlink_to(empty)
    get(server, tmp_path)
    assert (empty / "input_data/task/file").read_bytes() == PAYLOAD


def test_a_folder_of_other_files_is_neither_the_data_nor_replaced(server, tmp_path):
    get(server, tmp_path / "partly")
    write(tmp_path / "partly/public_data/input_data/task/file", "mine")
    write(tmp_path / "other/public_data/input_data/task/file", "mine")
    for out in (tmp_path / "partly", tmp_path / "other"):
        with pytest.raises(InputError, match="is not the whole archive"):
            get(server, out)
        assert (out / "public_data/input_data/task/file").read_text() == "mine"


def test_data_that_was_unpacked_by_hand_is_accepted(server, tiny, tmp_path):
    folder = shutil.copytree(tiny, tmp_path / "public_data")
    assert download("public", Part(), tmp_path, server.url, print, print) == folder and not server.starts


def test_too_little_space(server, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=150_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(InputError, match="disk space"):
        get(server, tmp_path)
