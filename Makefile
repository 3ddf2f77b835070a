# Needs Python 3.11 or later, make and a C compiler. Everything else goes into .venv.
PYTHON ?= python3
BIN := .venv/bin
# Only the modules that are imported get compiled, and each just once.
INSTALL := $(BIN)/pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/$(BIN):$(PATH)
KERNELS := $(shell find src -name '*.pyx' -o -name '*.pxd' -o -name '*.h')
# The kernels that differ with the CPU. tests/kernels.txt lists them all.
TIER_TESTS := $(patsubst %,tests/kernels/test_%.py,floats mining vectors) \
	$(patsubst %,tests/search/test_%.py,flat asymmetric range multi rescore tanimoto)
PLATFORMS := $(addprefix test-,clang arm windows oldest newest free-threaded)

.PHONY: demo test test-slow lint docs bench test-package test-no-avx2 test-neon test-sanitizers \
	test-langchain test-asan test-ubsan $(PLATFORMS) clean

demo: .venv/built
	$(BIN)/bitkin demo

# A process for each CPU. Idle BLAS threads would spin, and slow the others.
test: MARKS = not slow
test-slow: MARKS = slow
test test-slow: .venv/extra-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal \
		-m "$(MARKS)" $(ARGS)

lint: .venv/extra-lint .venv/extra-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src examples
	PYTHONPATH=lint $(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/python lint/docstrings.py
	$(BIN)/mypy
	$(BIN)/stubtest --mypy-config-file pyproject.toml --allowlist tests/stubtest-allowlist.txt \
		$$(find src -name '*.pyi' | sed 's|^src/||; s|\.pyi$$||; s|/|.|g')

docs: .venv/extra-docs
	rm -rf docs/generated build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

bench: .venv/extra-bench
	$(BIN)/pytest benchmarks --benchmark-quiet --timeout 0 $(ARGS)

# LangChain's own suite brings several pytest plugins, which are kept out of the other runs.
test-langchain: .venv/extra-test
	$(INSTALL) --upgrade --target build/langchain langchain-tests
	PYTHONPATH=build/langchain $(BIN)/python -m pytest -q --asyncio-mode auto \
		tests/collection/langchain_suite.py

test-package: .venv/extra-package
	tests/package.sh

$(PLATFORMS): test-%: .venv/extra-test .venv/extra-package
	ARGS='$(ARGS)' tests/platforms.sh $*

# These two need Debian's qemu-user, and the second gcc-aarch64-linux-gnu too. Emulation is slow,
# so the longest tests are left out.
test-no-avx2: export OPENBLAS_CORETYPE = Nehalem
test-no-avx2: .venv/extra-test
	qemu-x86_64 -cpu Nehalem $(BIN)/python -c 'from bitkin._util.simd import tier_name; assert tier_name() == "popcnt"'
	qemu-x86_64 -cpu Nehalem $(BIN)/python -m pytest -q $(TIER_TESTS) --hypothesis-profile emulated \
		-m "not native" -k "not (portable or 65536 or many_batches or sample)"

test-neon: .venv/extra-test
	qemu-aarch64 --version && aarch64-linux-gnu-gcc --version
	$(BIN)/pytest -q tests/kernels/test_headers.py -k neon

# These need GCC. Each builds its own copy of the package.
test-asan: SANITIZER = address
test-sanitizers: SANITIZER = address,undefined
test-asan test-sanitizers: PRELOAD = $(shell gcc -print-file-name=libasan.so) $(shell gcc -print-file-name=libstdc++.so)
test-ubsan: SANITIZER = undefined
test-sanitizers test-asan test-ubsan: .venv/extra-test .venv/extra-package
	CC=gcc CFLAGS="-fsanitize=$(SANITIZER) -fno-sanitize-recover=all" BITKIN_CFLAGS="-O1 -g1" \
		$(BIN)/python setup.py --quiet build --build-base build/$@ --build-lib build/$@/lib
	LD_PRELOAD="$(PRELOAD)" ASAN_OPTIONS=detect_leaks=0 PYTHONPATH=build/$@/lib sh -ec ' \
		$(BIN)/python -c "import bitkin; assert \"$@\" in bitkin.__file__"; \
		$(BIN)/pytest -q --capture sys --hypothesis-profile emulated -m "not native and not slow" \
			@tests/kernels.txt tests/averaging/test_estimator.py tests/storage/test_changes.py \
			tests/vectors/test_index.py tests/search/test_model.py tests/vectors/test_model.py'

clean:
	rm -rf .venv build dist docs/generated src/*.egg-info
	find src -name '*.so' -delete

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/built: pyproject.toml setup.py $(KERNELS) | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

# An extra's packages are read from pyproject.toml, so that the kernels are not compiled again.
.venv/extra-%: .venv/built
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]["$*"], sep="\n")' > $@.txt
	$(INSTALL) --requirement $@.txt
	touch $@
