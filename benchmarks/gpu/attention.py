"""The trial that times each way to compute the memory attention: one layer's, on a full memory."""

import statistics
from collections.abc import Callable

from torch import Tensor

from benchmarks.gpu.attention_ways import ways
from benchmarks.gpu.rows import FAILED, OK, SKIPPED
from benchmarks.gpu.speed import Workload
from benchmarks.gpu.trial import Reporter
from vtbench.plugins.runtime import Runtime, Stopwatch
from vtbench.running.loop import Batching
from vtbench_adapters.sam2_family.averaging import chosen_way

_CALLS = 9
_LEAST_AGREEMENT = 0.98
"""One less the relative error. Rounding to bfloat16 alone gives an error of about 0.003."""


def time_ways(workload: Workload, reporter: Reporter) -> None:
    runtime = Runtime(workload.device)
    own = chosen_way(runtime)
    with runtime.inference():
        for tracks in (1, Batching.GPU_SIZE):
            calls = ways(runtime, tracks, workload.image_size)
            expected, own_seconds = calls["stock"]().float(), _seconds(calls[own], runtime)
            for name, call in calls.items():
                case = f"{name}; batch of {tracks}"
                try:
                    agreement = 1 - float((call() - expected).norm() / expected.norm())
                except RuntimeError as error:  # Not every card has every kernel.
                    reporter.add(case, SKIPPED, note=str(error).partition(".")[0])
                    continue
                seconds = own_seconds if name == own else _seconds(call, runtime)
                reporter.add(
                    case,
                    OK if agreement >= _LEAST_AGREEMENT else FAILED,
                    seconds=seconds,
                    ratio=seconds / own_seconds,
                    agreement=agreement,
                    note="vtbench's way on this device" if name == own else "",
                )


def _seconds(call: Callable[[], Tensor], runtime: Runtime) -> float:
    """The median, which leaves out a first call's planning."""
    watches = []
    for _ in range(_CALLS):
        with Stopwatch(on_gpu=runtime.on_gpu) as watch:
            call()
        watches.append(watch)
    return statistics.median(watch.seconds for watch in watches)
