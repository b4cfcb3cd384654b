"""Codabench's own compute worker, with the 2020 runtime as a process in place of each container."""

import os
import re
import shlex
import subprocess

import docker


class Engine:
    """As much of docker.APIClient as the worker uses."""

    def __init__(self, **_):
        self._containers = {}

    def pull(self, image, **_):
        assert image == "tensorflow/tensorflow:2.2.0"
        return []

    def create_host_config(self, binds, **_):
        return {mount["bind"]: folder for folder, mount in binds.items()}

    def create_container(self, image, name, host_config, command, working_dir, environment, **_):
        words = [re.sub(r"^/app/\w+", lambda mount: host_config[mount[0]], word) for word in shlex.split(command)]
        variables = dict(item.split("=", 1) for item in environment) | {"PATH": os.environ["IMAGE_BIN"]}
        self._containers[name] = {"args": words, "cwd": host_config[working_dir], "env": variables}
        return {"Id": name}

    def start(self, container):
        self._containers[container] = subprocess.run(**self._containers[container], capture_output=True)

    def attach(self, container, **_):
        done = self._containers[container["Id"]]
        return [(done.stdout, None), (None, done.stderr)]

    def inspect_container(self, container):
        return {"State": {"Status": "running"}}

    def wait(self, container):
        return {"StatusCode": self._containers[container["Id"]].returncode}

    def remove_container(self, *_, **__):
        pass


docker.APIClient = Engine
import compute_worker  # noqa: E402 (it connects to the engine on import)

# The worker's own container would mount the host's folder at a fixed place.
compute_worker.Settings.BASE_DIR = compute_worker.Settings.HOST_DIRECTORY
compute_worker.Settings.CACHE_DIR = compute_worker.Settings.HOST_DIRECTORY + "cache"
app = compute_worker.app
