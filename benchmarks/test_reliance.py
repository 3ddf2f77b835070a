"""What a catalogue relies on: the precision that it asks for, and quick corrections."""

import time
from functools import cache

import numpy as np
import pytest
from catalogues import names_of, new_model, read

from bitkin.metrics import ndcg_at_k

pytestmark = pytest.mark.usefixtures("real_data")


@cache
def shuffled(name, split):
    texts, tags = read(name, split)
    order = np.random.default_rng(0).permutation(len(texts))
    return [texts[row] for row in order], [tags[row] for row in order]


def first(n_rows, name, split="train"):
    return [each[:n_rows] for each in shuffled(name, split)]


@pytest.mark.parametrize("flaw", ["none", "repeats", "used names", "all names, repeats, updated"])
@pytest.mark.parametrize("n_rows", [5000, None], ids=["small", "full"])
@pytest.mark.parametrize("name", ["tib_sid", "finna_en"])
def test_the_precision_that_is_asked_for(report, name, n_rows, flaw):
    (texts, tags), (new, true) = first(n_rows, name), first(8000, name, "test")
    names, used, n = names_of(name), set().union(*tags), len(texts) // 20
    names = names if "all" in flaw else {k: names[k] for k in used} if "names" in flaw else None
    if "repeats" in flaw:  # half of them as another edition
        texts = [text + " 2nd ed." * (row % 2) for row, text in enumerate(texts[:n])] + texts
        tags = tags[:n] + tags
    stop = len(texts) - 2 * n * ("updated" in flaw)
    model = new_model(None).fit(texts[:stop], tags[:stop], names)
    if stop < len(texts):
        model.partial_fit(texts[stop:], tags[stop:])
    scores, found = model.predict_topk(new, 10)
    right = np.array([np.isin(row, labels) for row, labels in zip(found, true, strict=True)])
    row, gaps = {"set": name, "rows": n_rows or "all", "flaw": flaw}, [0]
    for asked in 0.5, 0.6, 0.8, 0.9:
        try:
            chosen = right[scores > model.threshold_for(asked)]
        except ValueError:
            row[asked] = "refused"
        else:
            row[asked] = f"{chosen.mean():.3f} of {len(chosen):,}"
            gaps.append(chosen.mean() - asked)
    row |= {"P@1": f"{100 * right[:, 0].mean():.1f}"}
    report("The precision on new records", row)
    assert min(gaps) >= -0.03


@pytest.mark.parametrize("name", ["tib_sid", "finna_en"])
def test_rows_that_come_one_at_a_time(report, name):
    def timed(call, *arguments):
        start = time.perf_counter()
        call(*arguments)
        return time.perf_counter() - start

    def ndcg(model):
        return 100 * ndcg_at_k(true, model.predict_topk(new, 5)[1], 5)

    (texts, tags), (new, true) = first(30_000, name), first(5000, name, "test")
    whole, model = (
        new_model(None),
        new_model(None).fit(texts[:27_000], tags[:27_000], names_of(name)),
    )
    fit = timed(whole.fit, texts, tags, names_of(name))
    rows = zip(texts[27_000:], tags[27_000:], strict=True)
    adding = [timed(model.partial_fit, [text], [labels]) for text, labels in rows]
    figures = ndcg(model), ndcg(whole)
    pairs = [(timed(model.forget, [n]), timed(model.suggest, new[n])) for n in range(30)]
    seconds = np.median(adding), np.mean(adding), *np.median(pairs, axis=0)
    titles = "a row, median", "mean", "forgetting", "the next suggestion"
    row = {
        title: f"{1e3 * s:.0f} ms, {100 * s / fit:.2f}%"
        for title, s in zip(titles, seconds, strict=True)
    }
    row |= {"nDCG@5, and a new fit's": "{:.1f}, {:.1f}".format(*figures)}
    report("Corrections, at 30,000 rows", {"set": name, "fit, s": f"{fit:.0f}", **row})
    assert figures[0] >= figures[1] - 1
    assert seconds[0] <= 0.002 * fit
