"""The commands that make, check and upload zips."""

import shlex
import signal
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

from pgdl.locations import SAMPLE_DATA, SAMPLE_SUBMISSION
from pgdl.report.terminal import print_table, progress_bar, status_line

from .arguments import SUBMISSION_HELP, AddCommand, add_settings


def add_commands(command: AddCommand) -> None:
    command(init).add_argument("folder", type=Path)

    sub = command(pack)
    sub.add_argument("submission", nargs="?", default=SAMPLE_SUBMISSION, help=SUBMISSION_HELP)
    sub.add_argument(
        "--out", type=Path, default=Path("submission.zip"), metavar="FILE.zip", help="default: %(default)s"
    )

    sub = command(check)
    sub.add_argument("zip", type=Path)
    add_settings(sub, "data")
    sub.add_argument("--python", metavar="PATH", help="the interpreter of the platform's runtime")
    sub.add_argument("--docker-image", metavar="NAME", help="the competition's image, unless pgdl's bundle made it")

    sub = command(submit)
    sub.add_argument("submission", nargs="?", default=SAMPLE_SUBMISSION, help=SUBMISSION_HELP)
    sub.add_argument("--to", required=True, metavar="URL", help="the competition's page on Codabench")
    sub.add_argument("--again", action="store_true", help="spend a submission on a zip that has been run before")
    sub.add_argument("--data", type=Path, default=SAMPLE_DATA, metavar="PATH", help="the tasks to check it on")

    sub = command(bundle)
    add_settings(sub, "data", "tasks")
    sub.add_argument("--out", type=Path, default=Path("bundle.zip"), metavar="FILE.zip", help="default: %(default)s")
    sub.add_argument("--docker-image", metavar="NAME", help="default: TensorFlow 2.2's, with the packages of 2020")
    sub.add_argument("--to", metavar="URL", help="also create the competition on this Codabench server")


def init(options: Namespace) -> None:
    """Start a new submission from the sample."""
    from pgdl.platforms.packing import start_submission

    start_submission(options.folder)
    print(f"Edit {options.folder / 'complexity.py'}, then: pgdl run {shlex.quote(str(options.folder))}")


def pack(options: Namespace) -> None:
    """Zip a submission for CodaLab or Codabench."""
    from pgdl.platforms import packing

    packed = packing.pack(options.submission, options.out)
    print(f"Wrote {options.out} ({len(packed)} files). Rehearse it with: pgdl check {shlex.quote(str(options.out))}")


def check(options: Namespace) -> None:
    """Rehearse the platform on a zip."""
    from pgdl.platforms import images, rehearsal

    for line in rehearsal.check(options.zip, options.data, options.python, images.named_image(options.docker_image)):
        print(f"ok  {line}", flush=True)
    print(f"{options.zip} is ready to upload. Larger models than these will take longer.")


def submit(options: Namespace) -> None:
    """Pack, check and upload a submission to Codabench, and wait for its scores."""
    from pgdl.platforms import competitions, packing, rehearsal, submitting
    from pgdl.platforms.server import Server, printable

    server = Server(options.to)
    number = competitions.competition_number(server)
    with tempfile.TemporaryDirectory() as scratch:
        archive = packing.as_zip(options.submission, Path(scratch))
        server.sign_in()
        competition = competitions.read_competition(server, number)
        sent = submitting.sent_before(server, competition, archive)
        if sent and not (options.again and sent.status in submitting.ENDS):
            print(f"This zip is submission {sent.id} already. Once that has ended, --again sends it anew.", flush=True)
        else:
            submitting.require_permission(server, competition)
            for line in rehearsal.check(archive, options.data, None, competition.image):
                print(f"ok  {line}", flush=True)
            with progress_bar("Uploading", in_bytes=True) as progress:
                sent = submitting.send(server, competition, archive, progress)
    with status_line() as status:
        scores = submitting.wait_for(server, sent.id, status)
    if scores:
        rows = [[printable(one.column_key), f"{one.score:.{one.precision}f}"] for one in scores]
        print_table([[f"Submission {sent.id}", "Score"], *rows])
    else:
        print(f"Submission {sent.id} has finished, but the competition shows no scores for it.")


def bundle(options: Namespace) -> None:
    """Write a Codabench competition, and create it on a server."""
    from pgdl.platforms import competitions
    from pgdl.platforms.bundle import over_quota, write_bundle
    from pgdl.platforms.images import named_image
    from pgdl.platforms.server import Server

    def vet(size: int) -> None:
        if server:
            competitions.require_room(server, size)
        elif advice := over_quota(size):
            print(f"warning: by default, {advice}", file=sys.stderr)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the half-written zip is removed
    server = Server(options.to) if options.to else None
    if server:
        server.sign_in()
    data = write_bundle(options.data, options.tasks, options.out, named_image(options.docker_image), vet)
    print(f"Wrote {options.out}, with the tasks {', '.join(task.name for task in data.tasks)}.")
    if server:
        with progress_bar("Uploading", in_bytes=True) as progress:
            unpacking = competitions.upload_bundle(server, options.out, progress)
        with status_line() as status:
            address = competitions.wait_for_competition(server, unpacking, status)
        print(f"Created {address}\nUntil you publish it there, only this address opens it.")
    print("Codabench's default queue stops a run after 600 s, so give large tasks a queue of your own.")
