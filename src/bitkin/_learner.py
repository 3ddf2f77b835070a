"""The base of the learners: scikit-learn estimators whose state is declared."""

import inspect
from typing import Annotated, Any

import numpy as np
from sklearn.base import BaseEstimator

from .io.format import Dense, Field, Saved, Size, State, name_of


class Learner(Saved, BaseEstimator):
    """Its state is its parameters, and what `fit` set. A pickle keeps any other attribute too."""

    _parameters: Annotated[dict[str, Any], Field("params", dict)]  # each is an attribute
    _sklearn_output_config: Annotated[Any, Field("sklearn_output_config", dict, optional=True)]
    _others: Annotated[State, Field("others", dict, optional=True)]  # only in pickles

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Given `locals()`, set an attribute for each: all that scikit-learn lets `__init__` do."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _contents(self) -> State:
        parameters, fitted, _ = self._sorted_out(self.__dict__)
        return {"_parameters": parameters, **fitted}

    def _adopt(self, contents: State) -> None:
        parameters, defaults = contents.pop("_parameters"), _defaults(type(self))
        if name_of(self) and (unknown := parameters.keys() - defaults.keys()):
            raise ValueError(f"a {type(self).__name__} has no parameter {unknown.pop()!r}")
        others = contents.pop("_others", {})
        # A parameter that is newer than the file gets its default.
        self.__dict__.update(defaults | parameters | contents | others)

    def _is_whole(self, contents: State) -> bool:
        """One that is not fitted has only parameters, and a user's subclass may fit in any way."""
        fitted = any(name.endswith("_") for name in contents.keys() & self._fields)
        return fitted and name_of(self) is not None

    def _sorted_out(self, attributes: State) -> tuple[State, State, State]:
        """The parameters, the fitted attributes, and the others."""
        rest, fields = dict(attributes), self._fields
        parameters = {name: rest.pop(name) for name in _defaults(type(self)) if name in rest}
        fitted = {n: rest.pop(n) for n in list(rest) if n.endswith("_") or n in fields}
        return parameters, fitted, rest

    def __getstate__(self) -> State:
        return super().__getstate__() | {"others": self._sorted_out(self.__dict__)[2]}


class FeatureLearner(Learner):
    """A learner of rows of features, with what scikit-learn notes of them."""

    n_features_in_: Annotated[int, Field("n_features_in", Size("features"))]
    feature_names_in_: Annotated[
        Any, Field("feature_names_in", Dense(np.generic, "features"), optional=True)
    ]


def _defaults(cls: Any) -> dict[str, Any]:
    parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
    return {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }
