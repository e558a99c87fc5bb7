# `make demo` and `make test` are all that a fresh clone needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4

.PHONY: demo test test-postgres lint install constraints

demo: $(VENV)/.installed
	SERENLAB_HOME=serenlab-demo $(BIN)/serenlab demo $(ARGS)

test: $(VENV)/.installed-dev
	$(PYTEST) $(ARGS)

# The tests of concurrent writes again, on a PostgreSQL server started for the purpose.
test-postgres: $(VENV)/.installed-dev
	$(BIN)/python -m tests.servers env $(PYTEST) -m race $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(VENV)/.installed

# Pin the versions that the environment holds now.
constraints:
	{ echo "# The versions that CI tests. 'make constraints' writes this file."; \
	  $(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//'; } > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	  "SerenLab needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	@touch $@ $(VENV)/.installed
