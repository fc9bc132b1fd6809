"""A worker on this machine: in a process of its own or, for debugging, in this one."""

import os
import sys
from dataclasses import replace
from functools import partial
from typing import Any

from loky.backend import get_context

from vtbench.plugins.options import Spec
from vtbench.running.child import Child, InProcess
from vtbench.running.dispatch import Remote
from vtbench.running.faults import Died, Fault
from vtbench.running.plan import Job, Messages, Setup, Variant, restricted, variants_of
from vtbench.running.serving import SAFE_PATH, is_wrong_call
from vtbench.running.worker import Worker
from vtbench.support.machine import cores


def start_process(served: type, setup: Setup, threads: int | None = None) -> Child | InProcess:
    """A new Python that, unlike those of `multiprocessing`, does not run the caller's script again."""
    if setup.debug:
        return InProcess(partial(served, setup))
    environment = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), SAFE_PATH: "1"}
    if threads:
        environment["OMP_NUM_THREADS"] = str(threads)
    return Child(partial(served, setup), get_context("loky"), env=environment)


class Process(Remote):
    def __init__(self, setup: Setup, siblings: int = 1) -> None:
        """`siblings` is the number of processes that share the machine's cores."""
        self._setup = setup
        self._threads = max(cores() // siblings, 1) if siblings > 1 else None
        self._child: Child | InProcess | None = None
        self._loaded: set[str] = set()
        self._unloadable: dict[str, Fault] = {}

    def start(self) -> Child | InProcess:
        """Returns at once, so that the process starts up while the caller goes on."""
        self._child = self._child or start_process(Worker, self._setup, self._threads)
        return self._child

    def _call(self, method: str, *arguments: Any) -> Any:
        """Raises a `Fault`, or an `InputError` for a wrong call."""
        try:
            return self.start().call(method, *arguments)
        except Exception as error:
            if is_wrong_call(error):
                raise
            if isinstance(error, Died):
                self.close()
            raise Fault.of(error) from None

    def describe(self, spec: Spec, shared: dict[str, Any]) -> list[Variant]:
        return self._call("describe", spec, shared)

    def _load(self, variants: list[Variant]) -> None:
        """Plain trackers come first, while the worker can still be forked. If it dies, all are loaded again."""
        while missing := [v for v in variants if v.label not in self._loaded and v.label not in self._unloadable]:
            variant = next((variant for variant in missing if variant.plain), missing[0])
            try:
                self._call("load", variant)
            except Fault as fault:
                self._unloadable[variant.label] = replace(fault, killed=False)
            else:
                self._loaded.add(variant.label)

    def run(self, jobs: list[Job]) -> Messages:
        self._load(variants_of(jobs))
        for job in restricted(jobs, set(self._unloadable)):
            yield from (job.outcome(variant.label, self._unloadable[variant.label]) for variant in job.variants)
        if runnable := restricted(jobs, self._loaded):
            try:
                yield from self.start().stream("run", runnable)
            except Died:
                self.close()
                raise

    def close(self) -> None:
        child, self._child, self._loaded = self._child, None, set()
        if child:
            child.close()
