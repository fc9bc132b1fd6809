"""A dry run's worker: it identifies trackers, and times them on a few frames, without downloading or writing."""

import time
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from vtbench.plugins.options import Spec
from vtbench.plugins.tracker import BaseTracker
from vtbench.running.clips import clips_of
from vtbench.running.faults import Fault
from vtbench.running.loading import Loader
from vtbench.running.loop import Batching, Clip, Loop, Tracked
from vtbench.running.plan import Job, Setup, Variant
from vtbench.support.errors import InputError
from vtbench.support.hands_off import Stopped, WouldDownload, hands_off, watch_this_process
from vtbench.support.machine import cpu_name

_TRIAL_FRAMES = 16
"""SAM 2's memory is full after 7 frames, so the later half of these costs what the rest of a video does."""
_TRIAL_SECONDS = 4
_FEWEST_FRAMES = 3
"""These are timed however long they take."""


@dataclass(frozen=True)
class Found:
    variant: Variant
    hardware: str
    download: str | None = None
    """What its weights need first. Until then, the variant's settings lack them."""


@dataclass(frozen=True)
class Pace:
    frame_seconds: float
    """For one track on one frame."""
    load_seconds: float
    basis: str
    """Where the figures come from, in words."""


class Rehearsal(Loader):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        watch_this_process()

    def find(self, spec: Spec, shared: dict[str, Any]) -> list[Found]:
        try:
            with hands_off():
                trackers = [(item, self.create(item)) for item in self.expand(spec, shared)]
        except Stopped as stopped:
            deed = f"downloads ({stopped})" if isinstance(stopped, WouldDownload) else stopped
            raise Fault(f"a dry run cannot plan it, since its import or its constructor {deed}") from None
        return [self._found(item, tracker) for item, tracker in trackers]

    def _found(self, spec: Spec, tracker: BaseTracker) -> Found:
        hardware = self.runtime.hardware() if tracker.network else cpu_name()
        try:
            with hands_off():
                return Found(self._variant(spec, tracker), hardware)
        except WouldDownload as stopped:
            download = str(stopped)
        except Stopped as stopped:
            download = f"its weights; to get them it {stopped}"
        except InputError as error:
            if not _is_not_cached(error):
                raise
            download = "its weights, from Hugging Face"
        vars(tracker)["weights"] = lambda: []  # So that it can be described without them.
        return Found(self._variant(spec, tracker), hardware, download)

    def pace(self, job: Job) -> Pace | str:
        """That of the job's only tracker on its first frames, or why it cannot be timed."""
        [variant] = job.variants
        batching = Batching() if self.setup.isolated else Batching.chosen(self.setup.batch_size, on_gpu=variant.on_gpu)
        try:
            with hands_off(), closing(self.load(variant.spec)) as runner:
                marks = _time(clips_of(_beginning(job), {variant.label: runner}, batching), batching)
        except WouldDownload as stopped:
            return f"it downloads ({stopped})"
        except Stopped as stopped:
            return f"it {stopped}"
        # The later half, since the first frames are not typical. It begins where a batch of frames does.
        middle = len(marks) // 2 // batching.frames * batching.frames
        seconds = marks[-1][0] - marks[middle][0]
        tracked = sum(count for _, count in marks[middle + 1 :])
        if not tracked:
            return "the sequences are too short to time it"
        return Pace(seconds / tracked, runner.load_seconds, f"a trial of {len(marks) - 1} frames")

    def close(self) -> None:
        """Each trial closes its tracker."""


def _beginning(job: Job) -> Job:
    """The first frames of the job's first start, and of those that go with it."""
    first = job.starts[0].frames[:2]
    starts = [start for start in job.starts if start.frames[:2] == first]
    return replace(job, starts=[replace(start, frames=start.frames[:_TRIAL_FRAMES], beyond=0) for start in starts])


def _time(clips: list[Clip], batching: Batching) -> list[tuple[float, int]]:
    """The time at the beginning and after each frame of the first clip, with the number of tracks on that frame."""
    marks = [(time.perf_counter(), 0)]
    with closing(Loop(batching).run(clips[:1])) as events:
        for event in events:
            if not isinstance(event, Tracked):
                if event.error:
                    raise event.error
                continue
            marks.append((time.perf_counter(), len(event.predictions)))
            if len(marks) > _FEWEST_FRAMES * batching.frames and marks[-1][0] - marks[0][0] > _TRIAL_SECONDS:
                break
    return marks


def _is_not_cached(error: BaseException | None) -> bool:
    """Whether Hugging Face's library, which is offline here, has caused the error."""
    from huggingface_hub.errors import LocalEntryNotFoundError, OfflineModeIsEnabled

    while error is not None:
        if isinstance(error, LocalEntryNotFoundError | OfflineModeIsEnabled):
            return True
        error = error.__cause__
    return False
