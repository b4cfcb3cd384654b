"""Fetches a large zip over HTTP. What has arrived is kept, unless the server shows that it is wrong."""

import http.client
import re
import ssl
import time
import urllib.error
import urllib.request
import zipfile
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO

from pgdl.archives import require_space
from pgdl_ingestion.files import InputError

MAX_BYTES = 100 * 2**30
MAX_FILES = 100_000
# Attempts in a row that bring nothing new. A server that says it is busy is worth a longer wait.
ATTEMPTS_TO_CONNECT = 3
ATTEMPTS_WHILE_BUSY = 6
LONGEST_PAUSE = 120
ZIP_START = b"PK"

Progress = Callable[[int, int], None]


def fetch(url: str, path: Path, progress: Progress) -> None:
    path.touch()
    failures, furthest = 0, path.stat().st_size
    while True:
        try:
            return _fetch_rest(url, path, progress)
        except urllib.error.HTTPError as error:
            if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and _is_whole(path, error):
                return
            if not is_passing(error.code):
                raise InputError(f"{url}: {error}") from None
            cause, attempts, asked = str(error), ATTEMPTS_WHILE_BUSY, error.headers.get("Retry-After", "")
        except (urllib.error.URLError, http.client.HTTPException, ssl.SSLError, ConnectionError, TimeoutError) as error:
            cause, attempts, asked = str(error), ATTEMPTS_TO_CONNECT, ""
        failures = 0 if path.stat().st_size > furthest else failures + 1
        furthest = max(furthest, path.stat().st_size)
        if failures >= attempts:
            raise InputError(f"cannot fetch {url} ({cause}); the same command resumes")
        if failures:
            time.sleep(min(LONGEST_PAUSE, max(2 ** (failures - 1), int(asked) if asked.isdecimal() else 0)))


def is_passing(status: int) -> bool:
    return status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500


def _is_whole(path: Path, refusal: urllib.error.HTTPError) -> bool:
    """The server has nothing past our last byte: we have it all, or its file is another one."""
    size = re.fullmatch(r"bytes \*/(\d+)", refusal.headers.get("Content-Range", ""))
    if size and int(size[1]) != path.stat().st_size:
        raise InputError(f"{refusal.filename} is smaller than {path}: use the first mirror again, or delete that file")
    return bool(size) or zipfile.is_zipfile(path)


def _fetch_rest(url: str, path: Path, progress: Progress) -> None:
    kept = path.stat().st_size
    request = urllib.request.Request(url, headers={"Range": f"bytes={kept}-"})
    with urllib.request.urlopen(request, timeout=60) as response, path.open("r+b") as file:
        start, total = _extent(response, kept)
        if start > kept:
            raise InputError(f"{url} answered from byte {start:,}, but was asked for byte {kept:,}")
        _require_within_limit(url, total)
        require_space(path.parent, 2 * total - kept)  # unpacked, it is at least as large again
        file.seek(start)
        block = response.read(len(ZIP_START))
        if start == 0 and not ZIP_START.startswith(block):  # such as a proxy's page for logging in
            raise InputError(f"{url} did not answer with a zip")
        while block:
            _add(file, block)
            progress(file.tell(), total)
            _require_within_limit(url, file.tell())
            block = response.read1(2**20)
        received = file.tell()
    # Where the server gives no size, only the zip's own ending shows that it is all there.
    if received < total or not (total or zipfile.is_zipfile(path)):
        raise ConnectionError("the connection closed early")


def _extent(response: http.client.HTTPResponse, asked: int) -> tuple[int, int]:
    """Where in the file the answer starts, and the file's size, which is 0 if the server does not say."""
    start = asked if response.status == HTTPStatus.PARTIAL_CONTENT else 0
    if stated := re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", response.headers.get("Content-Range", "")):
        return int(stated[1]), 0 if stated[2] == "*" else int(stated[2])
    return start, start + response.length if response.length else 0


def _add(file: BinaryIO, block: bytes) -> None:
    """A server that cannot resume starts again from the top. What we hold stays until it differs."""
    position = file.tell()
    if file.read(len(block)) != block:
        file.seek(position)
        file.truncate()
        file.write(block)


def _require_within_limit(url: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{url} is larger than the limit of {MAX_BYTES >> 30} GiB")
