"""The examples, and the Python in the README and the docs, run as written."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)
    assert blocks
    exec(compile("\n".join(blocks), page, "exec"), {})


def test_pytorch_learns_good_codes_from_the_bound(capsys):
    pytest.importorskip("torch")
    runpy.run_path(str(ROOT / "examples/torch_bound.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > 0.9
