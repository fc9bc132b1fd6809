"""Deals jobs out to workers, longest first, and finds out whose fault it is when one dies."""

import queue
import threading
from abc import ABC, abstractmethod
from collections import Counter, deque
from contextlib import closing
from dataclasses import replace

from vtbench.running import watchdog
from vtbench.running.faults import Died, Fault
from vtbench.running.plan import Job, Key, Messages, Outcome, Outcomes, Progress, restricted, variants_of
from vtbench.support.console import say

ATTEMPTS = 3
"""For work whose process is killed from outside."""


class Remote(ABC):
    """A worker elsewhere. `run` raises `Died` if it dies, and the next call starts a new one."""

    @abstractmethod
    def run(self, jobs: list[Job]) -> Messages: ...

    @abstractmethod
    def close(self) -> None: ...


def dispatch(remotes: list[Remote], jobs: list[Job], jobs_at_once: int, progress: Progress) -> Outcomes:
    backlog = _Backlog(jobs, jobs_at_once, len(remotes))
    try:
        with closing(backlog.serve(remotes[0]) if len(remotes) == 1 else _in_threads(backlog, remotes)) as messages:
            for message in messages:
                if isinstance(message, Outcome):
                    yield message
                else:
                    progress(message)
    finally:
        backlog.closed = True
        for remote in remotes:
            remote.close()


def _in_threads(backlog: "_Backlog", remotes: list[Remote]) -> Messages:
    arrived: queue.SimpleQueue[Outcome | float | Exception | None] = queue.SimpleQueue()

    def serve(remote: Remote) -> None:
        try:
            for message in backlog.serve(remote):
                arrived.put(message)
        except Exception as error:
            arrived.put(error)
        arrived.put(None)

    for remote in remotes:
        threading.Thread(target=serve, args=(remote,), daemon=True).start()
    for _ in remotes:
        while (item := arrived.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item


class _Backlog:
    """The work that is left. What may have killed a worker is done last, one tracker and sequence at a time."""

    def __init__(self, jobs: list[Job], jobs_at_once: int, workers: int) -> None:
        self.closed = False
        self._usual, self._suspect = deque(jobs), deque[Job]()
        self._jobs_at_once, self._workers = jobs_at_once, workers
        self._kills: Counter[Key] = Counter()
        self._lock = threading.Lock()

    def serve(self, remote: Remote) -> Messages:
        while not self.closed and (batch := self._take()):
            yield from self._attempt(remote, batch)

    def _take(self) -> list[Job]:
        with self._lock:
            if not self._usual:
                return [self._suspect.popleft()] if self._suspect else []
            fair_share = -(-len(self._usual) // self._workers)
            return [self._usual.popleft() for _ in range(min(self._jobs_at_once, fair_share))]

    def _attempt(self, remote: Remote, batch: list[Job]) -> Messages:
        left = {job.key(v.label): job.only({v.label}) for job in batch for v in job.variants}
        counted, finished = 0.0, 0

        def settle(outcome: Outcome) -> Outcomes:
            nonlocal finished
            job = left.pop(outcome.key)
            if final := self._final(outcome, job):
                finished += job.frames
                yield final

        try:
            for message in remote.run(batch):
                if isinstance(message, Outcome):
                    yield from settle(message)
                else:
                    counted += message
                    yield message
        except Died as death:
            suspects = [job for key, job in left.items() if watchdog.mark(key.tracker) == death.caller] or [
                *left.values()
            ]
            was_alone = len(batch) == len(batch[0].variants) == 1
            if suspects and (was_alone or (death.overdue and death.caller and len(suspects) == 1)):
                yield from settle(suspects[0].outcome(suspects[0].variants[0].label, death))
                suspects = []
            elif not self.closed:
                say(f"A worker died on {', '.join(job.sequence.name for job in batch)}; trying again.")
            self._put_back(batch, set(left), suspects, death)
        yield finished - counted  # A worker's own count is rough.

    def _final(self, outcome: Outcome, job: Job) -> Outcome | None:
        """The outcome, or None if its job gets another try."""
        fault = outcome.result
        if not isinstance(fault, Fault) or not fault.killed:
            return outcome
        with self._lock:
            self._kills[outcome.key] += 1
            if self._kills[outcome.key] == ATTEMPTS:
                return replace(outcome, result=replace(fault, cause=f"its worker died {ATTEMPTS} times: {fault}"))
            self._suspect.append(job)
        if not self.closed:
            say(f"A worker died on {job.sequence.name}; trying again.")
        return None

    def _put_back(self, batch: list[Job], left: set[Key], suspects: list[Job], death: Died) -> None:
        """A tracker that has taken a worker with it gets no further chance to do that to others."""
        innocent = left - {job.key(job.variants[0].label) for job in suspects}
        with self._lock:
            for job in reversed(batch):
                labels = {variant.label for variant in job.variants if job.key(variant.label) in innocent}
                self._usual.extendleft(restricted([job], labels))
            self._suspect += suspects
            waiting = list(self._usual)
            labels = {variant.label for variant in variants_of(waiting)}
            culprits = {label for label in labels if watchdog.mark(label) == death.caller and not death.killed}
            self._suspect += restricted(waiting, culprits)
            self._usual = deque(restricted(waiting, labels - culprits))
