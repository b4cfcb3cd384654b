"""Sends a zip to a competition once, and waits for its scores.

A zip is uploaded under a digest of its bytes. So the server's own list shows whether it has been sent, whatever
became of the command that sent it.
"""

import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from pgdl_ingestion.files import InputError, sha256
from pgdl_ingestion.runner.loop import Progress

from .competitions import SECONDS_BETWEEN_LOOKS, Competition
from .server import Server, Unanswered, printable

ENDS = ("Finished", "Failed", "Cancelled")
LOOKS_FOR_SCORES = 15  # older servers say Finished before they have them
LOGS = ("prediction_ingestion_stderr", "scoring_stderr")  # a crash in the first shows as a failure of the second
LOG_LINES = 40


class Score(msgspec.Struct):
    index: int
    column_key: str
    score: float
    precision: int = 2


class Submission(msgspec.Struct):
    id: int
    status: str
    status_details: str | None = None
    filename: str | None = None
    owner: str = ""
    parent: int | None = None
    children: list[int] = []  # one for each of a phase's several tasks
    scores: list[Score] = []


class Listing(msgspec.Struct):
    results: list[Submission]


class Profile(msgspec.Struct):
    username: str


class Permission(msgspec.Struct):
    can: bool
    reason: str | None


class Log(msgspec.Struct):
    name: str
    data_file: str


class Details(msgspec.Struct):
    logs: list[Log]


def sent_before(server: Server, competition: Competition, archive: Path) -> Submission | None:
    """The user's latest submission of these very bytes."""
    name, user = _name(archive), server.get("my_profile/", Profile).username
    listing = server.get("submissions/", Listing, phase=competition.open_phase, search=name, page_size="all")
    same = [one for one in listing.results if (one.filename, one.owner, one.parent) == (name, user, None)]
    return max(same, key=lambda one: one.id, default=None)


def require_permission(server: Server, competition: Competition) -> None:
    permission = server.get(f"can_make_submission/{competition.open_phase}/", Permission)
    if not permission.can:
        raise InputError(
            f"the competition takes no submission from you now: {printable(permission.reason or '')}. Its page shows"
            " your allowance, and is where you ask to take part"
        )


def send(server: Server, competition: Competition, archive: Path, progress: Progress) -> Submission:
    upload = server.upload(archive, _name(archive), progress, type="submission", competition=competition.id)
    try:
        return server.post("submissions/", Submission, data=upload.key, phase=competition.open_phase)
    except Unanswered as error:
        raise InputError(f"{error}. Repeat the command without --again: it sends only what did not arrive") from None


def wait_for(server: Server, number: int, status: Callable[[str], None]) -> list[Score]:
    """There are no scores if the competition hides them."""
    looks = 0
    while True:
        try:
            submission = server.get(f"submissions/{number}/", Submission)
        except Unanswered as error:
            raise InputError(f"{error}. Submission {number} goes on there, and the same command waits for it") from None
        if submission.status == "Finished":
            looks += 1
            if submission.scores or looks > LOOKS_FOR_SCORES:
                return sorted(submission.scores, key=lambda score: score.index)
        elif submission.status in ENDS:
            raise InputError(f"submission {number}: {submission.status}\n{_cause(server, submission)}")
        status(f"Submission {number}: {printable(submission.status)}")
        time.sleep(SECONDS_BETWEEN_LOOKS)


def _cause(server: Server, submission: Submission) -> str:
    stated = printable(submission.status_details or "")
    try:
        numbers = submission.children or [submission.id]
        logs = [log for number in numbers for log in server.get(f"submissions/{number}/get_details/", Details).logs]
        texts = (server.stored_text(log.data_file).strip() for name in LOGS for log in logs if log.name == name)
        return "\n".join(next(filter(None, texts), stated).splitlines()[-LOG_LINES:])
    except InputError as error:
        return f"{stated}\nIts logs cannot be read: {error}"


def _name(archive: Path) -> str:
    return f"pgdl-{sha256(archive)[:24]}.zip"  # Codabench keeps 35 letters
