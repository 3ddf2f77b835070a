"""The examples, and the Python in the README and the docs, run as written."""

import re
import runpy
import subprocess
import sys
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


def printed_by(example):
    command = [sys.executable, ROOT / "examples" / example]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_near_duplicates_are_the_altered_copies_alone():
    pairs = [line.split()[:2] for line in printed_by("near_duplicates.py").splitlines()]
    assert len(pairs) == 4
    assert all(copy.startswith(original) for original, copy in pairs)


@pytest.mark.filterwarnings("ignore")
def test_semantic_search_finds_what_is_meant():
    package = pytest.importorskip("sentence_transformers")
    try:
        package.SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    except OSError:
        pytest.skip("the embedding model cannot be downloaded")
    answers = printed_by("semantic_search.py")
    assert "shutil.rmtree" in answers
    assert "statistics.median" in answers
