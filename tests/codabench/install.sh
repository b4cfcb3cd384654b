#!/bin/sh
# Fills .venv-codabench with Codabench, its services, and a stand-in for the bundle's image.
# $1 is a clone of Codabench, which is only read. If there is none, it is made.
set -eu

COMMIT=bcd5af74690f9861b9d311cc93f3eebbceb0f960
HOME_FOLDER=.venv-codabench

[ -d "$1" ] || git clone --quiet --bare https://github.com/codalab/codabench.git "$1"
mkdir -p $HOME_FOLDER/source
git -C "$1" archive --output "$PWD/$HOME_FOLDER/source.tar" $COMMIT pyproject.toml version.json manage.py src compute_worker
tar -xf $HOME_FOLDER/source.tar -C $HOME_FOLDER/source
rm $HOME_FOLDER/source.tar

conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "Postgres, Redis and MinIO come from conda-forge: install micromamba or conda." >&2
    exit 1
}
"$conda" create --yes --quiet --prefix "$PWD/$HOME_FOLDER/services" --override-channels --channel conda-forge \
    python=3.13 pip postgresql redis-server minio-server
python=$HOME_FOLDER/services/bin/python
$python -c 'import sys, tomllib; print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"], sep="\n")' \
    <$HOME_FOLDER/source/pyproject.toml >$HOME_FOLDER/requirements.txt
$python -m pip install --quiet --requirement $HOME_FOLDER/requirements.txt docker rich

sh tests/portable/make_python.sh $HOME_FOLDER/image tests/portable/image.txt
