PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test faults installs lint requirements

install: .venv/installed

demo: install
	$(BIN)/mednas demo

test: .venv/installed-dev
	$(BIN)/pytest

faults installs: .venv/installed-dev
	$(BIN)/pytest -m $@

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

requirements:
	$(PYTHON) -c "import tomllib; print('# Made from pyproject.toml by: make requirements', \
	*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > requirements.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@ .venv/installed
