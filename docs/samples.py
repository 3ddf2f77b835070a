"""Writes the small files that the guides read, into the current folder.

But for scikit-learn's digits and the molecules, what they hold is made up.
"""

import csv
import json
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

MOLECULES = """\
CC(=O)Oc1ccccc1C(=O)O aspirin
Cn1cnc2c1c(=O)n(C)c(=O)n2C caffeine
CC(C)Cc1ccc(cc1)C(C)C(=O)O ibuprofen
COC(=O)c1ccccc1O methyl-salicylate
CC(=O)Nc1ccc(O)cc1 paracetamol
Cn1cnc2c1c(=O)[nH]c(=O)n2C theobromine
"""
TOPICS = {
    "Birds": ["owls", "gulls", "seabirds"],
    "Railways": ["trams", "locomotives", "railway bridges"],
    "Cookery": ["soups", "pastry", "cookery books"],
    "Ships": ["ferries", "shipyards", "lighthouses"],
}

rng = np.random.default_rng(0)


def write(name: str, header: str, rows: Iterable[Iterable[object]]) -> None:
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *rows])


def embeddings() -> None:
    vectors = rng.normal(size=(50, 64))[rng.integers(50, size=5020)] + rng.normal(size=(5020, 64))
    np.save("embeddings.npy", vectors[:5000].astype(np.float32))
    np.save("queries.npy", vectors[5000:].astype(np.float32))
    Path("ids.txt").write_text("".join(f"doc-{row}\n" for row in range(5000)))


def digits() -> None:
    X, y = load_digits(return_X_y=True)
    write(
        "digits.csv", "label " + " ".join(f"pixel{n}" for n in range(64)), np.c_[y, X].astype(int)
    )


def clicks() -> None:
    """The encoder puts most of what a search shares with its product in other dimensions."""
    products, clicked = rng.normal(size=(3000, 96)), rng.integers(3000, size=4000)
    searches = rng.normal(size=(4000, 96))
    searches[:, :48] += products[clicked, :48] / 3 + products[clicked, 48:]
    np.save("products.npy", products.astype(np.float32))
    np.save("searches.npy", searches.astype(np.float32))
    write("clicks.csv", "product", clicked[:, None])


def pictures() -> None:
    """Every tenth has a smaller copy, whose hash differs in two bits."""
    hashes = rng.integers(2**64, size=40, dtype=np.uint64).tolist()
    rows = [(f"{n}.jpg", f"{value:016x}", 4000) for n, value in enumerate(hashes)]
    rows += [(f"{n}-small.jpg", f"{hashes[n] ^ 0b1001:016x}", 640) for n in range(0, 40, 10)]
    write("pictures.csv", "file phash width", rows)


def catalogue() -> None:
    records = [
        (f"{rng.choice(TOPICS[a])} and {rng.choice(TOPICS[b])}".capitalize(), f"{a[:3]};{b[:3]}")
        for a, b in [*permutations(TOPICS, 2)] * 20
    ]
    write("catalogue.csv", "id text labels", [(f"book-{n}", *row) for n, row in enumerate(records)])
    write("subjects.csv", "id name", [(name[:3], name) for name in [*TOPICS, "Volcanoes"]])


def documents() -> None:
    Path("documents").mkdir(exist_ok=True)
    for topic, things in TOPICS.items():
        text = "\n\n".join(f"This part is about {thing}." for thing in things)
        Path("documents", f"{topic}.txt").write_text(text)


def visits() -> None:
    shops = np.repeat(np.arange(60), rng.lognormal(3.5, 1.5, 60).astype(int) + 1)
    rates = 0.05 + 0.02 * (np.arange(60) // 10) + rng.uniform(0, 0.1, 60)
    rows = [(f"city-{s // 10}", f"shop-{s}", int(rng.random() < rates[s])) for s in shops]
    options = range(18, 80), ["phone", "desk"], range(25), ["old", "new"]
    others = zip(*(rng.choice(each, len(rows)) for each in options), strict=True)
    write("visits.csv", "city shop bought age device clerk page", map(tuple.__add__, rows, others))


def articles() -> None:
    """Every tenth has a later revision, whose embedding is a little different."""
    vectors = rng.normal(size=(50, 64))
    rows = [(f"article-{n}", 2020, vector) for n, vector in enumerate(vectors)]
    rows += [(f"article-{n}-v2", 2024, rng.normal(vectors[n], 0.1)) for n in range(0, 50, 10)]
    records = (
        {"name": name, "year": year, "embedding": vector.round(4).tolist()}
        for name, year, vector in rows
    )
    Path("articles.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


if __name__ == "__main__":
    Path("library.smi").write_text(MOLECULES)
    for make in embeddings, digits, pictures, catalogue, visits, articles, clicks, documents:
        make()
