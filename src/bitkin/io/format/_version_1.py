"""Format version 1, which named a learner's fields after its attributes, underscores and all.

Its Tagger and its tokeniser need SciPy, so they are in `multilabel/_version_1.py`.
"""

from typing import Any

from ._state import State, blank, restore

# The modules that its pickles name and version 2's do not, with what they name in each.
PICKLED = {
    "io._multilabel": "Layout MultilabelData read_multilabel",
    "io._objects": "load save",
    "io._vectors": "read_vectors",
    "multilabel._associations": "Associations",
    "multilabel._divide": "DivideAndConquerREML",
    "multilabel._evidence": "Sources",
    "multilabel._explanation": "Explanation",
    "multilabel._landmarks": "Landmarks",
    "multilabel._lsdr": "CPLSTClassifier LEMLClassifier PLSTClassifier",
    "multilabel._neighbors": "Projection Rows Space",
    "multilabel._pipeline": "TagPipeline",
    "multilabel._reml": "REMLClassifier",
    "multilabel._reranker": "Reranker",
    "multilabel._ridge": "Ridge",
    "multilabel._sleec": "Cluster SLEECClassifier",
    "multilabel._tagger": "Tagger",
    "multilabel._text": "TextTagger Vocabulary",
    "multilabel._weighting": "Weighting",
    "search._codes": "pack_bits unpack_bits",
    "search._distances": "hamming_distances",
}

_LEARNER = "_sklearn_output_config n_features_in_ feature_names_in_"
_HASHER = f"{_LEARNER} n_bits_ _reduction_ _training_reduction_ _columns_"
_TAGGER = f"{_LEARNER} classes_ threshold_ _form_"
_HOLDER = "tagger_ idf_ _label_counts_ _n_rows_"
_LINEAR = f"""{_TAGGER} rank_ encoder_ decoder_ tail_weights_ encoder_intercept_ tail_intercept_
    intercept_ intercept_scale_ alpha_ beta_ gamma_ objective_history_ n_iter_"""

# The attributes that each class saved. Any other that ends in "_" is a user's own, and stays.
_ATTRIBUTES = {
    "LSHHasher": _HASHER,
    "ITQHasher": _HASHER,
    "HDMLHasher": f"{_HASHER} _weights_ _head_ _softness_ n_steps_ history_ validation_scores_",
    "HammingNeighborsClassifier": f"{_LEARNER} hasher_ index_ classes_ _row_classes_",
    "REMLClassifier": _LINEAR,
    "DivideAndConquerREML": _LINEAR,
    "LEMLClassifier": _LINEAR,
    "PLSTClassifier": _LINEAR,
    "CPLSTClassifier": _LINEAR,
    "SLEECClassifier": f"{_TAGGER} _weighting_ alpha_ _labels_ _centres_ _clusters_ n_neighbors_",
    "Tagger": f"{_TAGGER} _weighting_ alpha_ _sources_ _reranker_ _missed_ _prior_ _rarity_",
    "TextTagger": f"_sklearn_output_config {_HOLDER} _vocabulary_ _reading_",
    "TagPipeline": f"{_LEARNER} {_HOLDER} _layout_",
    "MultilabelData": "_layout",
    "MultiTaskAveraging": """_sklearn_output_config groups_ counts_ _moments_ _shape_ _weighted_
        _freedom_ sample_means_ variances_ means_ std_errors_ overall_mean_ gamma_ similarity_""",
    "MTATargetEncoder": f"{_LEARNER} categories_ encodings_ target_type_ classes_ target_mean_",
}

# The fields that were dictionaries, with the class that each is now.
_PARTS = {
    "_reduction_": "Reduction",
    "_training_reduction_": "Reduction",
    "_moments_": "Moments",
    "_layout_": "Layout",
}

_CACHES = {"_parts", "_matrix", "counts", "counter"}


def migrate(name: str, state: State) -> State:
    attributes = _ATTRIBUTES.get(name, "").split()
    if "_weighting_" in attributes:
        state.pop("weighting_", None)  # the weighting's name was saved a second time
    for field in state.keys() & _PARTS.keys() & set(attributes):
        fields = {key: _as_list(value) for key, value in state[field].items()}
        state[field] = restore(blank(_PARTS[field]), fields, 1)
    return {(key.strip("_") if key in attributes else key): value for key, value in state.items()}


def _as_list(value: Any) -> Any:
    """A part's lists of names were arrays."""
    return value.tolist() if getattr(value, "dtype", None) == "O" else value


def from_attributes(obj: Any, attributes: State) -> State:
    """The state in a pickle that names no version, and holds an object's attributes as they were.

    Version 2 still pickled results such as an `Explanation` in that way.
    """
    if hasattr(obj, "get_params"):
        parameters, fitted, others = obj._sorted_out(attributes)
        return {"params": parameters, **fitted, "others": others}
    return {key: value for key, value in attributes.items() if key not in _CACHES}
