# Needs Python 3.11 or later, make and a C compiler. Everything else goes into .venv.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
KERNELS := $(wildcard src/bitkin/_kernels/*.pyx src/bitkin/_kernels/*.pxd src/bitkin/_kernels/simd/*.h)

.PHONY: demo test lint bench clean

demo: .venv/built
	$(BIN)/bitkin demo

test: .venv/extra-test
	$(BIN)/pytest $(ARGS)

lint: .venv/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src
	$(BIN)/mypy

bench: .venv/extra-bench
	$(BIN)/pytest benchmarks --benchmark-quiet $(ARGS)

clean:
	rm -rf .venv build dist src/*.egg-info src/bitkin/_kernels/*.so

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/built: pyproject.toml setup.py $(KERNELS) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

# An extra's packages are read from pyproject.toml, so that the kernels are not compiled again.
.venv/extra-%: .venv/built
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["$*"], sep="\n")' > $@.txt
	$(BIN)/pip install --quiet --requirement $@.txt
	touch $@
