"""Workers on a Ray cluster. They need vtbench and the frames at the same paths; only the driver writes results."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from vtbench.plugins.runtime import Runtime
from vtbench.running.dispatch import Remote
from vtbench.running.faults import Died, Fault
from vtbench.running.plan import Job, Messages, Outcome, Setup
from vtbench.running.processes import Process
from vtbench.support.errors import InputError

CORES_A_WORKER = 8


class _Served:
    """The actor. It starts the same worker process that a local run has."""

    def __init__(self, setup: Setup, folder: Path) -> None:
        if folder.is_dir():  # So that relative paths mean what they mean to the driver.
            os.chdir(folder)
        self._process = Process(setup)

    def run(self, jobs: list[Job]) -> tuple[list[Outcome], Exception | None]:
        """The outcomes, and the error that has cut them short. Raised, it would come back wrapped in a traceback."""
        outcomes = []
        try:
            for message in self._process.run(jobs):
                if isinstance(message, Outcome):
                    outcomes.append(message)
        except (InputError, Fault) as error:
            return outcomes, error
        return outcomes, None


class Cluster:
    """One worker for each GPU. Without GPUs, two or more workers share each node's cores."""

    def __init__(self, ray: Any, device: str) -> None:
        self.ray = ray
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = sum(int(node.get("GPU", 0)) for node in nodes)
        if device not in ("auto", "cpu", "cuda") or (device == "cuda" and not gpus):
            raise InputError(f"with --ray, the device is auto, cpu or cuda, and the cluster has {gpus} GPUs")
        self.device = "cuda" if gpus and device != "cpu" else "cpu"
        cpus = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
        if self.device == "cuda":
            self.needs, self.count = {"num_gpus": 1, "num_cpus": 0}, gpus
        elif cpus:
            each = min(max(min(cpus) // 2, 1), CORES_A_WORKER)
            self.needs, self.count = {"num_cpus": each}, sum(count // each for count in cpus)
        else:
            raise InputError("the Ray cluster has no CPUs to work on")

    def precision(self, wanted: str) -> str:
        """As the workers' devices resolve it, which the driver's need not."""
        device = self.device
        if device == "cpu":
            return Runtime(device, wanted).precision
        return self.ray.get(self.ray.remote(lambda: Runtime(device, wanted).precision).options(**self.needs).remote())

    def remotes(self, setup: Setup, jobs: int) -> list[Remote]:
        return [_Actor(self, replace(setup, device=self.device)) for _ in range(min(self.count, jobs))]


class _Actor(Remote):
    def __init__(self, cluster: Cluster, setup: Setup) -> None:
        self._cluster, self._setup = cluster, setup
        self._handle: Any = None

    def run(self, jobs: list[Job]) -> Messages:
        cluster, ray = self._cluster, self._cluster.ray
        if self._handle is None:
            actor = ray.remote(_Served).options(**cluster.needs)
            self._handle = actor.remote(self._setup, Path.cwd())
        try:
            outcomes, fault = ray.get(self._handle.run.remote(jobs))
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, ray.exceptions.ObjectLostError) as error:
            self.close()
            raise Died(f"Ray reports {type(error).__name__}", killed=True) from error
        yield from outcomes
        if fault:
            raise fault

    def close(self) -> None:
        handle, self._handle = self._handle, None
        if handle is not None:
            self._cluster.ray.kill(handle)


@contextmanager
def connect(address: str, device: str) -> Iterator[Cluster]:
    """Join the cluster at `address`, unless this process has joined one already."""
    try:
        import ray
    except ImportError as error:
        raise InputError("--ray needs the extra: install vtbench with `pip install '.[ray]'` in its folder") from error
    joined = ray.is_initialized()
    if not joined:
        if address == "local":  # Ray would start a cluster, which probes cloud metadata services.
            raise InputError("--ray takes the address of a running cluster; for this machine's GPUs, use --device all")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
        except (ConnectionError, ValueError) as error:
            raise InputError(f"no Ray cluster answers at {address}: {error}") from error
    try:
        yield Cluster(ray, device)
    finally:
        if not joined:
            ray.shutdown()
