"""Holds every public function, class and method to numpydoc's checks. `make lint` runs it."""

import inspect
import sys

from numpydoc.validate import validate

import bitkin

# A summary, known sections in order, each parameter in order and with its type, and the result.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR03", "PR04", "PR10", "RT01", "YD01"}
NEVER_CALLED = {"bitkin.hashing.Map", "bitkin.io.MultilabelData"}  # a protocol, and a result


def is_ours(member):
    return inspect.isroutine(member) and str(getattr(member, "__module__", "")).startswith("bitkin")


def public_names():
    for package in bitkin, *(getattr(bitkin, name) for name in bitkin._SUBPACKAGES):
        for name in package.__all__:
            yield (path := f"{package.__name__}.{name}")
            methods = inspect.getmembers(getattr(package, name), is_ours)
            yield from (f"{path}.{method}" for method, _ in methods if method[0] != "_")


if __name__ == "__main__":
    faults = [
        f"{name}: {message}"
        for name in sorted(set(public_names()) - NEVER_CALLED)
        for code, message in validate(name)["errors"]
        if code in CHECKS
    ]
    sys.exit("\n".join(faults) or None)
