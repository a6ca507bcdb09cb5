# Every target makes the environment it needs, in .venv. Pass options as ARGS="--root DIR".
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PROJECTS := pyproject.toml $(wildcard plugins/*/pyproject.toml)
SYNC := UV_PROJECT_ENVIRONMENT=$(VENV) $(BIN)/uv sync --quiet --inexact --compile-bytecode \
	--python $(BIN)/python --all-extras --group plugins
SOURCE := mcphub $(wildcard plugins/*/ums_*) benchmarks examples

.PHONY: run test lint bench bench-tools soak replicas node

# A confined worker cannot write bytecode, so it is compiled here.
COMPILE := $(BIN)/python -m compileall -q mcphub plugins

run: $(VENV)/.run
	@$(COMPILE)
	$(BIN)/mcphub serve $(ARGS)

test: lint
	@$(COMPILE)
	$(BIN)/pytest -q -n auto --dist loadfile $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(SOURCE)

bench: $(VENV)/.dev
	@$(COMPILE)
	$(BIN)/python -m benchmarks $(ARGS)

bench-tools: $(VENV)/.dev
	@$(COMPILE)
	$(BIN)/python -m benchmarks.tools $(ARGS)

soak: $(VENV)/.dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

replicas: $(VENV)/.dev
	CI=true $(BIN)/pytest -q tests/deploy

# Node 22, for the conformance suite and the tests with npm servers. Any `node` 22 on PATH will do.
node:
	test -x .tools/node/bin/node || micromamba create -q -y -p $(CURDIR)/.tools/node -c conda-forge nodejs=22

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'uv>=0.14,<1'

$(VENV)/.run: $(PROJECTS) | $(BIN)/uv
	$(SYNC) --no-dev
	touch $@

$(VENV)/.dev: $(PROJECTS) | $(BIN)/uv
	$(SYNC)
	touch $@
