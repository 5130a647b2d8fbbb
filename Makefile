PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist worksteal
MODELS ?= benchmarks/models

.PHONY: demo test test-lowest benchmark benchmark-scoring benchmark-statistics benchmark-dicom benchmark-prediction benchmark-labelling

demo: .venv/installed
	$(BIN)/speckseg demo

test: .venv/installed-dev node_modules/installed
	npm run --silent check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest $(IN_PARALLEL)

# The oldest versions that pyproject.toml allows. pip cannot choose those.
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --python .venv-lowest --resolution lowest-direct --editable .
	$(BIN)/uv pip install --python .venv-lowest --editable ".[dev]"
	OMP_NUM_THREADS=1 .venv-lowest/bin/pytest $(IN_PARALLEL) $(TESTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@ .venv/installed

benchmark: benchmark-scoring benchmark-statistics benchmark-dicom benchmark-prediction benchmark-labelling

benchmark-labelling: .venv/installed-dev
	$(BIN)/python benchmarks/labelling_speed.py

benchmark-dicom: .venv/installed
	$(BIN)/python benchmarks/dicom.py

# The rivals pin older libraries, so they get environments of their own.
benchmark-scoring: .venv-rivals/installed
	.venv-rivals/bin/python benchmarks/scoring.py

benchmark-statistics: .venv-rivals/installed
	.venv-rivals/bin/python benchmarks/case_statistics.py

benchmark-prediction: .venv/installed .venv-networks/installed
	$(BIN)/python benchmarks/prediction.py .venv-networks/bin/python $(MODELS)

# Only the checks of the labelling page need Node.
node_modules/installed: package.json
	npm install --no-package-lock --no-audit --no-fund
	touch $@

.venv-networks/installed: benchmarks/requirements-networks.txt
	$(PYTHON) -m venv .venv-networks
	.venv-networks/bin/python -m pip install --requirement $<
	touch $@

.venv-rivals/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-rivals
	.venv-rivals/bin/python -m pip install --editable .
	.venv-rivals/bin/python -m pip install --requirement benchmarks/requirements.txt
	# These two pin libraries that are older than speckseg's, and run on the newer ones.
	.venv-rivals/bin/python -m pip install --no-deps panoptica==2.1.7 pysodmetrics==1.6.2
	touch $@
