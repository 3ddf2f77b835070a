"""`TextTagger` on two library catalogues beside omikuji and napkinXC, and on a million labels."""

import json
import subprocess
import sys
from pathlib import Path

import pytest


def figures(*arguments):
    command = [sys.executable, Path(__file__).with_name("catalogues.py"), *map(str, arguments)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


@pytest.mark.parametrize("system", ["names", "no names", "update", "Omikuji", "NapkinXC"])
@pytest.mark.parametrize("name", ["tib_sid", "finna_en"])
def test_catalogue(report, real_data, name, system):
    report(name, {"system": system} | figures(name, system))


def test_embeddings(report, real_data):
    pytest.importorskip("sentence_transformers")
    report("tib_sid", {"system": "embed"} | figures("tib_sid", "embed"))


@pytest.mark.parametrize(
    ("n_rows", "n_labels"), [(200_000, 10**5), (200_000, 10**6), (2_000_000, 10**6)]
)
def test_scale(report, n_rows, n_labels):
    report("Generated rows", {"rows": n_rows, "labels": n_labels} | figures(n_rows, n_labels))
