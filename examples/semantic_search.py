"""Semantic search over Python's own docstrings.

    pip install sentence-transformers
    python examples/semantic_search.py "delete a folder and all that is in it"

The first run downloads the embedding model, of about 90 MB.
"""

import importlib
import inspect
import sys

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
    texts = documents()
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    index = bitkin.VectorIndex(384)
    index.add(model.encode(list(texts.values())), ids=list(texts))

    for question in questions:
        print(question)
        for distance, name in zip(*index.search(model.encode(question), k=3), strict=True):
            print(f"  {1 - distance:.2f} {name}: {texts[name][:70]}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["delete a folder and all that is in it", "middle value of some numbers"])
