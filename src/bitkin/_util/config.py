"""A description of the installation."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from .. import __version__
from .simd import TIERS, tier_name
from .threads import resolve_threads


def cpu_name() -> str:
    """The CPU's model where the system tells it, or else its architecture."""
    info = Path("/proc/cpuinfo")
    found = re.search(r"^model name\s*: (.+)", info.read_text(), re.M) if info.exists() else None
    return found[1] if found else platform.machine()


def show_config() -> None:
    """Print the versions, the CPU, the SIMD tier in use and the default number of threads."""
    facts = {
        "bitkin": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
        "cpu": cpu_name(),
        "simd tier": tier_name(),
        "available tiers": ", ".join(TIERS),
        "threads": resolve_threads(None),
    }
    for name, value in facts.items():
        print(f"{name}: {value}")
