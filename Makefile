PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.synced
# A uv on the PATH is used if it runs; otherwise one is fetched into the checkout.
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo .tools/bin/uv)

.PHONY: help setup demo test test-trino lint format docs bench fuzz

help:
	@sed -n 's/^\([a-z-]*\):.*## /make \1: /p' Makefile

setup: $(READY) ## install sqlward, its extras and the development tools into .venv

demo: $(READY) ## build sample data and show sqlward at work
	@$(BIN)/sqlward demo

test: $(READY) ## run the tests; ARGS goes to pytest
	$(BIN)/pytest $(ARGS)

test-trino: $(READY) .tools/trino/bin/java ## run the tests on a Trino coordinator and worker; needs micromamba
	SQLWARD_TEST_ENGINES=trino SQLWARD_EXAMPLES=$${SQLWARD_EXAMPLES:-60} $(BIN)/pytest -k trino $(ARGS)

lint: $(READY) ## check style, types and import contracts
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

format: $(READY) ## fix what ruff can
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: $(READY) ## write the references of settings and errors from the source
	$(BIN)/python scripts/error_reference.py
	$(BIN)/python scripts/settings_reference.py

bench: $(READY) ## install four peers and race them on one PostgreSQL
	@$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks.race $(ARGS)

fuzz: $(READY) ## fuzz the guard and the intent compiler; ARGS is an engine and seconds
	$(UV) pip install --quiet atheris
	$(BIN)/python -m fuzz.statements $(or $(ARGS),sqlite 60)
	$(BIN)/python -m fuzz.intents $(or $(ARGS),sqlite 60)

$(READY): pyproject.toml | $(filter .tools/%,$(UV))
	$(UV) sync --all-extras
	@$(BIN)/python -m compileall -q src
	@touch $@

.tools/trino/bin/java:
	micromamba create --yes --quiet --prefix "$(CURDIR)/.tools/trino" --channel conda-forge trino-server

# Debian ships venv and pip as separate packages, and either will do.
.tools/bin/uv:
	$(PYTHON) -m pip install --quiet --upgrade --target .tools uv 2>/dev/null \
		|| { $(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv; }
