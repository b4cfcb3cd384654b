"""Talks to a Codabench server. The token goes to that server alone, and into no message."""

import getpass
import os
import re
import sys
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import msgspec
import requests
import urllib3
from requests.adapters import HTTPAdapter

from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.loop import Progress

TOKEN_VARIABLE = "CODABENCH_TOKEN"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
SECONDS_TO_ANSWER = 120
# A request that changes something may have worked although its answer was lost, so only reads are repeated.
RETRY = urllib3.Retry(5, backoff_factor=0.5, allowed_methods=["GET"], status_forcelist=[429, 500, 502, 503, 504])


class Unanswered(InputError):
    """The request may or may not have taken effect."""


class Login(msgspec.Struct):
    token: str


class Upload(msgspec.Struct):
    key: str
    sassy_url: str  # signed, at the storage host
    status_id: int = 0


class Completion(msgspec.Struct):
    status_id: int = 0  # of a bundle's unpacking


class Server:
    def __init__(self, address: str) -> None:
        """The address is that of any of its pages."""
        try:
            parts = urlsplit(address.strip())
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise InputError("--to must be an address that starts with https://, without a name or password")
        if parts.scheme == "http" and parts.hostname not in LOOPBACK:
            raise InputError("plain http would show the token to the network: use https, or a tunnel to localhost")
        self.root, self.page = f"{parts.scheme}://{parts.netloc}", parts.path
        self.secret_key = parse_qs(parts.query).get("secret_key", [""])[0]
        self._session = requests.Session()  # which holds no token, since it also reaches the storage host
        self._session.trust_env = parts.hostname not in LOOPBACK  # a proxy would see plain http
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        self._token = ""

    def sign_in(self) -> None:
        # Taken out of the environment, which the submission's code would inherit in its rehearsal.
        token = (os.environ.pop(TOKEN_VARIABLE, "") or self._ask_for_token()).strip()
        if not re.fullmatch(r"[0-9A-Za-z]+", token):
            raise InputError("a Codabench token has only letters and digits")
        self._token = token

    def get[Answer](self, path: str, kind: type[Answer], **query: str | int) -> Answer:
        return self._call("GET", path, kind, query=query)

    def post[Answer](self, path: str, kind: type[Answer], **content: str | int) -> Answer:
        return self._call("POST", path, kind, content=content)

    def upload(self, path: Path, name: str, progress: Progress, **about: str | int) -> Upload:
        size = path.stat().st_size
        upload = self.post("datasets/", Upload, request_sassy_file_name=name, file_name=name, file_size=size, **about)
        headers = {"Content-Type": "application/zip", "x-ms-blob-type": "BlockBlob"}
        self._send(requests.Request("PUT", upload.sassy_url, headers, data=_Blocks(path, progress)))
        upload.status_id = self._call("PUT", f"datasets/completed/{upload.key}/", Completion).status_id
        return upload

    def stored_text(self, url: str) -> str:
        return printable(self._send(requests.Request("GET", url)).content.decode(errors="replace"))

    def _ask_for_token(self) -> str:
        if not sys.stdin.isatty():
            raise InputError(f"set {TOKEN_VARIABLE} to your token for {self.root}, or run this in a terminal")
        try:
            if name := input(f"Your user name at {self.root}, or nothing to give a token: ").strip():
                return self.post("api-token-auth/", Login, username=name, password=getpass.getpass()).token
            return getpass.getpass("Token: ")
        except EOFError:
            raise InputError("no token was given") from None

    def _call[Answer](
        self,
        method: str,
        path: str,
        kind: type[Answer],
        query: Mapping[str, str | int] | None = None,
        content: Mapping[str, str | int] | None = None,
    ) -> Answer:
        headers = {"Accept": "application/json"} | ({"Authorization": f"Token {self._token}"} if self._token else {})
        url = f"{self.root}/api/{path}"
        answer = self._send(requests.Request(method, url, headers, params=query, json=content))
        try:
            return msgspec.json.decode(answer.content, type=kind, strict=False)
        except msgspec.DecodeError as error:
            raise Unanswered(f"{url} did not answer as Codabench does: {error}") from None

    def _send(self, request: requests.Request) -> requests.Response:
        place = str(request.url).partition("?")[0]  # the rest may be a signature
        settings = self._session.merge_environment_settings(place, {}, None, None, None)
        try:
            answer = self._session.send(request.prepare(), timeout=SECONDS_TO_ANSWER, allow_redirects=False, **settings)
        except requests.RequestException as error:
            raise Unanswered(f"no answer from {place} ({_root_cause(error)})") from None
        if answer.is_redirect:
            raise InputError(f"{place} has moved to {printable(answer.headers['Location'].partition('?')[0])}")
        if not answer.ok:
            is_page = "html" in answer.headers.get("Content-Type", "")
            said = "" if is_page else printable(answer.text.replace(self._token or "\0", "(token)")[:500])
            failure = Unanswered if answer.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR else InputError
            raise failure(f"{place} answered {answer.status_code} {said or answer.reason}")
        return answer


class _Blocks:
    """A file as a request's body, which reports how much of it has gone."""

    def __init__(self, path: Path, progress: Progress) -> None:
        self._path, self._progress = path, progress

    def __len__(self) -> int:
        return self._path.stat().st_size

    def __iter__(self) -> Iterator[bytes]:
        with self._path.open("rb") as file:
            while block := file.read(2**20):
                yield block
                self._progress(file.tell(), len(self))


def printable(text: str) -> str:
    """A server's words must not steer the terminal."""
    return "".join(letter for letter in text if letter.isprintable() or letter in "\n\t")


def _root_cause(error: BaseException) -> str:
    inner = error.__cause__ or error.__context__
    return _root_cause(inner) if inner else str(error).partition("?")[0]
