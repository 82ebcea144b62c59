PYTHON ?= python3
BIN := .venv/bin
LOWEST := build/lowest
SOURCES := $(shell find app client server workers analysis networks protocol -name '*.py')
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-lowest lint bench gpu-check

demo: .venv/core .venv/kernels
	$(BIN)/cladon run examples/retina.toml

test: lint .venv/kernels
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/dev .layout
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .layout && ../$(BIN)/mypy --config-file ../pyproject.toml -p cladon
	cd .layout && ../$(BIN)/lint-imports --no-cache --no-logo ../pyproject.toml

bench: .venv/dev .venv/kernels
	$(BIN)/python -m benchmarks

# Installs nothing: it uses the first of these Pythons that has torch and Cladon's dependencies.
gpu-check:
	@$(PYTHON) benchmarks/gpu_check/__main__.py $(PYTHON) $(BIN)/python

# The tests again, on the lowest release of each dependency and extra that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python tests/lowest_versions.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/constraints.txt --editable '.[dev]'
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/kernels $(LOWEST)/bin/pytest --numprocesses 2 --dist loadfile $(TESTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/core

# numba notices an edit to a kernel's own file, but not to a kernel that it calls in another.
.venv/kernels: $(shell grep -lE 'numba|@kernel' $(SOURCES)) | $(BIN)/python
	@find $(sort $(dir $^)) -name '*.nb[ic]' -delete
	@touch $@

# mypy and import-linter don't follow the package mapping, so they get the installed layout.
.PHONY: .layout
.layout:
	@rm -rf .layout/cladon && mkdir -p .layout/cladon
	@ln -s $(addprefix ../../,$(wildcard app/*.py) $(dir $(wildcard app/*/__init__.py)) examples client server workers analysis networks protocol) .layout/cladon/
