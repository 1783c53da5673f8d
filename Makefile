PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NATIVE = $(shell find kernels index64/backends index64/emulator tests examples -name '*.cu' -o -name '*.cuh' -o -name '*.h' -o -name '*.cpp')

# Every worker imports torch, which takes three times as long with no cached bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint gpu

run: $(VENV)/ready
	$(BIN)/index64 run $(ARGS)

test: $(VENV)/ready
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

# With the Python that has torch for the GPU, since that machine may have no network.
gpu:
	$(PYTHON) -m tests.gpu $(addprefix --part=,$(PART)) $(ARGS)

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE)

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@
