"""Deals jobs out to workers in other processes, longest first, and tries again when one dies."""

import queue
import threading
from abc import ABC, abstractmethod
from collections import deque

from vtbench.console import say
from vtbench.running.plan import Job, Outcome, Outcomes, Progress

ATTEMPTS = 3


class WorkerDied(Exception):
    pass


class Remote(ABC):
    """A worker elsewhere. After a death, the next call starts a new one."""

    jobs_at_once: int

    @abstractmethod
    def run(self, jobs: list[Job]) -> list[Outcome]: ...

    @abstractmethod
    def close(self) -> None: ...


def dispatch(remotes: list[Remote], jobs: list[Job], progress: Progress) -> Outcomes:
    waiting = deque(jobs)
    arrived: queue.SimpleQueue[tuple[Job, list[Outcome]] | Exception] = queue.SimpleQueue()
    taking, closed = threading.Lock(), threading.Event()

    def attempt(remote: Remote, batch: list[Job], tries: int) -> None:
        try:
            outcomes = remote.run(batch)
        except WorkerDied as error:
            if closed.is_set():
                return
            if tries < ATTEMPTS:
                say(f"A worker died on {', '.join(job.sequence.name for job in batch)}; trying again.")
                for job in batch:
                    attempt(remote, [job], tries + 1)
                return
            cause = f"its worker died {ATTEMPTS} times: {error}"
            outcomes = [Outcome(variant.label, job.sequence.key, cause) for job in batch for variant in job.variants]
        for job in batch:
            arrived.put((job, [outcome for outcome in outcomes if outcome.sequence == job.sequence.key]))

    def serve(remote: Remote) -> None:
        try:
            while not closed.is_set():
                with taking:
                    count = min(remote.jobs_at_once, -(-len(waiting) // len(remotes)))
                    batch = [waiting.popleft() for _ in range(count)]
                if not batch:
                    return
                attempt(remote, batch, 1)
        except Exception as error:
            arrived.put(error)

    for remote in remotes:
        threading.Thread(target=serve, args=(remote,), daemon=True).start()
    try:
        for _ in jobs:
            if isinstance(item := arrived.get(), Exception):
                raise item
            progress(item[0].frames)
            yield from item[1]
    finally:
        closed.set()
        for remote in remotes:
            remote.close()
