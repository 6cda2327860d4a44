PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
IMAGE ?= fitguard:local
BACKENDS ?= tensorflow jax torch
STAND_IN := fitguard-base:local
BUILD := docker build --tag $(IMAGE)
DOWNLOAD := $(BIN)/pip download --quiet --dest image/wheels --python-version 3.11 --only-binary :all: -c constraints.txt
SERVER_IMAGE ?= fitguard-mlflow:local
OFFLINE := --build-arg BASE=$(STAND_IN) --build-arg PIP_NO_INDEX=1 --network none
APART := --ignore tests/containers --ignore tests/stores --ignore tests/kernel --ignore tests/backends --ignore tests/gpu
SERVERS := build/servers
INSTALLED := $(VENV)/.installed

export PATH := $(BIN):$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true
export DO_NOT_TRACK := true
export NO_GCE_CHECK := true
export HF_HUB_OFFLINE := 1
# An installed package has its bytecode, so ours must be cached too, or every start would be timed with a compilation.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-causes test-slow test-containers test-soak test-stores test-kernel test-versions test-jax test-torch test-gpu lint mutation accuracy cost generate constraints image offline-image

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/uv || { $(PYTHON) -m venv $(VENV) && $(BIN)/pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt -e '.[tensorflow,kfp,stores,dev]'
	touch $@

demo: install
	$(BIN)/fitguard run examples/healthy.py
	$(BIN)/fitguard run examples/leaking.py; test $$? -eq 23

test: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(APART) -m "not slow"

test-slow: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(APART) -m slow $(ONLY)

test-causes: install
	$(BIN)/pytest --numprocesses 2 tests/integration/test_causes.py -k each_cause

test-containers: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal tests/containers -m "not soak"

test-soak: install
	$(BIN)/pytest tests/containers -m soak

test-stores: install $(SERVERS)/bin/rclone
	PATH="$$PATH:$(abspath $(SERVERS))/bin" $(BIN)/pytest tests/stores

$(SERVERS)/bin/rclone:
	micromamba create --quiet --yes --prefix $(abspath $(SERVERS)) --channel conda-forge postgresql rclone

test-kernel: install
	$(BIN)/pytest tests/kernel

test-versions: install
	tests/versions/run.sh

test-jax test-torch: test-%: build/backends/%/.installed
	KERAS_BACKEND=$* build/backends/$*/bin/pytest --numprocesses 2 --dist worksteal tests/backends $(ONLY)

test-gpu: $(BACKENDS:%=build/gpu/%/.installed)
	status=0; for backend in $(BACKENDS); do \
		KERAS_BACKEND=$$backend build/gpu/$$backend/bin/pytest -rP --basetemp build/gpu/$$backend-runs tests/gpu || status=1; \
	done; exit $$status

# An environment with one framework.
build/%/.installed: tests/%.txt pyproject.toml constraints.txt | install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python -c constraints.txt -r $< -e .
	touch $@

image:
	$(BUILD) .

offline-image: image/wheels/.downloaded
	image/stand-in-base.sh $(STAND_IN)
	$(BUILD) $(OFFLINE) .
	docker build --tag $(SERVER_IMAGE) --file image/server.Dockerfile $(OFFLINE) .

image/wheels/.downloaded: constraints.txt image/requirements.txt image/additions.txt | install
	$(DOWNLOAD) -r image/requirements.txt -r image/additions.txt hatchling \
		$$(sed -n 's/^tensorflow==/tensorflow-cpu==/p' constraints.txt)
	$(DOWNLOAD) --no-deps kfp
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

mutation: install
	$(BIN)/python scripts/mutation.py $(MODULES)

accuracy: install
	$(BIN)/python benchmarks/accuracy.py

cost: install
	$(BIN)/python benchmarks/cost.py
	$(BIN)/python benchmarks/supervisor_memory.py

generate: install
	$(BIN)/python scripts/generate.py

constraints:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --all-extras \
		pyproject.toml -o constraints.txt
