"""The one loop that drives every tracker: decode once, encode once for each key, step tracks in batches."""

from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, ClassVar

from vtbench.data.boxes import Size
from vtbench.data.frames import Frames
from vtbench.plugins.cuda import breaks_device, is_out_of_memory, release_cached_memory
from vtbench.plugins.runtime import Share
from vtbench.plugins.tracker import Prediction, Prompt, Step
from vtbench.running.prefetch import Decoded, decode_ahead
from vtbench.running.runners import Runner
from vtbench.running.starts import Start
from vtbench.support.machine import cores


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
    def chosen(cls, size: int | None, *, on_gpu: bool) -> "Batching":
        """By default, batches on a GPU only: on the CPU they gain nothing, and would move results by rounding."""
        return cls.of(size or (cls.GPU_SIZE if on_gpu else 1))

    def halved(self) -> "Batching":
        return Batching(max(self.sequences // 2, 1), max(self.frames // 2, 1), max(self.tracks // 2, 1))


@dataclass(frozen=True, eq=False)
class Clip:
    """One pass over some frames, for starts that all go the same way."""

    frames: Frames
    starts: list[Start]
    runners: list[Runner]
    size: Size | None = None
    truth: Callable[[int, int, Size], Prompt | None] | None = None
    """An object's truth on a frame, for oracles."""
    tag: Any = None
    """The caller's own, which comes back with each event."""
    alone: bool = False
    """Whether no other clip may run beside it."""

    def order(self, *, offline: bool) -> list[int]:
        """The frames that any of the starts follows, in their direction."""
        followed = {frame for start in self.starts for frame in start.shown(offline=offline)}
        return sorted(followed, reverse=self.starts[0].frames.step < 0)


@dataclass
class Tracked:
    """One tracker's work on one frame. Work that trackers share is charged to each in full."""

    clip: Clip
    runner: Runner
    frame: int
    size: Size
    decode_seconds: float
    costs: list[Share]
    predictions: dict[Start, Prediction] = field(default_factory=dict)
    revisions: dict[Start, Mapping[int, Prediction]] = field(default_factory=dict)
    """An offline tracker's new answers, by how many steps from the start's prompt they lie."""

    def answers(self) -> Iterator[tuple[Start, int, Prediction]]:
        """The predictions and then the revisions, each with its start and its frame."""
        for start, prediction in self.predictions.items():
            yield start, self.frame, prediction
        for start, revised in self.revisions.items():
            for steps, prediction in revised.items():
                yield start, start.frames[0] + steps * start.frames.step, prediction


@dataclass(frozen=True)
class Ended:
    """A tracker is through with a clip. With `again`, its frames so far are void and the clip will be redone."""

    clip: Clip
    runner: Runner
    error: Exception | None = None
    again: bool = False


@dataclass(eq=False)
class _Lane:
    """A clip under way."""

    clip: Clip
    source: Generator[Decoded, None, None]
    tracks: dict[Runner, dict[Start, Any]]
    """For each tracker that is still going, its tracks that are under way."""
    last_frames: dict[Runner, int]
    encoded: deque[tuple[Decoded, dict[Hashable, tuple[Any, Share]]]] = field(default_factory=deque)
    unreadable: Exception | None = None
    """Why there are no more frames."""

    def waiting_runners(self) -> list[Runner]:
        """The trackers that follow more frames than have been encoded."""
        frames = {decoded.index for decoded, _ in self.encoded}
        return [runner for runner in self.tracks if self.last_frames[runner] not in frames]


@dataclass(frozen=True)
class _Move:
    lane: _Lane
    start: Start
    step: Step
    event: Tracked


class Loop:
    """Runs clips and reports as it goes.

    A fault ends only the tracker and clip that it belongs to, and that tracker's other clips of the same tag. If it
    strikes a batch of several, they are redone one by one. Running out of memory halves the batches and redoes the
    clips under way. An error that breaks the device ends all of its batch, and is the caller's to deal with.
    """

    def __init__(self, batching: Batching) -> None:
        self.batching = batching
        self._waiting: deque[Clip] = deque()
        self._lanes: list[_Lane] = []
        self._events: deque[Tracked | Ended] = deque()
        self._ran_out_of_memory = False

    def run(self, clips: list[Clip]) -> Generator[Tracked | Ended, None, None]:
        self._waiting.extend(clips)
        try:
            while self._waiting or self._lanes:
                self._admit()
                for lane in self._lanes:
                    if lane.tracks and not lane.encoded:
                        self._encode(lane)
                self._step([lane for lane in self._lanes if lane.tracks])
                self._encode_ahead()
                self._retire()
                while self._events:
                    yield self._events.popleft()
        finally:
            for lane in self._lanes:
                for runner in list(lane.tracks):
                    self._end(lane, runner)
                lane.source.close()
            self._lanes.clear()
            self._waiting.clear()
            self._events.clear()

    def _admit(self) -> None:
        while len(self._lanes) < self.batching.sequences:
            taken = {runner for lane in self._lanes for runner in lane.tracks if runner.one_at_a_time}
            clip = next((clip for clip in self._waiting if taken.isdisjoint(clip.runners)), None)
            if clip is None or (self._lanes and (clip.alone or self._lanes[0].clip.alone)):
                return
            self._waiting.remove(clip)
            # Of the trackers with one key, the first prepares and encodes for all.
            preparers = {runner.encoder_key: runner.prepare for runner in reversed(clip.runners)}
            lanes = min(len(self._lanes) + 1 + len(self._waiting), self.batching.sequences)
            threads = max(min(cores() // lanes, 16), self.batching.frames, 2)
            orders = {offline: clip.order(offline=offline) for offline in {runner.offline for runner in clip.runners}}
            source = decode_ahead(clip.frames, max(orders.values(), key=len), clip.size, preparers, threads)
            last_frames = {runner: orders[runner.offline][-1] for runner in clip.runners}
            self._lanes.append(_Lane(clip, source, {runner: {} for runner in clip.runners}, last_frames))

    def _retire(self) -> None:
        for lane in [lane for lane in self._lanes if not lane.tracks]:
            lane.source.close()
            lane.encoded.clear()
            self._lanes.remove(lane)
        if self._ran_out_of_memory:
            release_cached_memory()
            self._ran_out_of_memory = False

    def _encode_ahead(self) -> None:
        """Give a GPU a batch to encode while the host stores the answers and launches the next step.

        Only the lane with the fewest frames in hand gets one, so that the lanes' batches spread over the steps.
        """
        short = [lane for lane in self._lanes if 0 < len(lane.encoded) < self.batching.frames]
        if wanting := [lane for lane in short if lane.waiting_runners() and not lane.unreadable]:
            self._encode(min(wanting, key=lambda lane: len(lane.encoded)))

    def _encode(self, lane: _Lane) -> None:
        batch: list[Decoded] = []
        try:
            with ExitStack() as stack:
                for runner in lane.tracks:
                    stack.enter_context(runner.preparing())
                batch.extend(islice(lane.source, self.batching.frames))
        except Exception as error:
            lane.unreadable = error
        if not batch:
            if not lane.encoded:  # Only now, since some trackers may not need the frame that cannot be read.
                for runner in list(lane.tracks):
                    self._end(lane, runner, lane.unreadable)
            return
        waiting = lane.waiting_runners()
        results: list[dict[Hashable, tuple[Any, Share]]] = [{} for _ in batch]
        lane.encoded.extend(zip(batch, results, strict=True))
        for key in dict.fromkeys(runner.encoder_key for runner in waiting):
            users = [runner for runner in waiting if runner.encoder_key == key and runner in lane.tracks]
            if not users:
                continue
            encoder = next(runner for runner in lane.clip.runners if runner.encoder_key == key)
            with self._blame([(lane, runner) for runner in users], shared=True):
                inputs = [decoded.inputs.pop(key) for decoded in batch]
                for item in inputs:
                    if isinstance(item, Exception):
                        raise item
                features, time = encoder.encode(inputs)
                for by_key, item in zip(results, features, strict=True):
                    by_key[key] = item, Share(time, 1 if encoder.one_at_a_time else len(batch))

    def _step(self, lanes: list[_Lane]) -> None:
        """Move every lane on by one frame."""
        events: list[tuple[_Lane, Tracked]] = []
        all_moves: list[_Move] = []
        for lane in lanes:
            decoded, by_key = lane.encoded.popleft()
            for runner in list(lane.tracks):
                if runner not in lane.tracks:
                    continue
                features, cost = by_key[runner.encoder_key]
                decode_seconds = decoded.seconds[runner.encoder_key]
                event = Tracked(lane.clip, runner, decoded.index, decoded.size, decode_seconds, [cost])
                events.append((lane, event))
                with self._blame([(lane, runner)]):
                    all_moves += self._moves(lane, event, features)
        for moves in _compatible(all_moves):
            while moves := [move for move in moves if move.event.runner in move.lane.tracks]:
                count = self.batching.tracks
                batch, moves = moves[:count], moves[count:]
                self._advance(batch)
        for lane, event in events:
            if event.runner in lane.tracks:
                with self._blame([(lane, event.runner)]):
                    self._conclude(lane, event)
            if event.runner in lane.tracks:
                self._events.append(event)
                if event.frame == lane.last_frames[event.runner]:
                    self._end(lane, event.runner)

    def _moves(self, lane: _Lane, event: Tracked, features: Any) -> list[_Move]:
        """Begin the tracks that start on this frame, and list the steps of the others."""
        clip, runner, moves = lane.clip, event.runner, []
        for start in clip.starts:
            if event.frame == start.frames[0]:
                prompt, length = start.prompt(event.size, len(clip.frames)), start.remaining(len(clip.frames))
                track, prediction, time = runner.begin(features, prompt, length, event.size)
                lane.tracks[runner][start], event.predictions[start] = track, prediction
                event.costs.append(Share(time, 1))
            elif start in lane.tracks[runner] and event.frame in start.shown(offline=runner.offline):
                truth = clip.truth(start.object, event.frame, event.size) if runner.oracle and clip.truth else None
                moves.append(_Move(lane, start, Step(lane.tracks[runner][start], features, truth), event))
        return moves

    def _advance(self, batch: list[_Move]) -> None:
        runners = list(dict.fromkeys(move.event.runner for move in batch))
        leader = next((runner for runner in runners if runner.workspace), runners[0])
        with self._blame(list(dict.fromkeys((move.lane, move.event.runner) for move in batch))):
            steps, sizes = [move.step for move in batch], [move.event.size for move in batch]
            predictions, time = leader.advance(steps, sizes, all_own=len(runners) == 1)
            for move, prediction in zip(batch, predictions, strict=True):
                move.event.predictions[move.start] = prediction
                move.event.costs.append(Share(time, len(batch)))

    def _conclude(self, lane: _Lane, event: Tracked) -> None:
        """Ask an offline tracker for its revisions, and end the tracks whose last frame this is."""
        runner, tracks = event.runner, lane.tracks[event.runner]
        for start in event.predictions:
            followed = start.shown(offline=runner.offline)
            seen, final = followed.index(event.frame) + 1, event.frame == followed[-1]
            if runner.offline and seen > 1:
                event.revisions[start], time = runner.revise(tracks[start], seen, event.size, final=final)
                event.costs.append(Share(time, 1))
            if final:
                runner.end(tracks.pop(start))

    @contextmanager
    def _blame(self, members: list[tuple[_Lane, Runner]], *, shared: bool = False) -> Iterator[None]:
        """Deal with a fault in work for `members`. If the work is `shared`, it would fail for each of them alone."""
        try:
            yield
        except Exception as error:
            self._ran_out_of_memory |= is_out_of_memory(error)
            if breaks_device(error):  # Nothing can be redone here. The likeliest cause, a user's code, is told first.
                for lane, runner in sorted(members, key=lambda member: member[1].workspace is None):
                    self._end(lane, runner, error)
                return
            if is_out_of_memory(error) and self.batching != Batching():
                self.batching = self.batching.halved()
                for lane in reversed(self._lanes):
                    self._redo(lane, list(lane.tracks), alone=lane.clip.alone)
                return
            for lane, runner in members:
                crowded = is_out_of_memory(error) and len(lane.clip.runners) > 1
                if crowded or (len(members) > 1 and not shared):
                    self._redo(lane, [runner], alone=True)
                else:
                    self._end(lane, runner, error)

    def _redo(self, lane: _Lane, runners: list[Runner], *, alone: bool) -> None:
        for runner in runners:
            self._end(lane, runner, again=True)
        if runners:
            self._waiting.appendleft(replace(lane.clip, runners=runners, alone=alone))

    def _end(self, lane: _Lane, runner: Runner, error: Exception | None = None, *, again: bool = False) -> None:
        for track in lane.tracks.pop(runner).values():
            try:
                runner.end(track)
            except Exception as late_error:
                error = error or late_error
        if again:
            error = None
        elif error:
            self._withdraw(runner, lane.clip.tag)
        self._events.append(Ended(lane.clip, runner, error, again))

    def _withdraw(self, runner: Runner, tag: Any) -> None:
        """Take a tracker out of the waiting clips of one tag."""
        clips = [
            replace(clip, runners=[other for other in clip.runners if other is not runner]) if clip.tag is tag else clip
            for clip in self._waiting
        ]
        self._waiting = deque(clip for clip in clips if clip.runners)


def _compatible(moves: list[_Move]) -> list[list[_Move]]:
    """Groups that can share a batch. A call runs in one workspace, and the built-in trackers join any."""
    by_key: dict[Hashable, dict[Hashable, list[_Move]]] = {}
    for move in moves:
        runner = move.event.runner
        by_key.setdefault(runner.batch_key, {}).setdefault(runner.workspace, []).append(move)
    groups = []
    for by_workspace in by_key.values():
        built_in = by_workspace.pop(None, [])
        first, *others = list(by_workspace.values()) or [[]]
        groups += [built_in + first, *others]
    return groups
