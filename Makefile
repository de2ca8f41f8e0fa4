PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
OLDEST_PYTHON ?= python3.12
BIN := .venv/bin
OLDEST ?= .venv-oldest
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo gpu-check test test-oldest lint

demo: .venv/installed
	$(BIN)/earmark demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# Not part of CI, as it is a second torch of several GB.
test-oldest: $(OLDEST)/installed
	$(OLDEST)/bin/pytest

# Without a GPU it runs at a small size, which is how CI keeps it working.
gpu-check: .venv/installed
	$(BIN)/python -m benchmarks.gpu

lint: .venv/installed-dev node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

node_modules/.package-lock.json: package-lock.json
	npm ci --silent

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed

.PHONY: docs
docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict

.venv/installed-docs: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[docs]'
	touch $@ .venv/installed

$(OLDEST)/bin/python:
	$(OLDEST_PYTHON) -m venv $(OLDEST)

# Every dependency at its lower bound. The extras `encoders` and `export` need a newer torch, so their tests skip.
$(OLDEST)/installed: pyproject.toml | $(OLDEST)/bin/python
	sed -nE '/^dependencies/,/^]/ s/^    "([a-z0-9-]+).*>=([0-9.]+)",.*/\1==\2/p' pyproject.toml > $(OLDEST)/bounds.txt
	$(OLDEST)/bin/python -m pip install --quiet --disable-pip-version-check --constraint $(OLDEST)/bounds.txt \
		--editable '.[cluster,tensorboard,video]' pandas playwright pytest selenium
	touch $@
