PYTHON ?= python3
CONFIG ?= smoke
BIN := .venv/bin
export PATH := $(PATH):$(CURDIR)/.tools/bin
# conda-forge's mpicc would call conda's own compiler, which is not installed.
export OMPI_CC ?= cc

.PHONY: run up gpu-check test test-gpu quick lint setup bytecode

run: .venv/installed
	@scripts/install-programs run
	$(BIN)/nightbench run $(CONFIG)

up: .venv/installed
	@scripts/install-programs run
	$(BIN)/nightbench up

# An installation that exists is checked as it is: installing needs the network, and could replace
# the torch that was built for the host's GPUs.
INSTALLED := $(or $(wildcard $(BIN)/nightbench),$(shell command -v nightbench))
gpu-check: $(if $(INSTALLED),,.venv/installed)
	"$(or $(INSTALLED),$(BIN)/nightbench)" gpu-check

test: setup bytecode
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder --durations 10

test-gpu: bytecode
	$(BIN)/pytest --gpu tests/loss tests/devices \
		$(addprefix tests/encdec/test_,decoding.py executor.py steps.py real_gpu.py)

quick: bytecode
	$(BIN)/pytest -n 2 -m "not slow" -q

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

setup: .venv/installed
	@scripts/install-programs test

# Where PYTHONDONTWRITEBYTECODE is set, each process that a test starts would compile all of it.
bytecode: .venv/installed
	$(BIN)/python -m compileall -q nightbench flows tasks deployments

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
