#!/bin/sh
# Makes a Python 3.6 environment in the folder $1, with the requirements in the file $2.
set -eu

create() {
    for python in ${PYTHON36:-} python3.6 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.6*/bin/python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 6))' 2>/dev/null; then
            "$python" -m venv --clear "$1"
            return
        fi
    done
    for conda in micromamba mamba conda; do
        if command -v $conda >/dev/null; then
            $conda create --yes --quiet --prefix "$PWD/$1" --override-channels --channel conda-forge python=3.6 pip
            return
        fi
    done
    echo "Found no Python 3.6. Install micromamba or conda, run 'pyenv install 3.6.15', or set PYTHON36 to one." >&2
    exit 1
}

create "$1"
# The pip that comes with Python 3.6 crashes if this variable is set.
env -u PIP_NO_CACHE_DIR "$1/bin/python" -m pip install --quiet pip==21.3.1
"$1/bin/python" -m pip install --quiet --requirement "$2"
