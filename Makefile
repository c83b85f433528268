PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: report test lint asv speed

report: $(READY)
	$(BIN)/kappa2 run

test: $(READY)
	$(BIN)/pytest -n auto

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Measures the checkout as it stands, and files the results under its last commit.
asv: $(READY)
	$(BIN)/asv machine --yes
	$(BIN)/asv run --python=same --set-commit-hash $$(git rev-parse HEAD)
	$(BIN)/asv publish
	@echo "To see the site: $(BIN)/asv preview"

speed: $(READY)
	$(BIN)/python benchmarks/speed.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev,libraries,data,cluster]"
	touch $@
