"""Collects one tracker's answers on one sequence, until they are a record."""

import tempfile
from collections import deque
from collections.abc import Hashable, Iterable
from typing import IO

import numpy as np

from vtbench.data import boxes
from vtbench.data.masks import Region
from vtbench.plugins.tracker import Prediction
from vtbench.running.exclusive import resolve_overlaps
from vtbench.running.loop import Tracked
from vtbench.running.plan import Job
from vtbench.running.runners import Runner
from vtbench.running.starts import Start
from vtbench.store.record import Track

_CLOCK_LAG = 8
"""A frame's times are read this many frames later, when a GPU is through with it and need not be waited for."""


class Draft:
    def __init__(self, job: Job, runner: Runner) -> None:
        sequence = job.sequence
        targets = {target.id: target for target in sequence.targets}
        # The two starts of an object that is followed both ways fill one track.
        self._whole = {
            (s.object, s.repeat): Track.blank(sequence, targets[s.object], s.stored, s.repeat) for s in job.starts
        }
        self.tracks = {s: self._whole[s.object, s.repeat] for s in job.starts}
        self.unfinished = set(job.starts)
        self.size = sequence.size
        self.batched = False
        self._untimed: deque[Tracked] = deque()
        self._exclusive = sequence.exclusive and len(targets) > 1
        # If the answers for a frame do not come together and for good, overlaps are settled at the end.
        self._settles_late = runner.one_at_a_time or runner.offline
        self._logits_file: IO[bytes] | None = None
        self._logits_at: dict[tuple[Start, int], int] = {}

    def add(self, event: Tracked) -> None:
        self.size = self.size or event.size
        predictions = event.predictions
        if self._exclusive and not self._settles_late:
            for rivals in _rivals(predictions):
                predictions.update(zip(rivals, resolve_overlaps([predictions[s] for s in rivals]), strict=True))
        for start, frame, prediction in event.answers():
            self._put(start, frame, prediction)
        event.revisions.clear()
        self._untimed.append(event)
        self._read_clocks(leave=_CLOCK_LAG)

    def _put(self, start: Start, frame: int, prediction: Prediction) -> None:
        if frame not in start.frames:  # An offline tracker has only looked at it.
            return
        if prediction.region is not None and prediction.region.size != self.size:
            # The frames have changed their size. A record's masks have one size, so only the box is kept.
            prediction = Prediction(prediction.box, confidence=prediction.confidence)
        self.tracks[start].put(start.stored.index(frame), prediction, start.frames.step)
        self._logits_at.pop((start, frame), None)
        if self._exclusive and self._settles_late and prediction.logits is not None:
            self._logits_file = self._logits_file or tempfile.TemporaryFile()  # noqa: SIM115
            self._logits_at[start, frame] = self._logits_file.tell()
            np.save(self._logits_file, prediction.logits)

    def _read_clocks(self, leave: int) -> None:
        while len(self._untimed) > leave:
            event = self._untimed.popleft()
            self.batched |= any(cost.members > 1 for cost in event.costs)
            seconds = sum(cost.seconds for cost in event.costs)
            for start in event.predictions:
                if event.frame in start.frames:
                    track, row = self.tracks[start], start.stored.index(event.frame)
                    track.seconds[row] = seconds / len(event.predictions)
                    track.decode_seconds[row] = event.decode_seconds / len(event.predictions)

    def finish(self) -> list[Track]:
        self._read_clocks(leave=0)
        if self._exclusive and self._settles_late:
            for rivals in _rivals(self.tracks):
                for frame in {frame for start in rivals for frame in start.frames}:
                    self._settle({s: s.stored.index(frame) for s in rivals if frame in s.frames})
        if self._logits_file:
            self._logits_file.close()
        return list(self._whole.values())

    def _settle(self, rows: dict[Start, int]) -> None:
        """Give each pixel that several objects claim on one frame, which has these `rows`, to one of them."""
        masked = [start for start, row in rows.items() if self.tracks[start].masks[row]]
        if len(masked) < 2:
            return
        found = np.array([self.tracks[start].boxes[rows[start]] for start in masked])
        touching = (boxes.iou(found[:, None], found[None]) > 0).sum(axis=1) > 1
        starts = [start for start, touches in zip(masked, touching, strict=True) if touches]
        resolved = resolve_overlaps([self._prediction(start, rows[start]) for start in starts])
        for start, prediction in zip(starts, resolved, strict=True):
            self.tracks[start].put(rows[start], prediction)

    def _prediction(self, start: Start, row: int) -> Prediction:
        assert self.size
        track, offset, logits = self.tracks[start], self._logits_at.get((start, start.stored[row])), None
        if self._logits_file and offset is not None:
            self._logits_file.seek(offset)
            logits = np.load(self._logits_file)
        confidence = None if np.isnan(track.confidence[row]) else track.confidence[row]
        return Prediction(mask=Region.decode(track.masks[row], self.size), confidence=confidence, logits=logits)


def _rivals(starts: Iterable[Start]) -> list[list[Start]]:
    """The groups that compete for pixels: each has one start of each object at most, in the objects' order."""
    groups: dict[Hashable, list[Start]] = {}
    for start in sorted(starts, key=lambda start: start.object):
        groups.setdefault(start.group, []).append(start)
    return list(groups.values())
