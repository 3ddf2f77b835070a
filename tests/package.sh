#!/usr/bin/env bash
# Installs bitkin as its users do, outside the checkout. `make test-package` runs it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'wait; rm -rf "$work"' EXIT
unset PYTHONPATH
cd "$work"

from_git() {
    python -m venv git
    BITKIN_CFLAGS=-O0 git/bin/pip install --quiet --no-compile "git+file://$root"  # quick to compile
    git/bin/bitkin demo
}
from_git > git.log 2>&1 &
installing=$!

# This makes the sdist, and then the wheel from the sdist alone.
python -m build --outdir dist "$root" > build.log 2>&1 || { cat build.log; exit 1; }
auditwheel repair --only-plat --plat "manylinux_2_28_$(uname -m)" --wheel-dir audited dist/*-cp311-abi3-*.whl
abi3audit --strict audited/*.whl
cibuildwheel --platform linux --print-build-identifiers "$root" | grep cp311-manylinux

python -m venv wheel
wheel/bin/pip install --quiet --no-compile audited/*.whl
wheel/bin/bitkin demo
test -f wheel/lib/*/site-packages/bitkin/py.typed

cp -r "$root/examples/downstream" .
wheel/bin/pip install --quiet --no-compile "setuptools>=77" "Cython>=3.1"
wheel/bin/pip install --quiet --no-build-isolation ./downstream
wheel/bin/python downstream/check.py
BITKIN_SIMD=portable wheel/bin/python downstream/check.py

wait $installing || { cat git.log; exit 1; }
echo "Installed from git:"
cat git.log
