"""What it costs to store each frame's candidates, choice and notes, as a share of one run's processor time.

    python -m benchmarks.recording sam2:model=tiny,image_size=256 otb DATA_ROOT [SEQUENCE]

Two runs would differ by more than that cost, so the functions that do the work are timed within one.
"""

import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import vtbench
from vtbench.data.choices import Choice
from vtbench.reporting.tables import Display, Number
from vtbench.running import loop, worker
from vtbench.store.choice_column import Choices
from vtbench_adapters.sam2_family import engine
from vtbench_adapters.sam2_family.policy import Policy

RECORDING = {
    "describing the candidates": [(engine.Engine, "_choice")],
    "the choice and the notes": [(engine, "_bare_choice"), (Policy, "note"), (Choice, "on_frame")],
    "comparing with the truth": [(worker, "judge_candidates")],
    "making the column": [(Choices, "column")],
}
TRACKING = [(loop.Loop, "_encode"), (loop.Loop, "_step")]
seconds = Counter[str]()


def timed(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        began = time.thread_time()
        result = function(*arguments, **options)
        seconds[name] += time.thread_time() - began  # type: ignore[assignment]
        return result

    return call


def main(tracker: str, dataset: str, data_root: str, sequence: str | None = None) -> None:
    for name, places in (RECORDING | {"tracking": TRACKING}).items():
        for owner, attribute in places:
            setattr(owner, attribute, timed(getattr(owner, attribute), name))
    with tempfile.TemporaryDirectory() as out:
        where = {"data_root": data_root, "sequence": sequence, "out": out}
        began = time.process_time()
        frames = vtbench.run(tracker, dataset, **where, debug=True, report=False).timing["frames"].sum()
        whole_run = time.process_time() - began
    seconds["all recording"] = sum(seconds[name] for name in RECORDING)
    rows = [
        [
            name,
            Number(1000 * seconds[name] / frames),
            *(Number(seconds[name] / total, ".2%") for total in (seconds["tracking"], whole_run)),
        ]
        for name in (*RECORDING, "all recording", "tracking")
    ]
    print(Display("recording", tracker, ["work", "ms a frame", "of tracking", "of the run"], rows).markdown())


if __name__ == "__main__":
    main(*sys.argv[1:])
