"""A dry run's estimate of the time, from stored results or else from a short trial."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from vtbench.running.child import Child, InProcess
from vtbench.running.faults import Died, Fault
from vtbench.running.ledger import Ledger
from vtbench.running.plan import Job, Setup, Variant
from vtbench.running.processes import start_process
from vtbench.running.rehearsal import Found, Pace, Rehearsal
from vtbench.support.errors import InputError

_RECORDS_READ = 20
_ALL_TRIALS_SECONDS = 20
"""After this long, a variant takes the pace of another variant of its tracker, if one has been timed."""


class Rehearser:
    """The process of a `Rehearsal`, which is started anew if a tracker takes it down."""

    def __init__(self, setup: Setup) -> None:
        self._setup = replace(setup, debug=False)
        self._child: Child | InProcess = start_process(Rehearsal, self._setup)

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            return self._child.call(method, *arguments)
        except Died:
            self._child = start_process(Rehearsal, self._setup)
            raise

    def close(self) -> None:
        self._child.close()


@dataclass
class Pacer:
    """Finds how fast each tracker goes on each dataset."""

    rehearser: Rehearser
    no_trials: str | None
    """Why a trial would say nothing about this run, if so."""
    _tried: dict[Hashable, Pace] = field(default_factory=dict)
    _trial_seconds: float = 0

    def pace(self, found: Found, ledger: Ledger, jobs: list[Job]) -> Pace | str:
        """Or why it is not known. `jobs` are what the tracker has left to do."""
        variant = found.variant
        if found.download:
            return "its weights are not here yet"
        if stored := _stored_pace(found, ledger):
            return stored
        if self.no_trials:
            return self.no_trials
        kind = ledger.label, variant.settings.adapter, network_of(variant)
        if kind in self._tried and self._trial_seconds > _ALL_TRIALS_SECONDS:
            return replace(self._tried[kind], basis="a trial of another variant")
        began = time.perf_counter()
        try:
            pace = self.rehearser.call("pace", _typical(jobs).only({variant.label}))
        except (Fault, InputError) as fault:
            pace = f"its trial failed: {fault}"
        self._trial_seconds += time.perf_counter() - began
        if isinstance(pace, Pace):
            self._tried[kind] = pace
        return pace


def network_of(variant: Variant) -> Hashable | None:
    """The same for the trackers that may share their work. None for one that cannot."""
    settings = variant.settings
    return None if variant.plain or not settings.weights else (settings.weights, settings.options.get("image_size"))


def _typical(jobs: list[Job]) -> Job:
    """The sequence with the median number of starts, since objects share a frame's decoding and encoding."""
    return sorted(jobs, key=lambda job: len(job.starts))[len(jobs) // 2]


def _stored_pace(found: Found, ledger: Ledger) -> Pace | None:
    """From results of today's version of the tracker on this dataset, made on this hardware."""
    records = list(islice(ledger.current_records(found.variant.label), _RECORDS_READ))
    timed = [(item, timing) for item in records if (timing := item.info.timing) and timing.hardware == found.hardware]
    if not timed:
        return None
    tracks = [track for record, _ in timed for track in record.tracks]
    frames = sum(len(track.frames) for track in tracks)
    tracking = sum(float(np.nansum(track.seconds)) for track in tracks)
    decoding = sum(float(np.nansum(track.decode_seconds)) for track in tracks)
    loading = max(timing.load_seconds + timing.warm_up_seconds for _, timing in timed)
    # Frames are decoded ahead on other threads, so the slower of the two sets the pace.
    return Pace(max(tracking, decoding) / frames, loading, f"{frames:,} stored frames")


def duration(seconds: float) -> str:
    """With no more digits than an estimate deserves."""
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 36000 else f"{seconds / 3600:.0f} h"
