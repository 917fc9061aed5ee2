PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-all lint kernels check-install bench attack-table generator

demo: .venv/has-base
	$(BIN)/counterplay demo

test: SELECT := -m "not long"
test test-all: .venv/has-dev
	$(MAKE) --jobs 2 lint kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(SELECT)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Compiled once here, and not by each process of the tests.
kernels: .venv/has-dev
	$(BIN)/python -m compileall -q src
	$(BIN)/python -c "import counterplay as cp; cp.run_demo(); cp.optimize(cp.read_net('examples/phishing.toml'), 'Attacker')"

check-install: .venv/has-dev
	$(BIN)/python -m scripts.check_install

bench: export COUNTERPLAY_CORPUS ?= $(wildcard ../shared/data)
bench: .venv/has-bench
	$(BIN)/python -m compileall -q src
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
