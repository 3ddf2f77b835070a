"""The client's list of shards, and calls on all of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from distributed import Client, Future

from ..storage import AnyIds
from ._shard import Facts, SourceChanged, call
from ._spread import DataLostError, naming_losses

_CURE = "Load the index from its folder, or build it again."


@dataclass(frozen=True)
class Held:
    """A shard on a worker."""

    future: Future
    facts: Facts

    def covers(self, ids: AnyIds) -> Any:
        """Which of these it may have."""
        if self.facts.text:
            return np.ones(len(ids), bool)
        return (ids >= self.facts.low) & (ids <= self.facts.high)

    def overlaps(self, other: "Held") -> bool:
        if self.facts.text:
            return True
        return self.facts.low <= other.facts.high and other.facts.low <= self.facts.high


def hold(client: Client, futures: list[Future]) -> list[Held]:
    """Wait for new shards."""
    with naming_losses("A new shard", "The index is as it was. Check the workers' memory."):
        facts = client.gather(client.map(attrgetter("facts"), futures, pure=False))
    # Once a cluster has had no worker, Dask runs a task only on one that it was first meant for.
    client.sync(client.scheduler.set_restrictions, worker={each.key: () for each in futures})
    return list(map(Held, futures, facts))


class Calls:
    """Tasks on the shards of one state of an index, each sent to where its shard is."""

    def __init__(self, client: Client, shards: Sequence[Held]) -> None:
        self._client, self._shards = client, shards
        alive = [shard.future for shard in shards if not shard.future.cancelled()]
        with naming_losses("A shard", _CURE):
            self._homes = client.who_has(alive) if alive else {}
        self._started: list[tuple[int, Future]] = []

    def submit(self, number: int, method: str, *arguments: Any) -> Future:
        shard = self._shards[number]
        home = list(self._homes.get(shard.future.key, ()))
        # A strict restriction would wait for ever for a worker that has died.
        place = {"workers": home, "allow_other_workers": True} if home else {}
        with self._naming(number):
            future = self._client.submit(
                call, shard.future, shard.facts, method, *arguments, pure=False, **place
            )
        self._started.append((number, future))
        return future

    def results(self) -> Iterator[Any]:
        """Those of the tasks submitted so far, in order."""
        while self._started:
            number, future = self._started.pop(0)
            with self._naming(number):
                result = future.result()
            yield result

    def loads(self) -> dict[str, float]:
        """For each worker, the rows that it holds for each of its threads."""
        # A worker that has paused for want of memory would never take the rows.
        threads = self._client.run_on_scheduler(_running)
        loads = dict.fromkeys(threads, 0.0)
        for shard in self._shards:
            for worker in loads.keys() & set(self._homes.get(shard.future.key, ())):
                loads[worker] += shard.facts.size / threads[worker]
        return loads

    @contextmanager
    def _naming(self, number: int) -> Iterator[None]:
        facts = self._shards[number].facts
        ids = "text ids" if facts.text else f"ids from {facts.low} to {facts.high}"
        name = f"Shard {number} ({facts.size:,} rows, with {ids})"
        try:
            with naming_losses(name, _CURE):
                yield
        except SourceChanged:
            raise DataLostError(f"{name} is lost, and its source has changed. {_CURE}") from None
        except FileNotFoundError as error:
            raise DataLostError(
                f"{name} needs a file that its worker cannot find: {error}"
            ) from error


def _running(dask_scheduler: Any) -> dict[str, int]:
    return {worker.address: worker.nthreads for worker in dask_scheduler.running}


def least_loaded(loads: dict[str, float], size: int) -> dict[str, Any]:
    """The options that place a new shard, which is counted into the loads."""
    if not loads:
        return {}
    worker = min(loads, key=loads.__getitem__)
    loads[worker] += size
    return {"workers": [worker]}
