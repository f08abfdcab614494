PYTHON ?= python3
PORT ?= 8080
VENV ?= .venv
BIN := $(VENV)/bin
EXTRAS := postgres,celery,otel,sso,dev
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test test-slow test-lowest lint format bench chaos clean bytecode

run: $(VENV)/.run  ## Serve definitions/ on SQLite
	@exec $(BIN)/kickoff serve --definitions definitions --port $(PORT)

test: bytecode  ## Run the tests
	$(BIN)/pytest --numprocesses 3 -m 'not slow' $(ARGS)

test-slow: bytecode  ## Run the tests that start many processes, or wait on real time
	$(BIN)/pytest --numprocesses 2 -m slow $(ARGS)

test-lowest: $(VENV)-lowest/.dev  ## Run the quick tests on the oldest libraries that pyproject.toml allows
	$(VENV)-lowest/bin/pytest --numprocesses 3 -m 'not slow' $(ARGS)

lint: $(VENV)/.dev  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: $(VENV)/.dev  ## Time Kickoff beside its peers
	$(BIN)/python -m benchmarks $(ARGS)

chaos: $(VENV)/.dev  ## Kill nodes and databases, then count what was lost
	$(BIN)/python -m tests.chaos $(ARGS)

clean:
	rm -rf $(VENV) $(VENV)-lowest .venv-peers build dist engine/*.egg-info

# Tests start many processes, and each would compile the package where Python may not keep its bytecode.
bytecode: $(VENV)/.dev
	@$(BIN)/python -m compileall -q engine migrations

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Kickoff needs Python 3.11 or later; set PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$(EXTRAS)]'
	@touch $@ $(VENV)/.run

$(VENV)-lowest/.dev: pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	grep -oE '"[A-Za-z][^" ]*>=[0-9.]+' $< | sed -E 's/"|\[.*\]//g; s/>=/==/' | grep -v setuptools > $(@D)/lowest.txt
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --constraint $(@D)/lowest.txt --editable '.[$(EXTRAS)]'
	@touch $@
