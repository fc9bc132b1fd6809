"""Check agreement and speed on a GPU, with seeded weights and generated frames. Exits 1 if vtbench fails a trial."""

import argparse
import platform
import signal
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path

import psutil

from benchmarks.gpu import attention, speed, testing
from benchmarks.gpu.rows import Rows
from benchmarks.gpu.speed import Workload
from benchmarks.gpu.supervising import Stage, Supervisor, Trial
from vtbench.plugins.runtime import Runtime
from vtbench.support.errors import InputError
from vtbench.support.machine import cores

MINUTES = 9
_SPARE_SECONDS = 10
"""For ending what still runs, and removing the clips."""


def stages(workload: Workload) -> list[Stage]:
    """The most important first. The last has whatever time the others leave."""

    def tests(name: str, selection: str, *, essential: bool = True) -> Trial:
        return Trial(name, partial(testing.run_tests, selection, workload.device), essential)

    def timing(name: str, *, essential: bool = False) -> Trial:
        return Trial(name, partial(speed.time_contender, speed.CONTENDERS[name], workload), essential)

    agreement = [tests(name, selection) for name, selection in testing.selections().items()]
    eager = [timing("vtbench", essential=True), timing("stock"), timing("vtbench --batch-size 1")]
    ways = [Trial("memory attention", partial(attention.time_ways, workload))]
    compiled = [timing(name) for name, contender in speed.CONTENDERS.items() if contender.compiled]
    compiled.append(tests("--compile's masks", testing.COMPILED, essential=False))
    return [
        Stage("agreement", agreement, seconds=180, trial_seconds=130, at_once=max(cores() // 2, 1)),
        Stage("eager", eager, seconds=160, trial_seconds=90),
        Stage("attention", ways, seconds=35, trial_seconds=35),
        Stage("compiled", compiled, seconds=inf, trial_seconds=inf, at_once=max(cores() // 4, 1)),
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", default="cuda", help="cuda or cuda:N; cpu rehearses the check on small inputs")
    parser.add_argument("--out", type=Path, default=Path("results/gpu-check"), help="for rows.csv and the logs")
    parser.add_argument("--checkpoint", type=Path, help="weights of SAM 2.1 tiny to time, instead of seeded ones")
    parser.add_argument("--minutes", type=float, default=MINUTES, help="for all; the stages' limits scale with it")
    names = [stage.name for stage in stages(Workload("cpu", Path()))]
    parser.add_argument("--stage", action="append", choices=names, help="run only this one; may be repeated")
    return parser.parse_args()


def main() -> int:
    import torch

    arguments = parse_arguments()
    runtime = Runtime(arguments.device)
    try:
        hardware = runtime.hardware()
    except InputError as error:
        print(f"{error}. To rehearse the check on the CPU: make gpu-check ARGS='--device cpu'", file=sys.stderr)
        return 2
    print(f"{hardware}; {runtime.precision}; Python {platform.python_version()}, torch {torch.__version__}")
    elapsed = time.time() - psutil.Process().create_time()
    deadline = time.monotonic() - elapsed + 60 * arguments.minutes - _SPARE_SECONDS
    rows = Rows.start(arguments.out.absolute() / "rows.csv")
    with tempfile.TemporaryDirectory() as scratch:
        workload = Workload(runtime.device, Path(scratch), arguments.checkpoint and arguments.checkpoint.absolute())
        if not runtime.on_gpu:
            workload = replace(workload, image_size=128, frames=4)
            print("This is a rehearsal. It shows that the check runs, and nothing about a GPU.")
        supervisor = Supervisor(rows, Path(scratch), deadline, time_scale=arguments.minutes / MINUTES)
        for stage in stages(workload):
            if stage.name in (arguments.stage or [stage.name]):
                supervisor.run(stage)
    failures = supervisor.failures()
    print(f"\n{'FAILED: ' + ', '.join(failures) if failures else 'Passed'}. The rows are in {rows.file}")
    return int(bool(failures))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that no trial is left running, or paused.
    sys.exit(main())
