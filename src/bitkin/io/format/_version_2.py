"""Format version 2.

A model of version 1 that was saved again in version 2 kept its old fields, so a state here may be
of either kind.
"""

from collections.abc import Callable
from typing import Annotated, Any, cast

import numpy as np

from ..._kernels.arrays import Array
from ._fields import Field
from ._state import Saved, State, blank, restore, state_of

# The private modules that its pickles name, with what they name in each.
PICKLED = {
    "_util.config": "show_config",
    "averaging._encoder": "MTATargetEncoder",
    "averaging._estimator": "MultiTaskAveraging",
    "averaging._moments": "Moments",
    "averaging._shrinkage": "multi_task_average two_task_similarity",
    "averaging._similarity": "neighbor_similarity parent_similarity",
    "averaging._table": "average",
    "distributed._fit": "fit",
    "distributed._index": "ShardedIndex",
    "distributed._spread": "DataLostError",
    "distributed._vector_index": "ShardedVectorIndex",
    "hashing._baselines": "ITQHasher LSHHasher",
    "hashing._classifier": "HammingNeighborsClassifier",
    "hashing._hdml": "HDMLHasher",
    "hashing._inference": "loss_augmented_inference",
    "hashing._maps": "Map",
    "hashing._reduction": "Reduction",
    "io.datasets._multilabel": "Layout MultilabelData read_multilabel",
    "io.format._objects": "load save",
    "io.tables._vectors": "read_vectors",
    "metrics._ranking": """_Scorer coverage_at_k label_propensities ndcg_at_k precision_at_k
        psprecision_at_k recall_at_k topk_scorer""",
    "metrics._retrieval": "mean_average_precision neighbor_precision neighbor_recall",
    "multilabel.core._landmarks": "Landmarks",
    "multilabel.core._ridge_model": "Ridge",
    "multilabel.core._rows": "Rows",
    "multilabel.core._weighting": "Weighting",
    "multilabel.linear._divide": "DivideAndConquerREML",
    "multilabel.linear._lsdr": "CPLSTClassifier LEMLClassifier PLSTClassifier",
    "multilabel.linear._reml": "REMLClassifier",
    "multilabel.released._associations": "Associations",
    "multilabel.released._evidence": "Sources",
    "multilabel.released._neighbors": "Projection Space",
    "multilabel.sleec._sleec": "Cluster SLEECClassifier",
    "multilabel.tagger._explanation": "Explanation",
    "multilabel.tagger._learning": "Sample",
    "multilabel.tagger._margins": "Margins",
    "multilabel.tagger._model": "Meanings Model",
    "multilabel.tagger._names": "Names Stems",
    "multilabel.tagger._nearest": "Nearest",
    "multilabel.tagger._regression": "Regression",
    "multilabel.tagger._reranker": "Reranker",
    "multilabel.tagger._sources": "Associations Centroids Voters",
    "multilabel.tagger._tagger": "Tagger",
    "multilabel.text._pipeline": "TagPipeline",
    "multilabel.text._text_tagger": "TextTagger",
    "multilabel.text._vocabulary": "Vocabulary",
    "search._flat": "FlatIndex",
    "search._multi": "MultiIndex",
    "search._rescore": "rescore",
    "search._tanimoto": "TanimotoIndex",
    "search.codes._distances": "hamming_distances",
    "search.codes._hashes": "from_hex from_ints to_hex",
    "search.codes._packing": "pack_bits unpack_bits",
    "search.storage._filter": "Filter",
    "vectors._calibration": "Efforts",
    "vectors._centres": "Centres",
    "vectors._code_map": "CodeMap Layer",
    "vectors._encoder": "Encoder",
    "vectors._form": "Form",
    "vectors._index": "VectorIndex",
    "vectors._lists": "Lists Run",
    "vectors._plan": "Plan",
    "vectors._transformer": "NeighborsTransformer",
}

# Those of them whose names in files are not the names that the classes had.
SAVED_NAMES = {
    ("metrics._ranking", "_Scorer"): "TopKScorer",
    ("multilabel.tagger._model", "Model"): "TaggerModel",
    ("multilabel.tagger._sources", "Associations"): "FeatureLabels",
    ("vectors._form", "Form"): "VectorForm",
    ("vectors._plan", "Plan"): "VectorPlan",
}


def migrate(name: str, state: State) -> State:
    return _MIGRATIONS.get(name, dict)(state)


def _part(name: str, state: State) -> Saved:
    """A new part, from its fields in version 3."""
    return restore(blank(name), state, 3)


class _Retired(Saved):
    """A part of a `VectorIndex` that no longer exists. It only carries its fields to that."""

    fields: Annotated[dict, Field("fields")]  # type: ignore[type-arg]


_RETIRED = "Centres", "Efforts", "Encoder", "Lists", "Run", "VectorPlan"
for _name in _RETIRED:
    type(_name, (_Retired,), {}, name=_name)


def _vector_index(state: State) -> State:
    """Its rows stay as they are. Its lists keep their rows, but are coded and calibrated again."""
    plan = state.pop("plan").fields
    encoder, rows = plan["encoder"].fields, state["codes"]
    codec = encoder["forms"][-1]
    if len(encoder["forms"]) > 1:  # a hasher's code came before each vector, and served the lists
        state["codes"] = rows[:, -codec.n_words :]
    elif plan["lists"]:
        state["assignments"] = _assignments(
            [run.fields for run in plan["lists"].fields["runs"]], len(rows)
        )
    n_anchors = len(codec.anchors)
    reaches, n_users = np.zeros(n_anchors, np.float32), np.zeros(n_anchors, np.int64)
    if codec.is_rotated:
        headers = codec.headers(state["codes"])
        anchors = np.minimum(headers["anchor"], n_anchors - 1)
        n_users = np.bincount(anchors, minlength=n_anchors)
        np.maximum.at(reaches, anchors, 2 * headers["half_square"])
    reaches[0], hasher = np.inf, encoder["hasher"] if codec.kind == "code" else None
    parts = {"codec": codec, "hasher": hasher, "reaches": reaches, "n_users": n_users}
    # Its losses to quantisation were measured at other k.
    lost = plan["efforts"].fields["lost"] if plan["efforts"] else np.zeros(5)
    losses = np.interp(np.log([1, 4, 10, 100]), np.log([1, 3, 10, 30, 100]), lost)
    precision = {"tight": np.zeros((2, 8)), "losses": losses, "n_queries": 256.0, "credit": 0.0}
    return state | {
        "metric": encoder["metric"],
        "encoder": _part("RowEncoder", parts),
        "precision": _part("Precision", precision),
        "examples": plan["examples"],
        "fine": np.empty((0, codec.fine.n_words), np.uint64),
        "has_fine": np.empty(0, np.uint64),
    }


def _assignments(runs: list[State], n_rows: int) -> Array:
    """Each row's lists. The nearest, where its posting has the smallest scale, comes first."""
    lists = np.concatenate(
        [np.arange(len(r["starts"]) - 1).repeat(np.diff(r["starts"])) for r in runs]
    )
    scales = [r["blocks"][:, -64:].view(np.float32).ravel()[: len(r["rows"])] for r in runs]
    rows = np.concatenate([run["rows"] for run in runs])
    order = np.lexsort([np.concatenate(scales), rows])
    n_listed = sum(run["n_rows"] for run in runs)
    assignments = np.full((n_rows, len(rows) // n_listed), 2**16 - 1, np.uint16)
    assignments[:n_listed] = np.minimum(lists[order], 2**16 - 1).reshape(n_listed, -1)
    return assignments


def _averaging(state: State) -> State:
    """Version 1's intervals were symmetric and unbounded, as today's are for a variance that does
    not depend on the mean, and values of unknown range."""
    if "moments" in state and "extremes" not in state:
        n_columns = state_of(state["moments"])["origin"].shape[1]
        state["extremes"] = np.repeat([[-np.inf], [np.inf]], n_columns, axis=1)
        if "means" in state:
            state["forms"] = np.zeros((n_columns, 2))
    return state


def _text_tagger(state: State) -> State:
    if "vocabulary" in state:
        state.setdefault("names", np.empty(0, object))
        if "ngrams" not in (vocabulary := state_of(state["vocabulary"]))["options"]:
            state["vocabulary"] = _part("CountVocabulary", vocabulary)
    return state


def _reranker(state: State) -> State:
    """It knew its features only by their places. Its Tagger names them, below."""
    return state | {"features": [str(place) for place in range(len(state["mean"]))]}


def _sample(state: State) -> State:
    """It held the texts themselves."""
    texts, bags = state.pop("texts"), cast(Any, blank("WordBags"))
    return state | {"bags": None if texts is None else bags.of(texts.tolist(), state["n_taught"])}


def _tagger(state: State) -> State:
    if "sources" in state:
        old = {"sources": state.pop("sources"), "missed": state.get("missed", 0.0)}
        return state | {"model": _part("TaggerModel1", old), "missed": 0.0}
    if state.get("reranker"):
        features = _feature_names(state_of(state["model"]))
        state["reranker"] = _part("Reranker", state_of(state["reranker"]) | {"features": features})
    return state


_FEATURES = {
    "blend": "score lead log_fused_rank log_count is_unseen",
    "vote": """score narrow log_broad log_narrow log_total nearest nearest_lead log_broad_lead
        first_similarity tenth_similarity""",
    "svm": "score margin log_margin lead third_margin",
    "regression": "score ridge kernel log_ridge log_kernel lead log_total",
    "centroid": "score lead root",
    "name_vector": "score lead",
    "association": "score log_sum log_max log_weighted_sum log_weighted_max lead log_length",
    "name": """score share head_share early_share log_count root_prior rarity log_length is_split
        head_score log_precision log_head_precision log_matches log_hits score_by_precision
        floor""",
}


def _feature_names(model: State) -> list[str]:
    """In the order in which a model with these parts gave them to its reranker."""
    sources = ["blend", "vote", "svm"]
    if regression := model["regression"]:
        sources += ["regression"] + ["regression.vote"] * bool(state_of(regression)["voters"])
    if meanings := model["meanings"]:
        sources += ["encoder.vote", "encoder.centroid"]
        sources += ["encoder.name_vector"] * bool(state_of(meanings)["names"])
    sources += ["centroid"] + ["association"] * bool(model["associations"])
    sources += ["name"] * bool(model["names"])
    return [
        f"{source}.{feature}"
        for source in sources
        for feature in _FEATURES[source.rpartition(".")[2]].split()
    ]


_MIGRATIONS: dict[str, Callable[[State], State]] = {
    "MultiTaskAveraging": _averaging,
    "Reranker": _reranker,
    "Sample": _sample,
    "Tagger": _tagger,
    # The command line knew only this order, and must not ask for it.
    "TanimotoIndex": lambda state: state | {"note": {"bitorder": "big"}},
    "TextTagger": _text_tagger,
    "VectorIndex": _vector_index,
    **dict.fromkeys(_RETIRED, lambda state: {"fields": state}),
}
