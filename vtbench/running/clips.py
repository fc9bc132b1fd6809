"""Turns a job into the clips that the loop runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frames import Frames, ReadFrame
from vtbench.data.sequence import Sequence
from vtbench.plugins.tracker import Prompt
from vtbench.running.loop import Batching, Clip
from vtbench.running.plan import Job
from vtbench.running.prompts import plan_starts
from vtbench.running.runners import Runner

_KEPT_BYTES = 256 * 2**20
"""Enough for the whole of a usual sequence with several objects: 200 frames at 480p."""


def clips_of(job: Job, runners: dict[str, Runner], batching: Batching) -> list[Clip]:
    """One for all trackers if that can be. Those that follow one object at a time get a pass for each."""
    sequence, starts = job.sequence, plan_starts(job.sequence, job.terms.prompting)
    wanted = [runners[variant.label] for variant in job.variants]
    truth = partial(_truth, sequence)
    whole = Clip(sequence.frames, sequence.span, starts, wanted, sequence.size, sequence.exclusive, truth, tag=job)
    in_turn = [runner for runner in wanted if runner.one_at_a_time]
    # In a batch of sequences they would hold the others up, as they can be in only one at a time.
    if not in_turn or (len(starts) == 1 and batching.sequences == 1):
        return [whole]
    kept = _Kept(sequence.frames, passes=len(starts))
    passes = [
        replace(whole, frames=kept, span=range(start.frame, whole.span.stop), starts=[start], runners=in_turn)
        for start in starts
    ]
    at_once = [runner for runner in wanted if not runner.one_at_a_time]
    return [replace(whole, runners=at_once), *passes] if at_once else passes


def _truth(sequence: Sequence, object_id: int, frame: int, size: Size) -> Prompt | None:
    target = next(target for target in sequence.targets if target.id == object_id)
    if np.isnan(target.boxes[frame, 0]):
        return None
    mask = target.region(frame, size).full() if frame in target.masks else None
    return Prompt(boxes.as_box(target.boxes[frame]), mask)


class _Kept(Frames):
    """Frames that are read in several passes. As many as fit `_KEPT_BYTES` are decoded only once."""

    def __init__(self, source: Frames, passes: int) -> None:
        self.names, self._source, self._passes_left = source.names, source, passes
        self._frames: dict[int, np.ndarray] = {}

    @property
    def sequential(self) -> bool:  # type: ignore[override]
        return self._source.sequential

    def where(self, index: int) -> str:
        return self._source.where(index)

    @contextmanager
    def open(self) -> Iterator[ReadFrame]:
        self._passes_left -= 1
        with self._source.open() as decode:

            def read(index: int) -> np.ndarray:
                frame = self._frames[index] if index in self._frames else decode(index)
                if self._passes_left > 0 and len(self._frames) * frame.nbytes < _KEPT_BYTES:
                    self._frames[index] = frame
                return frame

            try:
                yield read
            finally:
                if self._passes_left <= 0:
                    self._frames.clear()
