"""Workers in processes of their own on this machine: one for each device, and for an isolated tracker."""

import os
import signal
import sys
import threading

import psutil
from loky import BrokenProcessPool, ProcessPoolExecutor

from vtbench.running.dispatch import Remote, WorkerDied
from vtbench.running.plan import Job, Outcome, Plan
from vtbench.running.worker import Worker
from vtbench.runtime import cores

_worker: Worker


def _start(plan: Plan, device: str, parent: int) -> None:
    global _worker
    _worker = Worker(plan, device)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears of it too, and ends this process.

    def follow_parent() -> None:
        psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _run(jobs: list[Job]) -> list[Outcome]:
    return list(_worker.run(jobs))


class Process(Remote):
    def __init__(self, plan: Plan, device: str, siblings: int) -> None:
        """`siblings` is the number of processes that share the machine's cores."""
        self._arguments = plan, device, os.getpid()
        self._environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
        if siblings > 1:
            self._environment["OMP_NUM_THREADS"] = str(max(cores() // siblings, 1))
        self._pool: ProcessPoolExecutor | None = None
        self.jobs_at_once = plan.jobs_at_once(device)

    def run(self, jobs: list[Job]) -> list[Outcome]:
        self._pool = self._pool or ProcessPoolExecutor(
            1, initializer=_start, initargs=self._arguments, env=self._environment
        )
        try:
            return self._pool.submit(_run, jobs).result()
        except BrokenProcessPool as error:
            self.close()
            raise WorkerDied("the process crashed or was killed, perhaps for want of memory") from error

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown(kill_workers=True)
