# The first Python that is new enough. It is asked from / too, since pyenv fails here if it lacks .python-version's.
IS_NEW := import sys; sys.version_info >= (3, 14) or sys.exit(1); print(sys.executable)
PYTHON ?= $(shell for name in python3.14 python3.15 python3; do for folder in . /; do \
	(cd $$folder && $$name -c '$(IS_NEW)' 2>/dev/null) && exit; done; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint kernels bench attack-table fit generator

demo: .venv/has-base
	$(BIN)/counterplay demo

test: .venv/has-dev
	$(MAKE) --jobs 2 lint kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Compiled once here, and not by each process of the tests.
kernels: .venv/has-dev
	$(BIN)/python -m compileall -q src
	$(BIN)/python -c "import counterplay as cp; cp.run_demo(); cp.optimize(cp.read_net('examples/phishing.toml'), 'Attacker')"

bench: export COUNTERPLAY_CORPUS ?= $(wildcard ../shared/data)
bench: .venv/has-bench
	$(BIN)/python -m compileall -q src
	$(BIN)/python -m benchmarks $(ONLY)

attack-table: .venv/has-dev
	$(BIN)/python scripts/build_attack_table.py

fit: export COUNTERPLAY_CORPUS ?= $(wildcard ../shared/data)
fit: .venv/has-dev
	$(BIN)/python -m scripts.fit_detection
	$(BIN)/python -m scripts.fit_habits

generator: .venv/has-dev
	OMP_NUM_THREADS=1 $(BIN)/counterplay chains train --device cpu --out src/counterplay/graphs/generator.safetensors

.venv/pyvenv.cfg: .python-version
	$(or $(PYTHON),$(error Counterplay needs Python 3.14 or later. Install it, or name it with PYTHON=)) -m venv --clear .venv

.venv/has-base: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) .
	touch $@

.venv/has-%: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) '.[$*]'
	touch $@
