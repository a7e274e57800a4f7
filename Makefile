PYTHON ?= python3
BIN := .venv/bin
PACKAGES := cli feed hooks install model receipts recorder runs transcripts

.PHONY: demo test lint stress bench

demo: .venv/installed
	@$(BIN)/turnfeed demo

test: .venv/developing
	$(BIN)/python -m pytest -n 2 $(ARGS)

# mypy knows nothing of package-dir, so it reads the folders through links under their import names.
lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p .venv/typed/turnfeed
	@for name in $(PACKAGES); do ln -sfn ../../../$$name .venv/typed/turnfeed/$$name; done
	$(BIN)/mypy --strict $(addprefix -p turnfeed.,$(PACKAGES)) -p bench

stress: .venv/developing
	TURNFEED_STRESS=1 $(BIN)/python -m pytest tests/faults $(ARGS)

bench: .venv/developing
	$(BIN)/python -m bench $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/developing: .venv/installed
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@
