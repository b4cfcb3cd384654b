PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
SUBMISSION ?= sample_submission
DATA ?= sample_data
OUT ?= results
ZIP ?= submission.zip
CODABENCH ?= .venv-codabench/clone
# Further options for pgdl, pytest or the benchmark, as in ARGS="--jobs 4".
ARGS ?=

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
PYTHON_2020 := .venv-2020/bin/python
# Make passes "~/data" on as it is.
path = "$(if $(filter ~/%,$(firstword $(1))),$(HOME)$(subst ^~,,^$(1)),$(1))"
UNSUPPORTED := "pgdl needs Python $(PYTHON_VERSION). Remove any .venv of another version, and install python$(PYTHON_VERSION) or name it: make PYTHON=path"

.PHONY: run zip reproduce test lint env-2020 test-portable test-2020 test-install test-codabench bench lock

run: .venv/installed
	@$(BIN)/pgdl run $(call path,$(SUBMISSION)) --data $(call path,$(DATA)) --out $(call path,$(OUT)) $(ARGS)

zip: .venv/installed
	@$(BIN)/pgdl pack $(call path,$(SUBMISSION)) --out $(call path,$(ZIP))

reproduce: .venv/installed
	@$(BIN)/pgdl reproduce --data $(call path,$(DATA)) --out $(call path,$(OUT)/reproduce) $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

env-2020: .venv-2020/installed

test-portable: .venv-2020/installed
	PYTHONPATH=ingestion_program:sample_submission $(PYTHON_2020) -m pytest --confcutdir tests/portable -o addopts= tests/portable

test-2020: test-portable .venv/installed-dev
	PGDL_PYTHON_2020=$(PYTHON_2020) $(BIN)/pytest --numprocesses auto --maxprocesses 4 -m runtime_2020

test-install: .venv/installed-dev
	$(BIN)/pytest -m install

test-codabench: .venv/installed-dev .venv-codabench/installed
	$(BIN)/pytest -m codabench tests/codabench $(ARGS)

bench: .venv/installed
	@$(BIN)/python -m benchmarks.speed $(if $(PEER),--peer $(call path,$(PEER))) --data $(call path,$(DATA)) $(ARGS)

lock:
	uv pip compile --quiet --upgrade pyproject.toml --extra dev --extra cluster --extra torch --universal \
		--python-version $(PYTHON_VERSION) --no-header --no-annotate --output-file constraints.txt

.venv/installed: pyproject.toml constraints.txt
	@$(if $(wildcard $(BIN)/pip),$(BIN)/python,$(PYTHON)) -V 2>&1 | grep -qF "Python $(PYTHON_VERSION)." || { echo $(UNSUPPORTED) >&2; exit 1; }
	@echo "Installing into .venv, which takes a few minutes the first time"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	@$(INSTALL) --editable '.[dev,cluster,torch]'
	@touch $@

.venv-2020/installed: tests/portable/requirements.txt tests/portable/image.txt pgdl/platforms/packages_2020.txt
	@sh tests/portable/make_python.sh .venv-2020 $<
	@touch $@

.venv-codabench/installed: tests/codabench/install.sh tests/portable/image.txt
	@sh $< $(call path,$(CODABENCH))
	@touch $@
