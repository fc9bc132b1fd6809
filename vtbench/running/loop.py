"""The one loop that drives every tracker: decode once, encode once for each key, step tracks in batches."""

from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from vtbench.boxes import Size
from vtbench.errors import TrackerError
from vtbench.frames import Frames
from vtbench.running.decoding import Decoded, decode_ahead
from vtbench.running.overlaps import resolve_overlaps
from vtbench.running.plain import staged
from vtbench.running.prompts import Start
from vtbench.runtime import Stopwatch, cores, is_out_of_memory
from vtbench.tracker import BaseTracker, Prediction, Prompt, Step


@dataclass(frozen=True)
class Batching:
    """The most that is worked on at once."""

    GPU_SIZE: ClassVar[int] = 8
    sequences: int = 1
    frames: int = 1
    """Frames of one sequence in an encoder batch."""
    tracks: int = 1

    @classmethod
    def of(cls, size: int) -> "Batching":
        return cls(max(size // 2, 1), max(size // 2, 1), size)

    @classmethod
    def default(cls, trackers: list[BaseTracker]) -> "Batching":
        """Batches on a GPU only: on the CPU they gain nothing, and would move results by rounding."""
        return (
            cls.of(cls.GPU_SIZE) if any(tracker.network and tracker.runtime.on_gpu for tracker in trackers) else cls()
        )

    def halved(self) -> "Batching":
        return Batching(max(self.sequences // 2, 1), max(self.frames // 2, 1), max(self.tracks // 2, 1))


@dataclass(frozen=True, eq=False)
class Clip:
    """Frames to be tracked by some trackers. `tag` is the caller's, and comes back in each event."""

    frames: Frames
    span: range
    starts: list[Start]
    trackers: list[BaseTracker]
    size: Size | None = None
    exclusive: bool = False
    truth: Callable[[int, int, Size], Prompt | None] | None = None
    """An object's truth on a frame, for oracles."""
    tag: Any = None
    alone: bool = False


@dataclass(frozen=True)
class Cost:
    """One member's share of a timed batch."""

    watch: Stopwatch
    members: int

    @property
    def seconds(self) -> float:
        return self.watch.seconds / self.members


@dataclass
class Tracked:
    """One tracker's work on one frame. Work that trackers share is charged to each in full."""

    clip: Clip
    tracker: BaseTracker
    frame: int
    size: Size
    decode_seconds: float
    costs: list[Cost]
    predictions: dict[Start, Prediction] = field(default_factory=dict)


@dataclass(frozen=True)
class Ended:
    """A tracker is through with a clip. With `again`, its frames so far are void and the clip will be redone."""

    clip: Clip
    tracker: BaseTracker
    error: Exception | None = None
    again: bool = False


@dataclass(eq=False)
class _Lane:
    """A clip under way."""

    clip: Clip
    source: Generator[Decoded, None, None]
    tracks: dict[BaseTracker, dict[Start, Any]]
    """The trackers that are still going."""
    encoded: deque[tuple[Decoded, dict[Hashable, tuple[Any, Cost]]]] = field(default_factory=deque)


@dataclass(frozen=True)
class _Move:
    lane: _Lane
    start: Start
    step: Step
    event: Tracked


class Loop:
    """Runs clips and reports as it goes.

    A fault ends only the tracker and clip that it belongs to. If it strikes a batch of several, they are redone
    one by one. Running out of memory halves the batches and redoes the clips under way.
    """

    def __init__(self, batching: Batching) -> None:
        self.batching = batching
        self._waiting: deque[Clip] = deque()
        self._lanes: list[_Lane] = []
        self._events: deque[Tracked | Ended] = deque()

    def run(self, clips: list[Clip]) -> Iterator[Tracked | Ended]:
        self._waiting.extend(clips)
        try:
            while self._waiting or self._lanes:
                self._admit()
                for lane in self._lanes:
                    if lane.tracks and not lane.encoded:
                        self._encode(lane)
                self._step([lane for lane in self._lanes if lane.tracks])
                for lane in [lane for lane in self._lanes if not lane.tracks]:
                    lane.source.close()
                    self._lanes.remove(lane)
                while self._events:
                    yield self._events.popleft()
        finally:
            for lane in self._lanes:
                for tracker in list(lane.tracks):
                    self._end(lane, tracker)
                lane.source.close()
            self._lanes.clear()
            self._waiting.clear()
            self._events.clear()

    def _admit(self) -> None:
        while self._waiting and len(self._lanes) < self.batching.sequences:
            if self._lanes and (self._waiting[0].alone or self._lanes[0].clip.alone):
                return
            clip = self._waiting.popleft()
            preparers = {staged(tracker).encoder_key(): staged(tracker).prepare for tracker in clip.trackers}
            lanes = min(len(self._lanes) + 1 + len(self._waiting), self.batching.sequences)
            threads = max(min(cores() // lanes, 16), self.batching.frames, 2)
            source = decode_ahead(clip.frames, clip.span, clip.size, preparers, threads)
            self._lanes.append(_Lane(clip, source, {tracker: {} for tracker in clip.trackers}))

    def _encode(self, lane: _Lane) -> None:
        try:
            batch = [decoded for _, decoded in zip(range(self.batching.frames), lane.source, strict=False)]
        except Exception as error:
            for tracker in list(lane.tracks):
                self._end(lane, tracker, error)
            return
        lane.encoded.extend((decoded, {}) for decoded in batch)
        for key in dict.fromkeys(staged(tracker).encoder_key() for tracker in lane.tracks):
            users = [tracker for tracker in lane.tracks if staged(tracker).encoder_key() == key]
            if not users:
                continue
            with self._blame([(lane, tracker) for tracker in users], shared=True):
                inputs = [decoded.inputs.pop(key) for decoded in batch]
                for item in inputs:
                    if isinstance(item, Exception):
                        raise item
                with _timed(users[0]) as watch:
                    features = staged(users[0]).encode(inputs)
                for (_, by_key), item in zip(lane.encoded, features, strict=True):
                    by_key[key] = item, Cost(watch, len(batch))

    def _step(self, lanes: list[_Lane]) -> None:
        """Move every lane on by one frame."""
        events: list[tuple[_Lane, Tracked]] = []
        batches: dict[Hashable, list[_Move]] = {}
        for lane in lanes:
            decoded, by_key = lane.encoded.popleft()
            for tracker in list(lane.tracks):
                if tracker not in lane.tracks:
                    continue
                key = staged(tracker).encoder_key()
                features, cost = by_key[key]
                event = Tracked(lane.clip, tracker, decoded.index, decoded.size, decoded.seconds[key], [cost])
                events.append((lane, event))
                with self._blame([(lane, tracker)]):
                    batches.setdefault(staged(tracker).batch_key(), []).extend(self._moves(lane, event, features))
        for moves in batches.values():
            while moves := [move for move in moves if move.event.tracker in move.lane.tracks]:
                count = self.batching.tracks
                batch, moves = moves[:count], moves[count:]
                self._advance(batch)
        for lane, event in events:
            if event.tracker in lane.tracks:
                self._events.append(_exclusive(event) if lane.clip.exclusive else event)
                if event.frame == lane.clip.span[-1]:
                    self._end(lane, event.tracker)

    def _moves(self, lane: _Lane, event: Tracked, features: Any) -> list[_Move]:
        """Begin the tracks that start on this frame, and list the steps of the others."""
        clip, tracker, moves = lane.clip, event.tracker, []
        for start in clip.starts:
            if start.frame == event.frame:
                prompt, length = start.prompt(event.size), len(clip.frames) - start.frame
                with _timed(tracker) as watch:
                    lane.tracks[tracker][start], prediction = staged(tracker).begin(features, prompt, length)
                event.predictions[start] = Prediction.checked(prediction, event.size)
                event.costs.append(Cost(watch, 1))
            elif start.frame < event.frame:
                truth = clip.truth(start.object, event.frame, event.size) if tracker.oracle and clip.truth else None
                moves.append(_Move(lane, start, Step(lane.tracks[tracker][start], features, truth), event))
        return moves

    def _advance(self, batch: list[_Move]) -> None:
        leader = batch[0].event.tracker
        with self._blame(list(dict.fromkeys((move.lane, move.event.tracker) for move in batch))):
            with _timed(leader) as watch:
                predictions = staged(leader).advance([move.step for move in batch])
            if len(predictions) != len(batch):
                raise TrackerError(f"the tracker returned {len(predictions)} predictions for {len(batch)} tracks")
            for move, prediction in zip(batch, predictions, strict=True):
                move.event.predictions[move.start] = Prediction.checked(prediction, move.event.size)
                move.event.costs.append(Cost(watch, len(batch)))

    @contextmanager
    def _blame(self, members: list[tuple[_Lane, BaseTracker]], *, shared: bool = False) -> Iterator[None]:
        """Deal with a fault in work for `members`. If the work is `shared`, it would fail for each of them alone."""
        try:
            yield
        except Exception as error:
            if is_out_of_memory(error) and self.batching != Batching():
                self.batching = self.batching.halved()
                for lane in reversed(self._lanes):
                    self._redo(lane, list(lane.tracks), alone=lane.clip.alone)
                return
            for lane, tracker in members:
                crowded = is_out_of_memory(error) and len(lane.clip.trackers) > 1
                if crowded or (len(members) > 1 and not shared):
                    self._redo(lane, [tracker], alone=True)
                else:
                    self._end(lane, tracker, error)

    def _redo(self, lane: _Lane, trackers: list[BaseTracker], *, alone: bool) -> None:
        for tracker in trackers:
            self._end(lane, tracker, again=True)
        if trackers:
            self._waiting.appendleft(replace(lane.clip, trackers=trackers, alone=alone))

    def _end(self, lane: _Lane, tracker: BaseTracker, error: Exception | None = None, *, again: bool = False) -> None:
        for track in lane.tracks.pop(tracker).values():
            staged(tracker).end(track)
        self._events.append(Ended(lane.clip, tracker, error, again))


@contextmanager
def _timed(tracker: BaseTracker) -> Iterator[Stopwatch]:
    with (
        tracker.runtime.inference() if tracker.network else nullcontext(),
        Stopwatch(on_gpu=tracker.network and tracker.runtime.on_gpu) as watch,
    ):
        yield watch


def _exclusive(event: Tracked) -> Tracked:
    for repeat in {start.repeat for start in event.predictions}:
        starts = sorted((start for start in event.predictions if start.repeat == repeat), key=lambda s: s.object)
        event.predictions.update(zip(starts, resolve_overlaps([event.predictions[s] for s in starts]), strict=True))
    return event
