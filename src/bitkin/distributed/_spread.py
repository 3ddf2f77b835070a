"""Computing on chunks of rows that stay on the workers."""

import operator
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any

from distributed import Client, Future, KilledWorker

from .._util.threads import checkpoint, chunks

_FAN_IN = 8  # partial results that one task adds up


class DataLostError(RuntimeError):
    """A worker has gone with data that the cluster cannot work out again."""


@contextmanager
def naming_losses(what: str, cure: str) -> Iterator[None]:
    try:
        yield
    except (CancelledError, KilledWorker) as error:
        raise DataLostError(f"{what} is lost, so there is no answer. {cure}") from error


def check_client(client: Any) -> None:
    if not isinstance(client, Client):
        raise TypeError(f"client must be a dask.distributed.Client, not a {type(client).__name__}.")


@dataclass(frozen=True)
class _Input:
    number: int


@dataclass(frozen=True)
class _Call:
    """A formula. Dask does not look inside it, so its arrays are sent as they are."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


def _evaluate(node: Any, *inputs: Any) -> Any:
    if isinstance(node, _Call):
        return node.function(*(_evaluate(argument, *inputs) for argument in node.arguments))
    return inputs[node.number] if isinstance(node, _Input) else node


def _same(value: Any) -> Any:
    return value


def _combined(combine: Callable[[Any, Any], Any], *values: Any) -> Any:
    return reduce(combine, values)


class Spread:
    """A value for each chunk: futures, or a formula of other spreads that is not yet computed.

    However long a formula is, it takes one task a chunk.
    """

    def __init__(self, client: Client, source: "list[Future] | _Call") -> None:
        self.client, self._source = client, source

    def then(self, function: Callable[..., Any], *others: Any) -> "Spread":
        """function(this, *others), in each chunk. The others are spreads or plain values."""
        return Spread(self.client, _Call(function, (self, *others)))

    def __sub__(self, other: "Spread") -> "Spread":
        return self.then(operator.sub, other)

    def futures(self) -> list[Future]:
        if isinstance(self._source, list):
            return self._source
        inputs: list[list[Future]] = []
        formula = self.formula_over(inputs)
        if len(inputs[0]) > _FAN_IN:  # one task holds it, so that its arrays go to each worker once
            formula = self.client.submit(_same, formula, pure=False)
        return self.client.map(_evaluate, [formula] * len(inputs[0]), *inputs, pure=False)

    def formula_over(self, inputs: list[list[Future]]) -> Any:
        """This as a `_Call`. The futures that it needs are added to `inputs`."""
        if isinstance(self._source, list):
            inputs.append(self._source)
            return _Input(len(inputs) - 1)
        arguments = (
            each.formula_over(inputs) if isinstance(each, Spread) else each
            for each in self._source.arguments
        )
        return _Call(self._source.function, tuple(arguments))

    def kept(self) -> "Spread":
        return Spread(self.client, self.futures())

    def gathered(self) -> list[Any]:
        return self.client.gather(self.futures())

    def combined(self, combine: Callable[[Any, Any], Any] = operator.add) -> Any:
        """All the chunks' values as one, always in the same order. All but the last few meet on
        the workers."""
        checkpoint()
        futures = self.futures()
        while len(futures) > _FAN_IN:
            futures = [
                self.client.submit(_combined, combine, *futures[part], pure=False)
                for part in chunks(len(futures), _FAN_IN)
            ]
        return reduce(combine, (future.result() for future in futures))

    def summed(self, function: Callable[..., Any], *others: Any) -> Any:
        return self.then(function, *others).combined()

    def mapped(self, function: Callable[..., Any], n_results: int, *others: Any) -> "list[Spread]":
        results = self.then(function, *others).kept()
        return [results.then(operator.getitem, place) for place in range(n_results)]

    def beside(self, values: list[Any]) -> "Spread":
        """A spread of these values of the client's, one for each chunk."""
        calls = [_Call(_same, (value,)) for value in values]
        return Spread(self.client, self.client.map(_evaluate, calls, pure=False))
