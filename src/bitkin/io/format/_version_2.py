"""Format version 2.

A model of version 1 that was saved again in version 2 kept its old fields, so a state here may be
of either kind.
"""

from collections.abc import Callable

import numpy as np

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
    "Tagger": _tagger,
    "TextTagger": _text_tagger,
}
