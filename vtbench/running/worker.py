"""Holds the models of one device, and turns jobs into scored records."""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from vtbench import boxes
from vtbench.boxes import Size
from vtbench.errors import InputError, describe, explain
from vtbench.registry import create_tracker
from vtbench.running.loop import Batching, Clip, Ended, Loop, Tracked
from vtbench.running.plain import staged
from vtbench.running.plan import Job, Outcome, Outcomes, Plan, Progress, Variant, settings_of
from vtbench.running.prompts import Start, plan_starts
from vtbench.runtime import Runtime, cpu_name, peak_host_bytes
from vtbench.scoring.measures import add_measures
from vtbench.scoring.protocols import applicable
from vtbench.sequence import Sequence
from vtbench.store.record import Info, Record, Timing, Track
from vtbench.tracker import BaseTracker, Prompt

_CLOCK_LAG = 8
"""A frame's times are read this many frames later, when a GPU is through with it and need not be waited for."""


@dataclass
class _Draft:
    """The tracks of one tracker on one sequence, while they fill."""

    tracks: dict[Start, Track]
    size: Size | None = None
    frames: int = 0
    batched: bool = False
    untimed: deque[Tracked] = field(default_factory=deque)

    @classmethod
    def of(cls, clip: Clip) -> "_Draft":
        targets = {target.id: target for target in clip.tag.targets}
        return cls({s: Track.blank(clip.tag, targets[s.object], s.frame, s.repeat) for s in clip.starts})

    def add(self, event: Tracked) -> None:
        self.size, self.frames = event.size, self.frames + 1
        for start, prediction in event.predictions.items():
            self.tracks[start].put(event.frame - start.frame, prediction)
        self.untimed.append(event)
        self.read_clocks(_CLOCK_LAG)

    def read_clocks(self, leave: int) -> None:
        while len(self.untimed) > leave:
            event = self.untimed.popleft()
            self.batched |= any(cost.members > 1 for cost in event.costs)
            seconds = sum(cost.seconds for cost in event.costs)
            for start in event.predictions:
                track, row = self.tracks[start], event.frame - start.frame
                track.seconds[row] = seconds / len(event.predictions)
                track.decode_seconds[row] = event.decode_seconds / len(event.predictions)


class Worker:
    """Each model is loaded once, when a job first needs it."""

    def __init__(self, plan: Plan, device: str) -> None:
        self.plan = plan
        self.runtime = Runtime(device, plan.precision, compiled=plan.compiled)
        self._trackers: dict[str, BaseTracker] = {}
        self._variants: dict[BaseTracker, Variant] = {}
        self._load_seconds: dict[BaseTracker, float] = {}
        self._warm_up_seconds: dict[BaseTracker, float] = {}

    def run(self, jobs: list[Job], progress: Progress = lambda _: None) -> Outcomes:
        clips = [self._clip(job) for job in jobs]
        batching = self._batching()
        self._warm_up(clips, batching)
        drafts: dict[tuple[str, BaseTracker], _Draft] = {}
        scoring: deque[Future[Outcome]] = deque()
        with ThreadPoolExecutor(1) as pool:
            try:
                for event in Loop(batching).run(clips):
                    key = event.clip.tag.key, event.tracker
                    if key not in drafts:
                        drafts[key] = _Draft.of(event.clip)
                    if isinstance(event, Tracked):
                        drafts[key].add(event)
                        progress(1)
                    elif event.again:
                        progress(-drafts.pop(key).frames)
                    else:
                        progress(len(event.clip.span) - drafts[key].frames)
                        scoring.append(pool.submit(self._finish, event, drafts.pop(key)))
                    # Only a GPU has anything better to do than to wait until a result is safe.
                    while scoring and (
                        scoring[0].done() or self.plan.isolated or len(scoring) > 4 * (batching.tracks - 1)
                    ):
                        yield scoring.popleft().result()
            except KeyboardInterrupt:
                yield from (future.result() for future in scoring)
                raise
            yield from (future.result() for future in scoring)

    def _batching(self) -> Batching:
        if self.plan.isolated:
            return Batching()
        return Batching.of(self.plan.batch_size) if self.plan.batch_size else Batching.default(list(self._variants))

    def _tracker(self, variant: Variant) -> BaseTracker:
        if variant.label not in self._trackers:
            tracker = create_tracker(variant.spec, self.runtime)
            with explain(f"{variant.label} cannot be loaded"):
                if changes := variant.settings.differences(settings_of(tracker, self.plan.prompting)):
                    raise InputError(f"{variant.label} is not the same on a worker ({'; '.join(changes)})")
                began = time.perf_counter()
                tracker.load()
            self._load_seconds[tracker] = time.perf_counter() - began
            self._trackers[variant.label], self._variants[tracker] = tracker, variant
        return self._trackers[variant.label]

    def _clip(self, job: Job) -> Clip:
        sequence = job.sequence
        return Clip(
            sequence.frames,
            sequence.span,
            plan_starts(sequence, self.plan.prompting),
            [self._tracker(variant) for variant in job.variants],
            sequence.size,
            sequence.exclusive,
            partial(_truth, sequence),
            tag=sequence,
        )

    def _warm_up(self, clips: list[Clip], batching: Batching) -> None:
        """Track a few frames for nothing, where the first calls are slower and that would distort the times."""
        cold = [t for t in self._variants if t.network and t not in self._warm_up_seconds]
        if not cold or not (self.runtime.on_gpu or self.plan.compiled or self.plan.isolated):
            return
        began = time.perf_counter()
        first = [clip for clip in clips if set(clip.trackers) & set(cold)][: batching.sequences]
        deque(Loop(batching).run([replace(clip, span=clip.span[: max(batching.frames, 3)]) for clip in first]), 0)
        self._warm_up_seconds |= dict.fromkeys(cold, time.perf_counter() - began)

    def _finish(self, event: Ended, draft: _Draft) -> Outcome:
        sequence, variant = event.clip.tag, self._variants[event.tracker]
        if event.error is not None:
            return Outcome(variant.label, sequence.key, describe(event.error))
        draft.read_clocks(0)
        timing = self._timing(event.tracker, batched=draft.batched)
        info = Info.of(sequence, variant.settings.fingerprint, self.plan.source, draft.size, timing)
        record = Record(info, list(draft.tracks.values()))
        add_measures(record, sequence, [item.measure for item in applicable(self.plan.protocols, [sequence.truth])])
        return Outcome(variant.label, sequence.key, record)

    def _timing(self, tracker: BaseTracker, *, batched: bool) -> Timing:
        key = staged(tracker).encoder_key()
        return Timing(
            device=self.runtime.device if tracker.network else "cpu",
            hardware=self.runtime.hardware() if tracker.network else cpu_name(),
            isolated=self.plan.isolated,
            batched=batched,
            load_seconds=max(s for other, s in self._load_seconds.items() if staged(other).encoder_key() == key),
            warm_up_seconds=self._warm_up_seconds.get(tracker, 0),
            peak_host_bytes=peak_host_bytes(),
            peak_gpu_bytes=self.runtime.peak_gpu_bytes() if tracker.network else None,
        )


def _truth(sequence: Sequence, object_id: int, frame: int, size: Size) -> Prompt | None:
    target = next(target for target in sequence.targets if target.id == object_id)
    if np.isnan(target.boxes[frame, 0]):
        return None
    return Prompt(
        boxes.as_box(target.boxes[frame]), target.region(frame, size).full() if frame in target.masks else None
    )
