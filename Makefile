PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test gpu faults installs firefox lint requirements

install: .venv/installed

demo: install
	$(BIN)/mednas demo

# Two lanes with a core each: the system tests one after another, and all others beside them.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup

# With the Python that is given, which needs only the engine's dependencies and pytest.
gpu:
	$(PYTHON) -c "import torch; assert torch.cuda.is_available(), 'torch sees no GPU'"
	$(PYTHON) -m pytest --noconftest -p no:django tests/gpu
	$(PYTHON) -m benchmarks.training_speed
	$(PYTHON) -m benchmarks.paper_time

faults installs firefox: .venv/installed-dev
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
