PYTHON ?= python3
BIN = .venv/bin
# Each worker has a core, so threads of its own only get in the way.
PYTEST = OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --dist loadfile
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-slow test-all lint benchmark

demo: .venv/.installed
	@$(BIN)/reflection-assets demo

test: .venv/.installed-dev
	$(PYTEST) -m 'not slow'

test-slow: .venv/.installed-dev .venv/.llama .venv/.seaweedfs
	$(PYTEST) -m slow

test-all: test test-slow

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/.installed-dev .venv/.seaweedfs
	@$(INSTALL) --editable '.[benchmark]'
	$(BIN)/python -m benchmarks

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name one with PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. This takes a minute or two, once."
	@$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, with the test tools. This takes a minute or two, once."
	@$(INSTALL) --editable '.[dev,celery,cloud,mcp,notify,openai]'
	@touch $@ .venv/.installed

# A real OpenAI-compatible server and a real S3 server for the slow tests. Without them, and outside CI, they skip.
CONDA = $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
.venv/.llama: | $(BIN)/python
ifneq ($(shell command -v llama-server),)
	@touch $@
else ifneq ($(CONDA),)
	@echo "Installing llama.cpp into .venv/llama, once."
	@$(CONDA) create --yes --quiet --prefix .venv/llama --override-channels --channel conda-forge 'llama.cpp=*=cpu*'
	@touch $@
else
	@echo "Install llama.cpp, or micromamba to get it, for the tests on a local model."
endif

.venv/.seaweedfs: | $(BIN)/python
ifneq ($(shell command -v weed),)
	@touch $@
else ifneq ($(CONDA),)
	@echo "Installing SeaweedFS into .venv/seaweedfs, once."
	@$(CONDA) create --yes --quiet --prefix .venv/seaweedfs --override-channels --channel conda-forge 'seaweedfs>=4.18'
	@touch $@
else
	@echo "Install SeaweedFS, or micromamba to get it, for the tests on a home in a bucket."
endif
