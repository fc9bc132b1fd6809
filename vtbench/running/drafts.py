"""Collects one tracker's answers on one sequence, until they are a record."""

import tempfile
from collections import deque
from typing import IO

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.masks import Region
from vtbench.data.sequence import Sequence
from vtbench.plugins.tracker import Prediction
from vtbench.running.exclusive import resolve_overlaps
from vtbench.running.loop import Tracked
from vtbench.running.prompts import Start
from vtbench.store.record import Track

_CLOCK_LAG = 8
"""A frame's times are read this many frames later, when a GPU is through with it and need not be waited for."""


class Draft:
    def __init__(self, sequence: Sequence, starts: list[Start], passes: int) -> None:
        """A tracker that follows one object at a time needs several `passes` over the frames."""
        targets = {target.id: target for target in sequence.targets}
        self.tracks = {s: Track.blank(sequence, targets[s.object], s.frame, s.repeat) for s in starts}
        self.passes_left = passes
        self.size: Size | None = None
        self.batched = False
        self._untimed: deque[Tracked] = deque()
        # The loop settles overlaps within a pass. Between passes that is done at the end, so logits wait on disk.
        self._settles_overlaps = passes > 1 and sequence.exclusive and len(targets) > 1
        self._logits_file: IO[bytes] | None = None
        self._logits_at: dict[tuple[Start, int], int] = {}

    def add(self, event: Tracked) -> None:
        self.size = event.size
        for start, prediction in event.predictions.items():
            self.tracks[start].put(event.frame - start.frame, prediction)
            if self._settles_overlaps and prediction.logits is not None:
                self._logits_file = self._logits_file or tempfile.TemporaryFile()  # noqa: SIM115
                self._logits_at[start, event.frame] = self._logits_file.tell()
                np.save(self._logits_file, prediction.logits)
        self._untimed.append(event)
        self._read_clocks(leave=_CLOCK_LAG)

    def _read_clocks(self, leave: int) -> None:
        while len(self._untimed) > leave:
            event = self._untimed.popleft()
            self.batched |= any(cost.members > 1 for cost in event.costs)
            seconds = sum(cost.seconds for cost in event.costs)
            for start in event.predictions:
                track, row = self.tracks[start], event.frame - start.frame
                track.seconds[row] = seconds / len(event.predictions)
                track.decode_seconds[row] = event.decode_seconds / len(event.predictions)

    def finish(self) -> list[Track]:
        self._read_clocks(leave=0)
        if self._settles_overlaps:
            for repeat in {start.repeat for start in self.tracks}:
                starts = sorted((s for s in self.tracks if s.repeat == repeat), key=lambda start: start.object)
                for frame in range(min(start.frame for start in starts), self.tracks[starts[0]].frames[-1] + 1):
                    self._settle(starts, frame)
        if self._logits_file:
            self._logits_file.close()
        return list(self.tracks.values())

    def _settle(self, starts: list[Start], frame: int) -> None:
        """Give each pixel that several objects claim on this frame to one of them."""
        masked = [start for start in starts if start.frame <= frame and self.tracks[start].masks[frame - start.frame]]
        if len(masked) < 2:
            return
        found = np.array([self.tracks[start].boxes[frame - start.frame] for start in masked])
        touching = (boxes.iou(found[:, None], found[None]) > 0).sum(axis=1) > 1
        rivals = [start for start, touches in zip(masked, touching, strict=True) if touches]
        resolved = resolve_overlaps([self._prediction(start, frame) for start in rivals])
        for start, prediction in zip(rivals, resolved, strict=True):
            self.tracks[start].put(frame - start.frame, prediction)

    def _prediction(self, start: Start, frame: int) -> Prediction:
        assert self.size
        track, row, logits = self.tracks[start], frame - start.frame, None
        if self._logits_file and (start, frame) in self._logits_at:
            self._logits_file.seek(self._logits_at[start, frame])
            logits = np.load(self._logits_file)
        confidence = None if np.isnan(track.confidence[row]) else track.confidence[row]
        return Prediction(mask=Region.decode(track.masks[row], self.size), confidence=confidence, logits=logits)
