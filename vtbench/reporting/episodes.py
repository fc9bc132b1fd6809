"""Chooses the lasting failures that are shown frame by frame, and their frames, within a budget."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from vtbench.data.choices import Choice
from vtbench.data.sequence import Sequence
from vtbench.scoring.lasting import LastingFailure
from vtbench.scoring.scored import ScoredTrack, Scoring
from vtbench.store.record import Record, Track
from vtbench.store.results import Sources
from vtbench.support.errors import InputError

_LEAD_UP = 2
"""The frames that are shown before a failure's first."""
_SPREAD = 3
"""Of a failure that is too long to show whole: the frames that are spread over all but its beginning."""
_FEWEST_STEPS, _MOST_STEPS = 8, 40
_FEWEST_PICTURES, _MOST_PICTURES = 96, 320
_PIXELS = 120_000_000
"""Between those two, as many frames are decoded as have this many pixels, since that is where the time goes."""
_SEQUENCES = 48
"""That are opened for their frames."""
_EPISODES = 600
_BOXES = 40_000
_CHOICES = 1500
_ROWS = 100_000
"""Of the result files that are read again, for their choices and masks."""
_ROWS_A_FILE = 800
"""Opening a file takes as long as reading this many."""

Clip = tuple[str, int]
"""A sequence's key and its length, since a partial result numbers the frames otherwise than a whole one."""
Scene = tuple[Clip, int, int]
"""With the object and the start. All trackers' tracks of one scene are shown together."""


def clip_of(scored: ScoredTrack) -> Clip:
    return scored.info.key, scored.info.length


def scene_of(scored: ScoredTrack) -> Scene:
    return clip_of(scored), scored.track.object, scored.track.repeat


def same_track(record: Record, scored: ScoredTrack) -> Track:
    """Of a result that has been read again."""
    start = scored.track.object, scored.track.repeat
    return next(track for track in record.tracks if (track.object, track.repeat) == start)


@dataclass(eq=False)
class Episode:
    """A lasting failure as it is shown. All frames are indices into the sequence."""

    failure: LastingFailure
    steps: list[int]
    """The frames that one steps through, in the order of following."""
    stored: Track | None = None
    """The track with its masks and choices, if the budget has allowed to read them."""
    choices: dict[int, Choice] = field(default_factory=dict)
    """By frame."""
    sequence: Sequence | None = None
    """If it has pictures."""
    pictured: set[int] = field(default_factory=set)

    @property
    def first_frame(self) -> int:
        return int(self.failure.scored.track.frames[self.failure.row(self.failure.first)])

    @property
    def first_choice(self) -> Choice | None:
        return self.choices.get(self.first_frame)

    def remembered(self, choice: Choice | None) -> list[int]:
        """The frames of a choice's memories, each once and in the order of following."""
        followed = self.failure.scored.track.followed
        return sorted({frame for frame in choice.memories if frame in followed}, key=followed.index) if choice else []

    def main_frames(self) -> set[int]:
        """The steps, and what the first lost frame remembers."""
        return {*self.steps, *self.remembered(self.first_choice)}

    def frames(self) -> set[int]:
        """The steps, and all that they remember."""
        return set(self.steps).union(*map(self.remembered, self.choices.values()))


def most_telling_first(failures: list[LastingFailure]) -> list[LastingFailure]:
    """The sequences take turns, and within one the trackers. Failures with candidates go first, and then long ones."""

    def in_turns(items: list[LastingFailure], owners: list[object]) -> list[LastingFailure]:
        seen, turns = Counter[object](), {}
        for item, owner in zip(items, owners, strict=True):
            turns[item] = seen[owner]
            seen[owner] += 1
        return sorted(items, key=turns.__getitem__)

    ordered = sorted(failures, key=lambda item: (item.split is None, -len(item.lost)))
    ordered = in_turns(ordered, [(item.scored.info.key, item.scored.tracker) for item in ordered])
    return in_turns(ordered, [item.scored.info.key for item in ordered])


def choose_episodes(
    scoring: Scoring, failures: list[LastingFailure], sources: Sources | None, share: float
) -> list[Episode]:
    """The most interesting first. Without `sources` none has pictures. `share` scales the budget."""
    if not failures:
        return []
    failures = most_telling_first(failures)[: round(share * _EPISODES)]
    pixels = max(height * width for height, width in {item.scored.info.size or (1, 1) for item in failures})
    pictures = round(share * np.clip(_PIXELS // pixels, _FEWEST_PICTURES, _MOST_PICTURES))
    beginnings = {(item.scored.info.key, item.name(item.first)) for item in failures}
    length = int(np.clip(pictures // len(beginnings), _FEWEST_STEPS, _MOST_STEPS))
    budget, episodes = _Budget(scoring, sources, share, pictures), []
    for failure in failures:
        episode = Episode(failure, _steps(failure, length))
        if budget.admit(episode):
            episodes.append(episode)
    for episode in episodes:  # What is left goes to the frames that the later steps remember.
        if episode.sequence:
            budget.add_pictures(episode, episode.frames())
    return episodes


def _steps(failure: LastingFailure, length: int) -> list[int]:
    """From a little before the failure to the frame after it."""
    places = np.arange(max(failure.first - _LEAD_UP, 0), failure.last + 1 + failure.recovers)
    if len(places) > length:
        unbroken = length - _SPREAD
        spread = np.linspace(unbroken - 1, len(places) - 1, _SPREAD + 1)[1:].round().astype(int)
        places = np.concatenate([places[:unbroken], places[spread]])
    return failure.scored.track.frames[failure.scored.rows[places]].tolist()


class _Budget:
    """Gives each episode its boxes, choices and pictures, as long as they last. What episodes share is paid once."""

    def __init__(self, scoring: Scoring, sources: Sources | None, share: float, pictures: int) -> None:
        self._owners = {results.label: results for results in scoring.results}
        self._sources, self._share, self._most_pictures = sources, share, pictures
        self._steps: set[tuple[Scene, int]] = set()
        self._pictures: set[tuple[Clip, int]] = set()
        self._sequences: dict[Clip, Sequence | None] = {}
        self._records: dict[tuple[str, str], Record] = {}
        self._choices = self._rows = 0

    def admit(self, episode: Episode) -> bool:
        failure = episode.failure
        scene = scene_of(failure.scored)
        new = {(scene, frame) for frame in episode.steps} - self._steps
        if (len(self._steps) + len(new)) * len(self._owners) > self._share * _BOXES:
            return False
        self._steps |= new
        if failure.split is not None and self._choices < self._share * _CHOICES:
            self._add_stored(episode)
        self.add_pictures(episode, episode.main_frames())
        if episode.sequence and episode.sequence.truth == "masks" and not episode.stored:
            self._add_stored(episode)
        return True

    def _add_stored(self, episode: Episode) -> None:
        scored = episode.failure.scored
        key = scored.tracker, scored.info.key
        if key not in self._records:
            if self._rows > self._share * _ROWS:
                return
            self._records[key] = self._owners[scored.tracker].with_masks(scored.info.key)
            self._rows += _ROWS_A_FILE + sum(len(track.frames) for track in self._records[key].tracks)
        episode.stored = track = same_track(self._records[key], scored)
        rows = {frame: track.followed.index(frame) for frame in episode.steps}
        episode.choices = {frame: choice for frame, row in rows.items() if (choice := track.choices.get(row))}
        self._choices += len(episode.steps)

    def add_pictures(self, episode: Episode, frames: set[int]) -> None:
        """All of the `frames` that are on disk, or none."""
        clip = clip_of(episode.failure.scored)
        new = {(clip, frame) for frame in frames} - self._pictures
        if len(self._pictures) + len(new) > self._most_pictures:
            return
        if sequence := self._sequence(episode.failure.scored):
            on_disk = sequence.frames.on_disk()
            if on_disk[episode.first_frame]:
                episode.sequence, episode.pictured = sequence, {frame for frame in frames if on_disk[frame]}
                self._pictures |= {(clip, frame) for frame in episode.pictured}

    def _sequence(self, scored: ScoredTrack) -> Sequence | None:
        clip, owner = clip_of(scored), self._owners[scored.tracker]
        if self._sources and clip not in self._sequences and len(self._sequences) < self._share * _SEQUENCES:
            try:
                self._sequences[clip] = self._sources.sequence(owner.manifest, owner.records[scored.info.key])
            except (InputError, OSError):  # A report does not need the dataset.
                self._sequences[clip] = None
        return self._sequences.get(clip)
