PYTHON ?= python3
BIN := .venv/bin
PIP := SAM2_BUILD_CUDA=0 $(BIN)/pip install --quiet --constraint constraints.txt
WITH_PEERS := PYTHONPATH=$(CURDIR)/.venv/peers$(if $(PYTHONPATH),:$(PYTHONPATH))
DEMO := --tracker sam2 --tracker samurai --tracker dam4sam --dataset demo --model tiny --image-size 512

.PHONY: install peers demo lint test gate baseline bench gpu-check
install: .venv/installed
peers: .venv/peers/installed

# sam2 builds from source and imports torch to do so, hence the two steps.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) torch torchvision setuptools wheel
	$(PIP) --no-build-isolation --editable '.[dev,ray]'
	touch $@

# The official toolkits, kept apart because their requirements clash with ours and with each other's.
.venv/peers/installed: tests/official/requirements.txt .venv/installed
	$(BIN)/pip install --quiet --no-deps --upgrade --target .venv/peers --requirement $<
	touch $@

demo: install
	$(BIN)/vtbench run $(DEMO)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: lint peers
	OMP_NUM_THREADS=1 $(WITH_PEERS) $(BIN)/pytest -q -n 2 --dist worksteal

gate: demo
	$(BIN)/vtbench compare results/demo-baseline.json results/demo

baseline: demo
	$(BIN)/vtbench compare results/demo --save-baseline results/demo-baseline.json

bench: install
	$(BIN)/python -m benchmarks.cpu

gpu-check: install
	$(BIN)/python -m benchmarks.gpu
