"""The container in which a platform runs submissions, and what can be imported there."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from pgdl_ingestion.files import InputError

TENSORFLOW_IMAGE = "tensorflow/tensorflow:2.2.0"
REQUIREMENTS = Path(__file__).with_name("packages_2020.txt")
IN_THE_IMAGE = {
    *("tensorflow", "tensorboard", "tensorflow_estimator", "keras_preprocessing", "numpy", "scipy", "h5py", "absl"),
    *("astunparse", "gast", "google", "grpc", "markdown", "opt_einsum", "requests", "six", "termcolor", "wrapt"),
    *("pip", "pkg_resources", "setuptools"),
    *("distutils", "imp"),  # which Python has since dropped
}
IN_THE_BUNDLE = {
    *("PIL", "cycler", "dateutil", "joblib", "kiwisolver", "matplotlib", "mpl_toolkits", "pandas", "psutil", "pylab"),
    *("pyparsing", "pytz", "sklearn", "threadpoolctl", "yaml"),
}


class Image(NamedTuple):
    """By default, that of pgdl's own bundle."""

    name: str = TENSORFLOW_IMAGE
    with_packages: bool = True  # whether the bundle adds those of `REQUIREMENTS`

    @property
    def is_known(self) -> bool:
        return self.name in (TENSORFLOW_IMAGE, f"{TENSORFLOW_IMAGE}-gpu")

    def has(self, module: str) -> bool:
        added = self.with_packages and module in IN_THE_BUNDLE
        return added or module in IN_THE_IMAGE or module in sys.stdlib_module_names


def named_image(name: str | None) -> Image:
    """One that the user names is taken as it is."""
    return Image(name, with_packages=False) if name else Image()


def fetch_wheels(folder: Path) -> list[Path]:
    """For the image's Python, from the user's package index."""
    systems = [f"--platform=manylinux{edition}_x86_64" for edition in (1, 2010, 2014)]
    target = ["--python-version=3.6.9", "--abi=cp36m", *systems, "--only-binary=:all:", "--no-deps"]
    command = [sys.executable, "-m", "pip", "download", *target, f"--requirement={REQUIREMENTS}", f"--dest={folder}"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = "".join(done.stderr.strip().splitlines()[-1:])
        raise InputError(
            f"pip cannot fetch the packages that entries of 2020 import ({cause}). For a bundle without them, add"
            f" --docker-image {TENSORFLOW_IMAGE}"
        )
    return sorted(folder.glob("*.whl"))
