# Each target makes its own environment first. PYTHON may name any Python from 3.11 on.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := pytest --numprocesses 2 --dist worksteal
# The tests start hundreds of Pythons, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest lint reference variants

demo: .venv/installed
	$(BIN)/shelfcast demo --out demo

test: .venv/installed
	$(BIN)/$(PYTEST)

test-oldest: .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct --editable '.[dev]'
	.venv-oldest/bin/$(PYTEST)

reference: .venv/installed
	$(BIN)/python docs/reference.py

variants: .venv/installed
	$(BIN)/python tests/core/variants.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "shelfcast needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
