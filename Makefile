# Each target installs what it needs into .tools (uv) and .venv (everything else).
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: install demo test lint pins

install: .venv/installed

demo: install
	$(BIN)/recs demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

pins: $(UV)
	$(UV) pip compile --quiet pyproject.toml --universal --python-version 3.11 --all-extras \
		--group dev --group benchmark --no-header --no-annotate --output-file constraints.txt

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv==0.14.0

.venv/installed: pyproject.toml constraints.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python .tools/bin/python .venv
	$(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt \
		--editable '.[dask,postgres]' --group dev
	touch $@
