"""Where jobs run: in a process for each device, or on a cluster."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from vtbench.plugins.cuda import cuda_devices
from vtbench.plugins.options import Spec
from vtbench.plugins.runtime import Runtime
from vtbench.running.dispatch import Remote, dispatch
from vtbench.running.loop import Batching
from vtbench.running.plan import Job, Outcomes, Progress, Setup, Variant, restricted, variants_of
from vtbench.running.processes import Process
from vtbench.running.worker import MAX_HOSTS
from vtbench.support.errors import InputError

if TYPE_CHECKING:
    from vtbench.running.cluster import Cluster

_BATCHES_AHEAD = 16
"""A sole worker is given this many batches of sequences at once, so that it can refill a batch as sequences end."""


class Placement:
    def __init__(self, setup: Setup, cluster: "Cluster | None" = None) -> None:
        """The setup's `device` is one, several with commas between them, or `all` GPUs. The first worker starts now."""
        self._cluster = cluster
        if cluster:
            self._setup, self._devices = replace(setup, precision=cluster.precision(setup.precision)), ["cpu"]
        else:
            self._setup, self._devices = setup, devices_of(setup)
        self._first = self._process(self._devices[0])
        self._first.start()

    def _process(self, device: str) -> Process:
        return Process(replace(self._setup, device=device), siblings=len(self._devices))

    def describe(self, spec: Spec, shared: dict[str, Any]) -> list[Variant]:
        """Asks the first worker, so that no tracker's code runs in this process."""
        return self._first.describe(spec, shared)

    def run(self, jobs: list[Job], progress: Progress) -> Outcomes:
        for labels in self._turns(variants_of(jobs)):
            own = restricted(jobs, labels)
            if self._cluster or self._setup.isolated:  # An isolated tracker's memory must be all its own.
                self._first.close()
            remotes: list[Remote]
            if self._cluster:
                remotes = self._cluster.remotes(self._setup, len(own))
            else:
                remotes = [self._first, *map(self._process, self._devices[1:])]
            yield from dispatch(remotes, own, self._jobs_at_once(own, len(remotes)), progress)

    def _turns(self, variants: list[Variant]) -> list[set[str]]:
        """The trackers that run together."""
        if self._setup.isolated:
            return [{variant.label} for variant in variants]
        staged = {variant.label for variant in variants if not variant.plain}
        plain = [variant.label for variant in variants if variant.plain]
        later = [set(plain[first : first + MAX_HOSTS]) for first in range(MAX_HOSTS, len(plain), MAX_HOSTS)]
        return [staged | set(plain[:MAX_HOSTS]), *later]

    def _jobs_at_once(self, jobs: list[Job], workers: int) -> int:
        on_gpu = self._cluster.device == "cuda" if self._cluster else any(v.on_gpu for v in variants_of(jobs))
        sequences = Batching.chosen(self._setup.batch_size, on_gpu=on_gpu).sequences
        if self._setup.isolated or sequences == 1:
            return 1
        return sequences * _BATCHES_AHEAD if workers == 1 and not self._cluster else sequences

    def close(self) -> None:
        self._first.close()


def devices_of(setup: Setup) -> list[str]:
    if setup.device == "all":
        if not (devices := cuda_devices()):
            raise InputError("--device all means every GPU, but there is none that this torch can use")
    else:
        devices = [name.strip() for name in setup.device.lower().split(",")]
    runtimes = [Runtime(device, setup.precision) for device in devices]
    if len(runtimes) > 1 and len({runtime.precision for runtime in runtimes}) > 1:
        raise InputError(f"the devices {setup.device} have different default precisions; give --precision")
    return devices
