"""Speed and memory from stored results. A rate is frames over total seconds, never a mean of rates."""

from typing import Any

import numpy as np
import pandas as pd

from vtbench.store.record import Record, Timing
from vtbench.store.results import TrackerResults

_COLUMNS = [
    *("frames", "seconds", "fps", "decode_seconds", "median_ms", "p95_ms", "load_seconds", "warm_up_seconds"),
    *("peak_host_bytes", "peak_gpu_bytes", "wall_seconds", "mode", "hardware", "precision"),
]
MODES = {
    "isolated": "each tracker ran alone and unbatched",
    "shared": "work that trackers shared is charged to each in full, and memory is that of their common process",
    "batched": "as shared, and a batch's time is split evenly over its members",
}


def _frame_seconds(record: Record) -> np.ndarray:
    """The seconds of all tracks on each frame that any of them has followed. Skipped frames have no entry."""
    frames = np.concatenate([track.frames for track in record.tracks])
    seconds = np.concatenate([track.seconds for track in record.tracks])
    _, places = np.unique(frames, return_inverse=True)
    return np.bincount(places, weights=seconds)


def _mode(timing: Timing) -> str:
    if timing.isolated:
        return "isolated"
    return "batched" if timing.batched else "shared"


def _wall_seconds(timings: list[Timing]) -> float:
    """The sum over the runs. Each result says how long its run had lasted by then, so a run's longest counts."""
    in_order = sorted(timings, key=lambda timing: timing.run_seconds)
    longest_by_run = {timing.run_id: timing.run_seconds for timing in in_order}
    return sum(longest_by_run.values())


def measure(records: list[Record]) -> dict[str, Any] | None:
    """None for imported results, which have no times."""
    timings = [record.info.timing for record in records if record.info.timing]
    if not timings:
        return None
    records = [record for record in records if record.info.timing]
    seconds = np.concatenate([_frame_seconds(record) for record in records])
    return {
        "frames": len(seconds),
        "seconds": seconds.sum(),
        "fps": len(seconds) / seconds.sum(),
        "decode_seconds": sum(float(track.decode_seconds.sum()) for record in records for track in record.tracks),
        "median_ms": 1000 * np.median(seconds),
        "p95_ms": 1000 * np.percentile(seconds, 95),
        "load_seconds": max(timing.load_seconds for timing in timings),
        "warm_up_seconds": max(timing.warm_up_seconds for timing in timings),
        "peak_host_bytes": max(timing.peak_host_bytes for timing in timings),
        "peak_gpu_bytes": max(timing.peak_gpu_bytes or 0 for timing in timings) or None,
        "wall_seconds": _wall_seconds(timings),
        "mode": ", ".join(sorted({_mode(timing) for timing in timings})),
        "hardware": "; ".join(sorted({timing.hardware for timing in timings})),
    }


def timing_table(results: list[TrackerResults], *, by_subset: bool) -> pd.DataFrame:
    rows = []
    for item in results:
        groups: dict[str, list[Record]] = {}
        for record in item.records.values():
            groups.setdefault(record.info.subset if by_subset else "", []).append(record)
        for subset, records in groups.items():
            if measured := measure(records):
                head = {"tracker": item.label, "dataset": item.manifest.dataset, "subset": subset}
                rows.append(head | measured | {"precision": item.manifest.settings.precision})
    head_columns = ["tracker", "dataset", "subset"] if by_subset else ["tracker", "dataset"]
    return pd.DataFrame(rows, columns=[*head_columns, *_COLUMNS])
