"""Builds the Cython kernels. The rest of the metadata is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("src/bitkin/_kernels")

extensions = [
    Extension(
        f"bitkin._kernels.{source.stem}",
        [source.as_posix()],
        include_dirs=[KERNELS.as_posix()],
        depends=sorted(header.as_posix() for header in KERNELS.glob("simd/*.h")),
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        # Without -fno-trapping-math, GCC will not vectorise a loop that compares floats.
        # It changes no result. Unfused multiply-adds give the same sums on every CPU.
        extra_compile_args=["-O3", "-g0", "-fno-trapping-math", "-ffp-contract=off"],
    )
    for source in sorted(KERNELS.glob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "initializedcheck": False,
            "auto_pickle": False,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
