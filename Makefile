# Each target installs what it needs into .tools (uv) and .venv (everything else).
# Any Python can install uv, which then finds or fetches the one that .python-version names.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: install demo test lint wheel-check pins

install: .venv/installed

demo: install
	$(BIN)/recs demo

test: install
	$(BIN)/pytest -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The wheel, in a new environment outside the checkout: the demo leaves its report, and a
# schedule fires.
wheel-check: install
	rm -rf dist
	$(UV) build --quiet --wheel
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(UV) venv --quiet --python $(BIN)/python "$$away/env"; \
	$(UV) pip install --quiet --python "$$away/env" --constraint constraints.txt dist/*.whl; \
	(cd "$$away"; env/bin/recs demo; test -s mlruns/reports/demo/version-1.html); \
	INSTALLED_RECS="$$away/env/bin" $(BIN)/pytest tests/flows/cli/commands/test_schedule.py -k fires

pins: $(UV)
	$(UV) pip compile --quiet pyproject.toml --universal --upgrade --all-extras \
		--group dev --group benchmark --no-header --no-annotate --output-file constraints.txt

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check uv==0.14.1

.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt | $(UV)
	$(UV) pip install --python $(BIN)/python --constraint constraints.txt \
		--editable '.[dask,postgres]' --group dev
	touch $@
