"""Semantic search over Python's own docstrings: embed, encode, search, rescore.

    pip install sentence-transformers
    python examples/semantic_search.py "delete a folder and all that is in it"

The first run downloads the embedding model, of about 90 MB.
"""

import importlib
import inspect
import sys
import tempfile
from pathlib import Path

import numpy as np
from sentence_transformers import SentenceTransformer

import bitkin

MODULES = "os os.path shutil math random statistics itertools json textwrap heapq time zlib"


def documents() -> dict[str, str]:
    """The first paragraph of each public function's docstring."""
    return {
        f"{module}.{name}": " ".join(function.__doc__.split("\n\n")[0].split())
        for module in MODULES.split()
        for name, function in inspect.getmembers(importlib.import_module(module), callable)
        if function.__doc__ and not name.startswith("_")
    }


def main(questions: list[str]) -> None:
    names, texts = zip(*documents().items(), strict=True)
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    vectors, asked = model.encode(list(texts)), model.encode(questions)

    # 16 bytes a document stay in memory, in place of 1,536.
    hasher = bitkin.HDMLHasher(128, metric="cosine", random_state=0).fit(vectors)
    index = bitkin.FlatIndex(128)
    index.add(hasher.encode(vectors))
    candidates = index.search_asymmetric(hasher.query_weights(asked), k=30)[1]

    # The vectors stay on disk, and only the candidates' are read.
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "vectors.npy"), vectors.astype(np.float16))
        on_disk = np.load(Path(folder, "vectors.npy"), mmap_mode="r")
        distances, ids = bitkin.rescore(asked, on_disk, candidates, k=3)

    for question, nearest, found in zip(questions, distances, ids, strict=True):
        print(question)
        for distance, row in zip(nearest, found, strict=True):
            print(f"  {1 - distance:.2f} {names[row]}: {texts[row][:70]}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["delete a folder and all that is in it", "middle value of some numbers"])
