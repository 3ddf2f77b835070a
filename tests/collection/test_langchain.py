from datetime import date

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from bitkin.integrations.langchain import BitkinVectorStore


class Compass(Embeddings):
    POINTS = {"north": [0, 1], "nearly north": [0.28, 0.96], "west": [-0.8, 0.6], "south": [0, -1]}

    def embed_query(self, text):
        return self.POINTS.get(text, [-0.1, 0.995])

    def embed_documents(self, texts):
        return [*map(self.embed_query, texts)]


@pytest.fixture(params=["cosine", "inner_product", "euclidean"])
def store(request, folder):
    metadatas, options = [{"n": n} for n in range(4)], {"path": folder, "metric": request.param}
    yield (
        store := BitkinVectorStore.from_texts([*Compass.POINTS], Compass(), metadatas, **options)
    )
    store.close()


def texts(documents):
    return [document.page_content for document in documents]


def test_filters_scores_and_diversity(store):
    retriever = store.as_retriever(search_kwargs={"k": 2, "filter": {"n": {"$gte": 2}}})
    assert texts(retriever.invoke("north")) == ["west", "south"]
    scores = [score for _, score in store.similarity_search_with_relevance_scores("north")]
    assert scores == pytest.approx([1, 0.96, 0.6, 0], abs=1e-5)
    assert texts(store.max_marginal_relevance_search("up", 2, fetch_k=3)) == ["north", "west"]
    store.delete(filter={"n": 0})
    assert texts(store.similarity_search("north", 1)) == ["nearly north"]


def test_any_metadata_comes_back_after_reopening(store, folder):
    metadata = {"box": {"x": [1, 2]}, "none": None, "page_content": 1, "day": date(2024, 1, 1)}
    store.add_documents([document := Document("west", id="odd", metadata=metadata)])
    again = BitkinVectorStore(folder, Compass())
    assert again.get_by_ids(["odd", "unknown"]) == [document]
    again.close()
