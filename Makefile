PYTHON ?= python3
BIN := .venv/bin
PACKAGES := $(patsubst %/py.typed,%,$(wildcard */py.typed))
COMMA := ,
FOLDERS := $(subst $() ,$(COMMA),$(abspath $(PACKAGES)))

.PHONY: demo test portable coverage lint stress bench

demo: .venv/installed
	@$(BIN)/turnfeed demo

test: .venv/developing
	$(BIN)/python -m pytest -n 2 $(ARGS)

# What macOS would run. tests/capture/test_endings.py takes both ways by itself, under `make test`.
portable: .venv/developing
	$(BIN)/python -m pytest -n 2 --portable tests/test_guard.py tests/feed tests/status $(ARGS)

# The folders are given in full, since each test's processes start in another one.
coverage: .venv/developing
	$(BIN)/python -m coverage erase
	$(BIN)/python -m coverage run --source=$(FOLDERS) -m pytest -n 2 $(ARGS)
	$(BIN)/python -m coverage combine --quiet
	$(BIN)/python -m coverage html --quiet
	$(BIN)/python -m coverage report

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict $(addprefix -p turnfeed.,$(PACKAGES)) -p bench

stress: .venv/developing
	TURNFEED_STRESS=1 $(BIN)/python -m pytest tests/faults tests/repair $(ARGS)

bench: .venv/developing
	$(BIN)/python -m bench $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

# mypy and pyright know nothing of package-dir, so they read the folders through links under their import names.
.venv/developing: .venv/installed $(PACKAGES:=/py.typed)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@rm -rf .venv/typed && mkdir -p .venv/typed/turnfeed
	@ln -s $(addprefix ../../../,$(PACKAGES)) .venv/typed/turnfeed
	@touch $@
