PYTHON ?= python3
BIN := .venv/bin
PIP := SAM2_BUILD_CUDA=0 $(BIN)/pip install --quiet --constraint constraints.txt
WITH_PEERS := PYTHONPATH=$(CURDIR)/.venv/peers$(if $(PYTHONPATH),:$(PYTHONPATH))
# Under another name than site-packages, Hypothesis takes the packages for our own code and parses them all.
LOWEST ?= .venv/lowest/site-packages
WITH_LOWEST := PYTHONPATH=$(abspath $(LOWEST))$(if $(PYTHONPATH),:$(PYTHONPATH))
LOWEST_TESTS := tests/test_dependencies.py tests/test_video.py tests/commands tests/datasets tests/formats \
	tests/reporting/test_report.py tests/store/test_store.py tests/adapters/test_engine.py tests/adapters/test_placement.py
# Left out: downloads of weights, the slowest test, and one that runs pip, which loads the newer versions' plugins.
LOWEST_FILTER := -m 'not weights' -k 'not all_of_fmox and not installed_package'
BUNDLE := .gpu-bundle/site-packages
DEMO := experiments/demo.toml --out results/demo

.PHONY: install peers demo lint test lowest gate baseline bench gpu-bundle gpu-check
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

# The lowest allowed version of each dependency, with the newest of whatever else those need. They shadow .venv's.
$(LOWEST)/installed: pyproject.toml .ci/lowest_pins.py .venv/installed
	rm -rf $(LOWEST)
	mkdir -p $(LOWEST)
	$(BIN)/python .ci/lowest_pins.py > $(LOWEST)/pins.txt
	$(BIN)/pip install --quiet --no-compile --no-warn-conflicts --target $(LOWEST) --requirement $(LOWEST)/pins.txt
	touch $@

demo: install
	$(BIN)/vtbench run $(DEMO) --update

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test: lint peers
	OMP_NUM_THREADS=1 $(WITH_PEERS) $(BIN)/pytest -q -n 2 --dist worksteal

# The first line fails unless the pinned versions are the ones that Python finds.
# Pytest must not look for plugins: it would find those of the newer versions underneath, and fail to import them.
lowest: $(LOWEST)/installed
	$(WITH_LOWEST) $(BIN)/pip install --quiet --dry-run --no-index --no-deps --requirement $(LOWEST)/pins.txt
	OMP_NUM_THREADS=1 $(WITH_LOWEST) $(BIN)/pytest -q --disable-plugin-autoload -p xdist -n 2 --dist worksteal \
		$(LOWEST_FILTER) $(LOWEST_TESTS)

gate: demo
	$(BIN)/vtbench compare results/demo-baseline.json results/demo

baseline: demo
	$(BIN)/vtbench compare results/demo --save-baseline results/demo-baseline.json

bench: install
	$(BIN)/python -m benchmarks.cpu

gpu-bundle: install
	$(BIN)/python -m benchmarks.gpu.bundle $(ARGS)

# From the bundle, if there is one and either nothing is installed here or PYTHON is given.
ifneq ($(and $(wildcard $(BUNDLE)),$(or $(if $(wildcard .venv/installed),,bare),$(filter-out file,$(origin PYTHON)))),)
gpu-check:
	PYTHONPATH="$(CURDIR)/$(BUNDLE):$(CURDIR):$(CURDIR)/adapters:$(CURDIR)/datasets" $(PYTHON) -m benchmarks.gpu $(ARGS)
else
gpu-check: install
	$(BIN)/python -m benchmarks.gpu $(ARGS)
endif
