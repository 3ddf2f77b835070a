#!/usr/bin/env bash
# Builds and tests bitkin for another compiler, machine or Python, all of it under build/NAME.
# `make test-NAME` runs it. CONTRIBUTING.md lists the names, and what each needs.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/$1
mkdir -p "$work"
unset PYTHONPATH
export OPENBLAS_NUM_THREADS=1

requirements() {
    python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")'
}
TOOLS=(pytest pytest-timeout hypothesis pandas)
EMULATED=(--hypothesis-profile emulated --timeout 900 -m "not native")

compile() {
    python setup.py --quiet build --build-base "$work" --build-lib "$work/lib" 2> "$work/build.log" \
        || { cat "$work/build.log"; exit 1; }
}

# (conda's platform, its package of Python)
conda_python() {
    [ -d "$work/python" ] || micromamba create --quiet --yes --no-pyc --prefix "$work/python" \
        --platform "$1" --channel conda-forge "${@:2}"
}

# (pip's options for the platform)
foreign_packages() {
    [ -d "$work/packages" ] || pip install --quiet --no-compile --only-binary :all: --python-version 3.11 \
        --target "$work/packages" "$@" --requirement <(requirements) "${TOOLS[@]}" colorama tzdata
}

# With Microsoft's C library, it starts only if its three streams are pipes.
windows_python() {
    true | PYTHONPATH="Z:$work/lib;Z:$work/packages" wine "$work/python/python.exe" "$@" 2>&1 | cat
}

# (the command for the other Python.) Its tests open files from here, and then ours open its files.
test_and_exchange() {
    "$@" -m pytest -q -p no:cacheprovider @tests/kernels.txt @tests/portable.txt "${EMULATED[@]}" ${ARGS:-}
    rm -rf "$work/saved"
    BITKIN_SAVED=${work#"$PWD/"}/saved "$@" tests/releases.py
    PYTHONPATH= BITKIN_SAVED=$work/saved pytest -q tests/io/test_released_files.py -k "same_answers or prints"
}

# (pip's further arguments.) Installs the checkout as a user would.
test_in_own_python() {
    "$work/python/bin/python" -m pip install --quiet --no-compile . "${TOOLS[@]}" pytest-xdist matplotlib "$@"
    "$work/python/bin/bitkin" info
    "$work/python/bin/python" -m pytest -q --numprocesses auto -m "not slow" \
        @tests/kernels.txt @tests/portable.txt tests/averaging tests/cli/test_{average,dedupe,tag_texts}.py \
        tests/test_anywhere.py tests/util/test_threads.py tests/{search,vectors}/test_model.py ${ARGS:-}
}

case $1 in
clang)
    CC=clang LDSHARED="clang -shared" compile
    PYTHONPATH=$work/lib python -c "import bitkin; assert 'clang' in bitkin.__file__"
    PYTHONPATH=$work/lib pytest -q @tests/kernels.txt --hypothesis-profile emulated -m "not native"
    ;;
arm)
    conda_python linux-aarch64 python=3.11
    foreign_packages --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64
    CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
        CFLAGS="-fwrapv -DNDEBUG -I$work/python/include/python3.11" compile
    arm=(qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu -E "PYTHONPATH=$work/lib:$work/packages"
        -E "LD_LIBRARY_PATH=$work/python/lib" "$work/python/bin/python3.11")
    "${arm[@]}" -c 'from bitkin._util.simd import tier_name; assert tier_name() == "neon"'
    test_and_exchange "${arm[@]}"
    ;;
windows)
    conda_python win-64 python=3.11
    foreign_packages --platform win_amd64
    CC=x86_64-w64-mingw32-gcc LDSHARED="x86_64-w64-mingw32-gcc -shared -L$work/python/libs" \
        CFLAGS="-fwrapv -DNDEBUG -I$work/python/include" compile
    find "$work/lib" -name '*.abi3.so' -exec sh -c 'cp "$0" "${0%.abi3.so}.pyd"' {} \;
    # Wine's own C library lacks functions that NumPy needs, so conda's copy of Microsoft's is used.
    export WINEPREFIX=$work/wine WINEDLLOVERRIDES=ucrtbase=n WINEDEBUG=-all WINEPATH=$work/python/Library/bin
    WINEDLLOVERRIDES= wineboot --init
    windows_python -m bitkin demo
    test_and_exchange windows_python
    ;;
oldest)
    python -m venv "$work/python"
    requirements | sed 's/>=/==/' > "$work/oldest.txt"
    export PYTEST_ADDOPTS="-W ignore:Passing\ a\ non-Collection"  # as scikit-learn 1.6's checks do
    test_in_own_python polars --requirement "$work/oldest.txt"
    ;;
newest)
    conda_python linux-64 python python-gil pip
    test_in_own_python polars
    ;;
free-threaded)
    conda_python linux-64 python-freethreading pip
    # polars has no wheel for it, and these tests import polars.
    ARGS="$(printf -- '--ignore tests/averaging/test_%s.py ' encoder estimator table) ${ARGS:-}" test_in_own_python
    "$work/python/bin/python" -c 'import sys, bitkin.vectors, bitkin.search; assert not sys._is_gil_enabled()'
    ;;
esac
