"""Creates a competition on Codabench, and reads one."""

import re
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from pgdl_ingestion.files import InputError
from pgdl_ingestion.runner.loop import Progress

from .bundle import PACKAGES_SENTENCE, over_quota
from .images import Image
from .server import Server, printable

SECONDS_BETWEEN_LOOKS = 2


class Phase(msgspec.Struct):
    id: int
    status: str | None


class Page(msgspec.Struct):
    content: str | None


class Competition(msgspec.Struct):
    id: int
    docker_image: str
    phases: list[Phase]
    pages: list[Page]
    secret_key: str | None = None  # only its organisers are told

    @property
    def image(self) -> Image:
        return Image(self.docker_image, any(PACKAGES_SENTENCE in (page.content or "") for page in self.pages))

    @property
    def open_phase(self) -> int:
        for phase in self.phases:
            if phase.status == "Current":
                return phase.id
        raise InputError("the competition has no phase that is open now")


class Quota(msgspec.Struct):
    quota: float  # GB
    storage_used: float  # bytes


class Creation(msgspec.Struct):
    status: str | None
    details: str | None
    resulting_competition: int | None


def competition_number(server: Server) -> int:
    if not (found := re.match(r"/competitions/([0-9]+)", server.page)):
        raise InputError(f"--to must be a competition's page, such as {server.root}/competitions/7/")
    return int(found[1])


def read_competition(server: Server, number: int) -> Competition:
    query = {"secret_key": server.secret_key} if server.secret_key else {}
    return server.get(f"competitions/{number}/", Competition, **query)


def require_room(server: Server, size: int) -> None:
    room = server.get("user_quota/", Quota)
    if advice := over_quota(size, room.quota * 1e9 - room.storage_used):
        raise InputError(advice)


def upload_bundle(server: Server, bundle: Path, progress: Progress) -> int:
    """Return the number of the job that unpacks it."""
    return server.upload(bundle, "bundle.zip", progress, type="competition_bundle").status_id


def wait_for_competition(server: Server, job: int, status: Callable[[str], None]) -> str:
    """Return its address, which opens it although it is not yet published."""
    while not (creation := server.get(f"competitions/{job}/creation_status/", Creation)).resulting_competition:
        if creation.status == "Failed":
            raise InputError(f"the server refused the bundle: {printable(creation.details or '')}")
        status("The server is unpacking the bundle")
        time.sleep(SECONDS_BETWEEN_LOOKS)
    competition = server.get(f"competitions/{creation.resulting_competition}/", Competition)
    return printable(f"{server.root}/competitions/{competition.id}/?secret_key={competition.secret_key}")
