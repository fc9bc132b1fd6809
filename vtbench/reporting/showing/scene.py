"""What `show` draws on a sequence's frames: the truth and the trackers' answers, in which panel and which colour."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.masks import Region
from vtbench.data.sequence import Sequence, Target
from vtbench.reporting.drawing import TRUTH_COLOUR, Mark, is_small
from vtbench.reporting.styles import Style
from vtbench.running.prefetch import decode_ahead
from vtbench.store.record import Track

_NO_BOX = np.full(4, np.nan)
_STRONG_AND_PALE = [to_hex(colormaps["tab20"](index)) for index in range(20)]
_OBJECT_COLOURS = _STRONG_AND_PALE[::2] + _STRONG_AND_PALE[1::2]


@dataclass(frozen=True)
class Method:
    """A tracker as it is shown."""

    name: str
    style: Style
    tracks: list[Track]

    def answers(self, frame: int) -> list[tuple[Track, int]]:
        """A track and its row for each object that is followed on the frame: that of its first start to get there."""
        by_object: dict[int, tuple[Track, int]] = {}
        for track in self.tracks:
            if (row := track.row(frame)) is not None:
                by_object.setdefault(track.object, (track, row))
        return list(by_object.values())


@dataclass(frozen=True)
class Panel:
    """One picture of each frame: a row of a figure."""

    title: str
    methods: list[Method]
    """Empty for the panel that has the true masks alone."""


@dataclass(frozen=True)
class Key:
    """An entry of the legend."""

    text: str
    colour: str
    dashes: tuple[float, ...] = ()


@dataclass(frozen=True)
class Shot:
    """A decoded frame."""

    index: int
    name: str
    pixels: np.ndarray
    focus: np.ndarray | None
    """The box to magnify, if any."""

    @property
    def size(self) -> Size:
        return self.pixels.shape[0], self.pixels.shape[1]


@dataclass
class Scene:
    sequence: Sequence
    methods: list[Method]
    overlay: bool
    """Whether all trackers share one panel."""
    zoom: bool | None
    """None magnifies a single small object."""

    @property
    def _by_object(self) -> bool:
        """Whether colours tell the objects apart. They need not tell the trackers apart where each has a panel."""
        return len(self.sequence.targets) > 1 and not (self.overlay and len(self.methods) > 1)

    def panels(self, *, truth_apart: bool) -> list[Panel]:
        """With `truth_apart`, true masks get a panel of their own too."""
        if self.overlay:
            return [Panel("", self.methods)]
        truth = [Panel("Ground truth", [])] if truth_apart and self.sequence.truth == "masks" else []
        return truth + [Panel(method.name, [method]) for method in self.methods]

    def legend(self, indices: list[int]) -> list[Key]:
        """For these frames."""
        keys = []
        if set(indices).intersection(self.sequence.annotated_frames):
            keys.append(Key("Prompt" if self.sequence.truth == "none" else "Ground truth", TRUTH_COLOUR))
        if not self._by_object:
            return keys + [Key(method.name, method.style.colour, self._dashes(method)) for method in self.methods]
        if len(self.sequence.targets) > len(_OBJECT_COLOURS):
            return [*keys, Key("Objects, each in a colour", _OBJECT_COLOURS[0])]
        whose = f"{self.methods[0].name}, object" if self.overlay else "Object"
        return keys + [Key(f"{whose} {number}", colour) for number, colour in self._object_colours.items()]

    def shots(self, indices: list[int]) -> Iterator[Shot]:
        """The `indices` must rise."""
        source, path, zoom = self.sequence.frames.select(indices), self._path(), self.zoom
        for decoded in decode_ahead(source, range(len(source)), None, {"": lambda frame: frame}, threads=2):
            pixels, index = decoded.inputs[""], indices[decoded.index]
            if zoom is None:  # Decided once, since it takes the whole path.
                zoom = len(self.sequence.targets) == 1 and is_small(path, pixels)
            yield Shot(index, source.names[decoded.index], pixels, path[index] if zoom else None)

    def marks(self, panel: Panel, shot: Shot) -> list[Mark]:
        """The truth comes last, so that no answer hides it."""
        if not panel.methods:
            return [
                replace(self._truth(target, shot), colour=self._true_mask_colour(target), filled=True)
                for target in self.sequence.targets
            ]
        answers = [
            self._answer(method, track, row, shot)
            for method in panel.methods
            for track, row in method.answers(shot.index)
        ]
        return answers + [self._truth(target, shot) for target in self.sequence.targets]

    def remark(self, panel: Panel, shot: Shot) -> str:
        """Why a panel lacks the marks that one would look for."""
        if not panel.methods:
            return "" if any(target.annotated[shot.index] for target in self.sequence.targets) else "not annotated"
        answers = [answer for method in panel.methods for answer in method.answers(shot.index)]
        if not any(track.given[row] for track, row in answers):
            return "not tracked"
        return "" if any(boxes.present(track.boxes[row]) for track, row in answers) else "nothing found"

    def _truth(self, target: Target, shot: Shot) -> Mark:
        if shot.index in target.masks:
            return Mark(TRUTH_COLOUR, _NO_BOX, target.region(shot.index, shot.size), filled=False)
        return Mark(TRUTH_COLOUR, target.boxes[shot.index])

    def _true_mask_colour(self, target: Target) -> str:
        return self._object_colours[target.id] if self._by_object else TRUTH_COLOUR

    def _answer(self, method: Method, track: Track, row: int, shot: Shot) -> Mark:
        """A mask has its box too, unless it is the mask that is scored."""
        colour = self._object_colours[track.object] if self._by_object else method.style.colour
        code = track.masks[row]
        box = _NO_BOX if code and self.sequence.truth == "masks" else track.boxes[row]
        region = Region.decode(code, shot.size) if code else None
        is_alone = not self.overlay or len(self.methods) == 1  # Several fills would mix into one colour.
        if not is_alone and boxes.present(box):
            region = None
        return Mark(colour, box, region, filled=is_alone, dashes=self._dashes(method))

    def _dashes(self, method: Method) -> tuple[float, ...]:
        """Where trackers share a panel, dashes let one line show through another, and tell them apart in grey."""
        return method.style.dashes if self.overlay and len(self.methods) > 1 else ()

    @cached_property
    def _object_colours(self) -> dict[int, str]:
        numbers = [target.id for target in self.sequence.targets]
        return {number: _OBJECT_COLOURS[place % len(_OBJECT_COLOURS)] for place, number in enumerate(numbers)}

    def _path(self) -> np.ndarray:
        """Where to magnify on each frame: the first object's truth or, without labels, the first tracker's box."""
        known = self.sequence.targets[0].boxes.copy()
        if self.sequence.truth == "none":
            track = self.methods[0].tracks[0]
            found = boxes.present(track.boxes)
            known[track.frames[found]] = track.boxes[found]
        seen = np.flatnonzero(boxes.present(known))
        return np.stack([np.interp(np.arange(len(known)), seen, corner) for corner in known[seen].T], 1)
