"""The C headers alone, so that tiers this CPU lacks can run under emulation."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from bitkin._util.simd import TIERS

SOURCE = Path(__file__).with_name("check_tier.c")
HEADERS = Path(__file__).parents[2] / "src/bitkin/_kernels/simd"

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 compiler")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def build(folder, compiler, *flags):
    need(compiler)
    program = folder / "check_tier"
    command = [compiler, "-O3", "-ffp-contract=off", "-I", HEADERS, *flags, SOURCE, "-o", program]
    subprocess.run(command, check=True)
    return program


def checked_tier(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    return build(tmp_path_factory.mktemp("native"), "cc")


def test_the_best_tier_of_this_cpu(native):
    assert checked_tier(native) == list(TIERS)[-1]


@on_x86
@pytest.mark.parametrize(
    ("cpu", "tier"), [("core2duo", "portable"), ("SandyBridge", "popcnt"), ("Haswell", "avx2")]
)
def test_an_older_cpu_gets_a_tier_that_it_can_run(native, cpu, tier):
    need("qemu-x86_64")
    assert checked_tier("qemu-x86_64", "-cpu", cpu, native) == tier


@on_x86
@pytest.mark.slow
def test_avx512_on_emulated_intrinsics(tmp_path):
    if not Path("/usr/include/simde").exists():
        pytest.skip("needs SIMDe")
    program = build(tmp_path, "cc", "-O1", "-DEMULATE_AVX512", "-Wno-psabi")
    assert checked_tier(program) == "avx512"


def test_neon_on_an_emulated_cpu(tmp_path):
    need("qemu-aarch64")
    assert (
        checked_tier("qemu-aarch64", build(tmp_path, "aarch64-linux-gnu-gcc", "-static")) == "neon"
    )


def test_only_one_header_depends_on_the_compiler():
    sources = [p for suffix in ("h", "pyx", "pxd") for p in HEADERS.parents[1].rglob(f"*.{suffix}")]
    special = re.compile("__builtin|__attribute__|__asm__|#pragma (?!once)|__x86_64__|__aarch64__")
    assert [path.name for path in sources if special.search(path.read_text())] == ["compiler.h"]
