PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test check-install bench attack-table generator

demo: .venv/has-base
	$(BIN)/counterplay demo

test: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

check-install: .venv/has-dev
	$(BIN)/python -m scripts.check_install

bench: export COUNTERPLAY_CORPUS ?= $(wildcard ../shared/data)
bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ONLY)

attack-table: .venv/has-dev
	$(BIN)/python scripts/build_attack_table.py

generator: .venv/has-dev
	OMP_NUM_THREADS=1 $(BIN)/counterplay chains train --device cpu --out src/counterplay/chains/graphs/generator.safetensors

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	touch $@
