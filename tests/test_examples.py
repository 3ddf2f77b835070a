"""The examples, and the Python in the README and the docs, run as written."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import bitkin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks_of(page, language):
    text = page.read_text(encoding="utf-8")
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S))


def pages_with(language):
    pages = [page for page in PAGES if blocks_of(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "docs/samples.py"), run_name="__main__")


@pages_with("python")
@pytest.mark.slow
def test_the_python_on_a_page_runs(page, samples):
    Path("page.py").write_text(blocks_of(page, "python"), encoding="utf-8")
    subprocess.run([sys.executable, "-W", "error::UserWarning", "page.py"], check=True)


@pages_with("sh")
@pytest.mark.slow
def test_the_commands_on_a_page_run(page, samples):
    script = f'bitkin() {{ "{sys.executable}" -m bitkin "$@"; }}\n' + blocks_of(page, "sh")
    subprocess.run(["sh", "-ec", script], check=True)
    for table in re.findall(r"> (\S+)", script):
        assert len(Path(table).read_text().splitlines()) > 40


def test_every_public_name_is_on_the_api_page():
    listed = re.findall(r"^   (?:\w+\.)?(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    for package in bitkin, *(getattr(bitkin, name) for name in bitkin._SUBPACKAGES):
        assert set(package.__all__) <= set(listed)


@pytest.mark.slow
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


@pytest.mark.slow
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
