"""Trials that time a contender, from image files to stored masks."""

import pickle
import time
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

from filelock import FileLock

from benchmarks.clips import Clip
from benchmarks.contenders import Result, Task, contend
from benchmarks.gpu.trial import Reporter

_KINDS = ("480p JPEG", "1080p JPEG", "1080p PNG")
_USUAL_KIND = "1080p JPEG"


@dataclass(frozen=True)
class Workload:
    """One object, followed by `sam2` on tiny."""

    device: str
    scratch: Path
    checkpoint: Path | None = None
    image_size: int = 1024
    frames: int = 150

    def inputs(self, kind: str) -> tuple[str, Path]:
        """The tracker and the clip's folder. The first trial to ask makes their files."""
        from tests.seeded import save_engine_weights

        weights = self.checkpoint or self.scratch / "tiny.pt"
        with FileLock(self.scratch / "inputs.lock"):
            if not self.checkpoint and not weights.exists():
                save_engine_weights(weights, "tiny")
            folder = Clip(kind, 1, self.frames).write(self.scratch)
        # Stock fills no holes without its CUDA extension.
        return f"sam2:model=tiny,image_size={self.image_size},checkpoint={weights},max_hole_area=0", folder


@dataclass(frozen=True)
class Contender:
    program: str
    """As `Task.contender` has it."""
    kinds: tuple[str, ...] = (_USUAL_KIND,)
    options: dict[str, Any] = field(default_factory=dict)
    compiled: bool = False
    compile_mode: str | None = None
    """For `torch.compile`, instead of the program's own."""


_BASELINE = Contender("vtbench", _KINDS)
CONTENDERS = {
    "vtbench": _BASELINE,
    "vtbench --batch-size 1": Contender("vtbench", options={"batch_size": 1}),
    "stock": Contender("stock", _KINDS),
    "vtbench --compile": Contender("vtbench", options={"compile": True}, compiled=True),
    "stock, vos_optimized": Contender("stock-vos", compiled=True),
    # With CUDA graphs, that predictor is known to crash on some versions of torch.
    "the same, no graphs": Contender("stock-vos", compiled=True, compile_mode="max-autotune-no-cudagraphs"),
}


def time_contender(contender: Contender, workload: Workload, reporter: Reporter) -> None:
    warnings.simplefilter("ignore")

    def clock() -> float:
        """A contender first reads it when it has loaded, compiled and warmed up."""
        reporter.take_turn()
        return time.perf_counter()

    cases = {kind: (kind, contender.options) for kind in contender.kinds}
    is_stock = contender.program != "vtbench"
    if is_stock:
        cases[f"{_USUAL_KIND}, loaded on a thread"] = _USUAL_KIND, {"async_loading_frames": True}
    for case, (kind, options) in cases.items():
        with reporter.surviving(case), _compiling_in(contender.compile_mode):
            tracker, folder = workload.inputs(kind)
            result = contend(Task(contender.program, (tracker,), folder, workload.device, options=options), clock)
            baseline_file = folder / "baseline"
            if contender == _BASELINE:
                baseline_file.write_bytes(pickle.dumps(result))
            baseline = pickle.loads(baseline_file.read_bytes()) if baseline_file.exists() else None
            _report(reporter, case, result.seconds_a_frame, result, baseline)
            if is_stock and not options:  # It reads all frames onto the device before it tracks the first.
                preloaded = result.seconds_a_frame - result.loading / len(result.done)
                _report(reporter, f"{case}, preloaded", preloaded, result, baseline)
        if not reporter.has_turn:  # It failed while it warmed up, which the next case would then do on the clock.
            return


def _report(reporter: Reporter, case: str, seconds: float, result: Result, baseline: Result | None) -> None:
    if baseline is None:
        reporter.add(case, seconds=seconds)
    else:
        ratio = seconds / baseline.seconds_a_frame
        reporter.add(case, seconds=seconds, ratio=ratio, agreement=baseline.agreement(result))


def _compiling_in(mode: str | None) -> AbstractContextManager[Any]:
    import torch

    if mode is None:
        return nullcontext()
    compile_function = torch.compile
    return patch("torch.compile", lambda function, **options: compile_function(function, **options | {"mode": mode}))
