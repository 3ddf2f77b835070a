import numpy as np
import pytest

from bitkin import Collection

collect_ignore = ["langchain_suite.py"]  # unless it is named


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "notes"


@pytest.fixture
def notes(folder):
    """Sixty rows of four dimensions. Every third lacks a year."""
    with Collection(folder, 4) as collection:
        fields = [
            {"year": 2000 + n if n % 3 else None, "lang": "en" if n % 2 else "fi", "tags": ["a"]}
            for n in range(60)
        ]
        vectors = np.random.default_rng(0).normal(size=(60, 4))
        collection.upsert(vectors, [f"n{n}" for n in range(60)], fields)
        yield collection
