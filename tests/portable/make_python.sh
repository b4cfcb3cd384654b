#!/bin/sh
# Makes a Python 3.6 environment in the folder $1.
set -eu

for python in ${PYTHON36:-} python3.6 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.6*/bin/python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info[:2] != (3, 6))' 2>/dev/null; then
        exec "$python" -m venv --clear "$1"
    fi
done
for conda in micromamba mamba conda; do
    if command -v $conda >/dev/null; then
        exec $conda create --yes --quiet --prefix "$PWD/$1" --override-channels --channel conda-forge python=3.6 pip
    fi
done
echo "Found no Python 3.6. Install micromamba or conda, run 'pyenv install 3.6.15', or set PYTHON36 to one." >&2
exit 1
