PYTHON ?= python3
BIN := .venv/bin
# Containers often set it. Each of the tests' many processes would then compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/streamgen replay replay_logs/synthetic-garden.log.gz --goal 'POST /order 303' -o report.html
	@echo "Now open report.html."

test: .venv/installed-for-development
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed-for-development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

# Few of the tools' modules are ever imported, so compiling them all would be wasted.
.venv/installed-for-development: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[test,lint]'
	touch $@ .venv/installed
