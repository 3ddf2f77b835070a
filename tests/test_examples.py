"""The examples, and the Python in the README and the docs, run as written."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import bitkin

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]


def blocks_of(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_the_python_on_a_page_runs(page, tmp_path):
    (tmp_path / "page.py").write_text(blocks_of(page, "python"))
    subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "page.py"], cwd=tmp_path, check=True
    )


@pytest.mark.slow
def test_the_commands_on_their_page_run(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 8))
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "queries.npy", X[:2])
    posts = '{"text": "cod", "labels": ["fish"]}\n{"text": "tart", "labels": ["sweet"]}\n' * 5
    for name, text in {
        "labels.txt": "a\nb\n" * 30,
        "posts.jsonl": posts,
        "held-out.jsonl": posts,
        "new.csv": "text\ncod\n",
        "ratings.csv": "shop,rating\na,1\na,2\nb,4\n",
    }.items():
        (tmp_path / name).write_text(text)
    script = f'bitkin() {{ "{sys.executable}" -m bitkin "$@"; }}\n'
    script += blocks_of(ROOT / "docs/command-line.md", "sh")
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    assert len((tmp_path / "neighbours.csv").read_text().splitlines()) == 21
    assert (tmp_path / "shops.png").exists()


def test_every_public_name_is_on_the_api_page():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text()))
    for package in bitkin, *(getattr(bitkin, name) for name in bitkin._SUBPACKAGES):
        assert set(package.__all__) <= listed


def test_pytorch_learns_good_codes_from_the_bound(capsys):
    pytest.importorskip("torch")
    runpy.run_path(str(ROOT / "examples/torch_bound.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > 0.9


def printed_by(example):
    command = [sys.executable, ROOT / "examples" / example]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("example", "ending"),
    [
        ("near_duplicates.py", "china-small is a copy of china\nflower-dark is a copy of flower"),
        ("match_features.py", "turned by 25 degrees"),
        ("similar_molecules.py", " methyl salicylate\n0.45 aspirin"),
    ],
)
def test_the_examples_of_hashes(capsys, monkeypatch, example, ending):
    monkeypatch.setattr(sys, "argv", [example])
    runpy.run_path(str(ROOT / "examples" / example))
    assert capsys.readouterr().out.strip().endswith(ending)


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
