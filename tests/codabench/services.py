"""Starts Codabench and all that it needs, on loopback."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from support import ROOT, wait_until

HOME = ROOT / ".venv-codabench"
BIN, SOURCE = HOME / "services/bin", HOME / "source"
PREPARE = """
import boto3, json, os
from django.core.management import call_command
from profiles.models import User
from rest_framework.authtoken.models import Token

storage = boto3.client("s3", endpoint_url=os.environ["AWS_S3_ENDPOINT_URL"])
for bucket in ("public", "private"):
    storage.create_bucket(Bucket=bucket)
call_command("migrate", verbosity=0)
names = "host", "entrant"
users = [User.objects.create_user(username=name, email=f"{name}@example.org", password=name) for name in names]
User.objects.update(is_active=True)
json.dump({user.username: Token.objects.create(user=user).key for user in users}, open("tokens.json", "w"))
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def settings(folder, web, database, redis, storage):
    return {
        "PATH": f"{BIN}:{os.defpath}",
        "HOME": str(folder),
        "PYTHONPATH": f"{SOURCE}/src",
        "DJANGO_SETTINGS_MODULE": "settings.develop",
        "DOMAIN_NAME": f"127.0.0.1:{web}",
        "SUBMISSIONS_API_URL": f"http://127.0.0.1:{web}/api",
        "DATABASE_URL": f"postgres://postgres@127.0.0.1:{database}/postgres",
        "REDIS_URL": f"redis://127.0.0.1:{redis}",
        "BROKER_URL": f"redis://127.0.0.1:{redis}/1",
        "RABBITMQ_HOST": "127.0.0.1",
        "TEMP_SUBMISSION_STORAGE": f"{folder}/logs",
        "AWS_S3_ENDPOINT_URL": f"http://127.0.0.1:{storage}/",
        "AWS_STORAGE_BUCKET_NAME": "public",
        "AWS_STORAGE_PRIVATE_BUCKET_NAME": "private",
        "AWS_EC2_METADATA_DISABLED": "true",
        **dict.fromkeys(["AWS_ACCESS_KEY_ID", "MINIO_ROOT_USER"], "test-key"),
        **dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "MINIO_ROOT_PASSWORD"], "test-secret"),
        **dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER"], "off"),
        "HOST_DIRECTORY": f"{folder}/worker/",
        "IMAGE_BIN": f"{HOME}/image/bin",
    }


@contextlib.contextmanager
def codabench(folder):
    """Yield its address and each user's token. The services' logs go to `folder`."""
    web, database, redis, storage = ports = [free_port() for _ in range(4)]
    environment = settings(folder, *ports)
    (folder / "worker").mkdir()
    with contextlib.ExitStack() as stack:

        def start(name, command, port=None, variables=(), **options):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            options = {"cwd": folder, "env": environment | dict(variables), "stdout": log, "stderr": log, **options}
            process = subprocess.Popen(command.split(), start_new_session=True, **options)
            stack.callback(stop, process)
            wait_until(lambda: not port or process.poll() is not None or listens(port))
            assert process.poll() is None, Path(log.name).read_text()

        # Postgres refuses to run as root, and another user may not enter pytest's folders.
        files = stack.enter_context(tempfile.TemporaryDirectory())
        owner = {"user": "nobody", "cwd": files} if os.geteuid() == 0 else {"cwd": files}
        shutil.chown(files, owner.get("user", os.geteuid()))
        subprocess.run([BIN / "initdb", "-U", "postgres", "-A", "trust", "-E", "utf8", "data"], check=True, **owner)
        start("postgres", f"postgres -D data -h 127.0.0.1 -p {database} -k . -F", database, **owner)
        start("redis", f"redis-server --bind 127.0.0.1 --port {redis}", redis)
        start("minio", f"minio server storage --address 127.0.0.1:{storage}", storage)
        prepare = [BIN / "python", SOURCE / "manage.py", "shell", "--command", PREPARE]
        subprocess.run(prepare, cwd=folder, env=environment, check=True)
        start("site-worker", "celery -A celery_config worker -Q site-worker -n site --concurrency 1")
        search = {"PYTHONPATH": f"{Path(__file__).parent}:{SOURCE}/compute_worker:{SOURCE}/src/settings"}
        search["DJANGO_SETTINGS_MODULE"] = ""
        start("compute-worker", "celery -A worker_without_docker worker -Q compute-worker -n compute", None, search)
        start("web", f"uvicorn asgi:application --host 127.0.0.1 --port {web}", web)
        yield f"http://127.0.0.1:{web}", json.loads((folder / "tokens.json").read_text())


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def stop(process):
    process.send_signal(signal.SIGINT)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(10)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
