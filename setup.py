"""Builds the Cython kernels. The rest of the metadata is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("src/bitkin/_kernels")

# Without -fno-trapping-math, GCC will not vectorise a loop that compares floats. It changes no
# result. Unfused multiply-adds give the same sums on every CPU.
FLAGS = ["-O3", "-g0", "-fno-trapping-math", "-ffp-contract=off"]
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
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=FLAGS,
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
        },
    ),
    options={
        "bdist_wheel": {"py_limited_api": "cp311"},
        "build_ext": {"parallel": min(8, os.cpu_count() or 1)},
    },
)
