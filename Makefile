PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# A folder of public data sets for the benchmarks and tests that use them: see docs/benchmarks.md.
export UAVCROP_DATA ?= ../shared/data

.PHONY: demo test lint docs pictures bench bench-flight bench-gpu

$(READY): setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: $(READY)
	test -f sample_data/truth.gpkg || $(BIN)/uavcrop sample sample_data
	$(BIN)/uavcrop run sample_data/season.toml -o demo --overwrite
	@echo "demo/crops.png and demo/report.html show the map. Against the synthetic truth:"
	@$(BIN)/uavcrop assess demo/crops.gpkg --truth sample_data/truth.gpkg

# Two processes of one thread each get more out of two cores than one process does.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy uavcrop cli

docs: $(READY)
	$(BIN)/python -m scripts.option_tables

pictures: $(READY)
	$(BIN)/python -m scripts.tutorial_pictures

bench: $(READY)
	$(BIN)/python -m benchmarks $(ONLY)

bench-flight: $(READY)
	$(BIN)/python -m benchmarks flight

bench-gpu: $(READY)
	$(BIN)/python -m benchmarks gpu
