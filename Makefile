PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin
FOLDERS := agreement audit calls datasets judge llm review store synth tui
LINKS := build/links/callaudit
ON_BOTH_ENGINES ?= tests/store tests/audit/test_*.py tests/audit/figures tests/review tests/test_api.py \
	tests/test_main_job.py tests/audit/models/test_predict_command.py tests/tui/test_adjudication.py
INSTALLED := .venv/.installed-$(EXTRAS)

# Setup compiles only what starting needs; the rest gets its bytecode on first use.
export PYTHONDONTWRITEBYTECODE :=

.PHONY: demo setup test test-slow test-postgres check links

demo: setup
	$(BIN)/callaudit demo

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[$(EXTRAS)]'
	$(BIN)/python -c 'import callaudit.api, callaudit.cli, callaudit.tui.app'
	touch $@

test: setup
	$(BIN)/pytest --numprocesses auto --quiet

test-slow: setup
	$(BIN)/pytest --numprocesses auto --quiet -m slow
	$(BIN)/pytest --quiet -m alone

# Needs CALLAUDIT_TEST_POSTGRES, the URL of a server; .ci/postgres starts one. ON_BOTH_ENGINES=tests runs all.
test-postgres: setup
	$(BIN)/pytest --numprocesses auto --quiet --postgres $(ON_BOTH_ENGINES)
	$(BIN)/pytest --numprocesses auto --quiet --postgres -m slow $(ON_BOTH_ENGINES)

check: setup links
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/links && ../../$(BIN)/mypy --config-file ../../pyproject.toml --package callaudit
	cd build/links && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

# mypy and import-linter do not follow setuptools' package-dir mapping, so lay the package out as it installs.
links:
	@mkdir -p $(LINKS)
	@find $(LINKS) -maxdepth 1 -type l ! -exec test -e {} \; -delete
	@for path in $(FOLDERS) callaudit/*.py callaudit/commands callaudit/sample; do \
		test -L $(LINKS)/$$(basename $$path) || ln -s ../../../$$path $(LINKS)/; done
