PYTHON ?= python3
BIN := .venv/bin
EXAMPLE := examples/edges.csv --nodes examples/nodes.csv
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: setup demo test check

setup: .venv/.everything

demo: .venv/.core
	@mkdir -p demo-output
	@echo "The example is synthetic: see examples/README.md."
	$(BIN)/graphfill cluster $(EXAMPLE) -o demo-output/clusters.csv --report demo-output/clusters.html
	$(BIN)/graphfill impute $(EXAMPLE) -o demo-output/filled.csv --report demo-output/filled.html

test: .venv/.everything
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile -ra

check: .venv/.everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.everything: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[neural,distributed,delta,sql,bench,dev]"
	@touch .venv/.core $@
