PYTHON ?= python3
VENV ?= .venv
# The tests run in three lanes (see tests/lanes.py). WORKERS=0 runs them one after another.
WORKERS ?= 3
BIN := $(VENV)/bin
SOURCES := $(shell find app engine topics model mappings ingest retrieval evaluation -type f -not -path '*/__pycache__/*')
# Strict mode links each file, which lets mypy see the package; a new file therefore needs a new install.
EDITABLE := --config-settings editable_mode=strict --editable
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# uv compiles no bytecode, so each of the tests' many processes would do so again unless the first may keep it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench clean

demo: $(VENV)/.installed-local
	@$(BIN)/classmark demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -q --numprocesses $(WORKERS) --dist loadgroup

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p classmark
	$(BIN)/lint-imports

# make bench DATA=folder SUITES="classifier routing"
bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks --data $(DATA) $(SUITES)

clean:
	rm -rf $(VENV) build *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The tests need uv anyway, and it installs several times faster than pip.
$(VENV)/.installed-dev: pyproject.toml constraints.txt $(SOURCES) | $(BIN)/python
	$(PIP) uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt \
		--reinstall-package classmark $(EDITABLE) '.[dev]'
	@touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt $(SOURCES) | $(BIN)/python
	$(PIP) $(EDITABLE) '.[$*]'
	@touch $@
