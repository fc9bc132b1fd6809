"""Computes equal work on a frame once, whether it comes from pathways, from variants of a sweep or from trackers."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from vtbench.plugins.runtime import Runtime, Share, Stopwatch
from vtbench_adapters.sam2_family.network import Features

Task = TypeVar("Task", bound=Hashable)
Result = TypeVar("Result")


class Request(NamedTuple):
    track: object
    """Who asks."""
    features: Features
    task: Any


@dataclass
class _Done:
    result: Any
    time: Share
    paid_by: set[int] = field(default_factory=set)


class Once(Generic[Task, Result]):
    """Remembers the results of one kind of task for as long as the frame's features exist.

    A track that gets another's result is charged the time that it took, so that no tracker seems faster for sharing.
    """

    def __init__(self, runtime: Runtime, compute: Callable[[list[tuple[Features, Task]]], list[Result]]) -> None:
        self._runtime, self._compute = runtime, compute
        self._done: WeakKeyDictionary[Features, dict[Task, _Done]] = WeakKeyDictionary()

    def results(self, requests: list[Request], batch_size: int) -> list[Result]:
        wanted = dict.fromkeys((request.features, request.task) for request in requests)
        new = [(features, task) for features, task in wanted if task not in self._done.setdefault(features, {})]
        for first in range(0, len(new), batch_size):
            batch = new[first : first + batch_size]
            with Stopwatch(on_gpu=self._runtime.on_gpu) as watch:
                results = self._compute(batch)
            for (features, task), result in zip(batch, results, strict=True):
                self._done[features][task] = _Done(result, Share(watch, len(batch)))
        found = [self._done[request.features][request.task] for request in requests]
        for request, done in zip(requests, found, strict=True):
            if done.paid_by and id(request.track) not in done.paid_by:
                self._runtime.charge(done.time)
            done.paid_by.add(id(request.track))
        return [done.result for done in found]
