"""Where jobs run: in this process, in one for each device, or on a cluster."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from vtbench.errors import InputError
from vtbench.running.dispatch import Remote, dispatch
from vtbench.running.plan import Job, Outcomes, Plan, Progress
from vtbench.running.worker import Worker
from vtbench.runtime import Runtime, cuda_devices

if TYPE_CHECKING:
    from vtbench.running.cluster import Cluster


@dataclass
class Placement:
    device: str
    """One device, several with commas between them, or `all` GPUs."""
    cluster: "Cluster | None" = None

    @cached_property
    def devices(self) -> list[str]:
        if self.device != "all":
            return [name.strip() for name in self.device.lower().split(",")]
        if not (found := cuda_devices()):
            raise InputError("--device all means every GPU, but there is none")
        return found

    def runtime(self, precision: str) -> Runtime:
        """One that stands for all workers while the run is planned."""
        if self.cluster:
            return Runtime("cpu", self.cluster.precision(precision))
        runtimes = [Runtime(device, precision) for device in self.devices]
        if len(runtimes) > 1 and len({runtime.precision for runtime in runtimes}) > 1:
            raise InputError(f"the devices {self.device} have different default precisions; give --precision")
        return runtimes[0]

    def run(self, plan: Plan, jobs: list[Job], progress: Progress) -> Outcomes:
        if not plan.isolated:
            yield from self._run_together(plan, jobs, progress)
            return
        for label in dict.fromkeys(variant.label for job in jobs for variant in job.variants):
            own = [replace(job, variants=[v for v in job.variants if v.label == label]) for job in jobs]
            yield from self._run_together(plan, [job for job in own if job.variants], progress)

    def _run_together(self, plan: Plan, jobs: list[Job], progress: Progress) -> Outcomes:
        if self.cluster:
            return dispatch(self.cluster.remotes(plan, len(jobs)), jobs, progress)
        if len(self.devices) == 1 and not plan.isolated:
            return Worker(plan, self.devices[0]).run(jobs, progress)
        from vtbench.running.processes import Process

        remotes: list[Remote] = [Process(plan, device, len(self.devices)) for device in self.devices]
        return dispatch(remotes, jobs, progress)
