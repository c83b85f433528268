PYTHON ?= python3
BENCH ?= track_error|shapes
BIN := .venv/bin
READY := .venv/.installed

.PHONY: report test lint asv bench publish speed baselines gate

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
	$(BIN)/asv run --python=same --bench '$(BENCH)' --set-commit-hash $$(git rev-parse HEAD)
	$(BIN)/asv publish
	$(BIN)/python -m kappa2.history .asv/html
	@echo "To see the site: $(BIN)/asv preview, and open /accuracy.html"

# Saves a run. With COMPARE=0001 it also compares with that one.
bench: $(READY)
	$(BIN)/pytest benchmarks/timings.py --benchmark-autosave --benchmark-columns=min,median,iqr,rounds \
		$(if $(COMPARE),--benchmark-compare=$(COMPARE))

# Rebuilds the report and the headline figure that are kept in reports/.
publish: $(READY)
	$(BIN)/python benchmarks/publish.py

# Regenerates the baselines that the tests hold the built-in algorithms to.
baselines: $(READY)
	$(BIN)/python tests/gate/test_baselines.py

# Measures the false alarms and the power of the gate, in environments of other library versions.
gate: $(READY)
	$(BIN)/python benchmarks/gate.py .venv/gate

speed: $(READY)
	$(BIN)/python benchmarks/speed.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev,libraries,data,cluster]"
	touch $@
