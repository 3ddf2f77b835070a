"""Builds the Cython kernels. The rest of the metadata is in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("src/bitkin/_kernels")

# Without -fno-trapping-math, GCC will not vectorise a loop that compares floats. It changes no
# result. Unfused multiply-adds give the same sums on every CPU.
FLAGS = ["-O3", "-g0", "-fno-trapping-math", "-ffp-contract=off"]

# Free-threaded Python has no stable ABI, so there the build is for that one version.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
MACROS = [("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else []

# Windows needs MinGW's GCC, as MSVC cannot give each function its own instruction set.
WINDOWS = sys.platform == "win32" or "mingw" in os.environ.get("CC", "")
if WINDOWS:
    MACROS += [("MS_WIN64", None)]
    # There GCC keeps vectors on a stack that it has not aligned for them (its bug 54412).
    FLAGS += ["-Wa,-muse-unaligned-vector-move"]
FLAGS += os.environ.get("BITKIN_CFLAGS", "").split()  # unlike CFLAGS, these come last

# Cython's code for typed memoryviews is most of any kernel's. Sharing it halves the build's time.
SHARED = KERNELS / "memoryviews.c"


def name_of(source: Path) -> str:
    return ".".join(source.with_suffix("").parts[1:])


extensions = [
    Extension(
        name_of(source),
        [source.as_posix()],
        include_dirs=[KERNELS.as_posix()],
        depends=sorted(header.as_posix() for header in KERNELS.glob("simd/*.h")),
        define_macros=MACROS,
        py_limited_api=STABLE_ABI,
        extra_compile_args=FLAGS,
        libraries=["python3"] if WINDOWS and STABLE_ABI else [],
        extra_link_args=["-static"] if WINDOWS else [],  # so that no DLL of MinGW's is needed
    )
    for source in [SHARED, *sorted(Path("src").rglob("*.pyx"))]
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        shared_utility_qualified_name=name_of(SHARED),
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ),
    options={
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
        "build": {"compiler": "mingw32"} if sys.platform == "win32" else {},
        "build_ext": {"parallel": min(8, os.cpu_count() or 1)},
    },
)
