"""What the formats share: the reader's interface, and finding a sequence's files."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.sequence import Sequence
from vtbench.io.finding import files_by_stem, subfolders
from vtbench.io.names import plain_name
from vtbench.store.record import Record, Track
from vtbench.store.results import TrackerResults
from vtbench.support.console import say
from vtbench.support.errors import InputError

_DEPTH = 5
"""How many levels of folders are searched. VOT's `results/<tracker>/baseline/<sequence>/` has four."""


@cache
def normal(name: str) -> str:
    """Toolkits write OTB's second jogger as `Jogging.2`, `Jogging_2` or `Jogging-2`."""
    return re.sub(r"[._-]", "_", name.casefold())


def namesakes(keys: list[str]) -> set[str]:
    """The normal names that several of a dataset's sequences have, so that only their subsets tell them apart."""
    counts = Counter(_own_names(keys))
    return {normal(name) for name, count in counts.items() if count > 1}


def _own_names(keys: list[str]) -> list[str]:
    return [key.split("/")[-1].casefold() for key in keys]


class ResultReader(ABC):
    """Other people's predictions under `path`. `soft` says whether the dataset's protocols score grey maps."""

    suffixes: tuple[str, ...] = ()
    """Of the files that are named after sequences. Without any, folders are."""

    saw_truth = False
    """Whether `fill` has found that the tracker was reset from the truth, which makes it an oracle."""

    def __init__(self, path: Path, keys: list[str], *, soft: bool) -> None:
        """`keys` are those of all the dataset's sequences."""
        self.path, self.soft, self.namesakes = path, soft, namesakes(keys)
        self._sequence_names = set(_own_names(keys))

    def is_anothers(self, written: str, name: str) -> bool:
        """Whether what is `written` in the results is exactly the name of some other sequence than `name`.

        TNL2K has both `SuperMan_video_01-Done` and `SuperMan_video_01_done`.
        """
        return written.casefold() != name.casefold() and written.casefold() in self._sequence_names

    @property
    def planned_by(self) -> str | None:
        """The label of the protocol whose starts the results have. None for one pass from each object's prompt."""
        return None

    def blank_tracks(self, sequence: Sequence) -> list[Track]:
        """The tracks that `fill` is to answer."""
        return [Track.blank(sequence, target) for target in sequence.targets]

    @abstractmethod
    def has(self, subset: str, name: str) -> bool:
        """Whether there are predictions for the sequence."""

    @abstractmethod
    def fill(self, sequence: Sequence, tracks: list[Track]) -> Size | None:
        """Put the predictions into the blank tracks, and return the frame size if it is known.

        A reader that finds repeats appends a track for each.
        """

    @cached_property
    def _index(self) -> dict[str, list[tuple[str, Path]]]:
        """The files or folders, each with its name as it is written, by that name's normal form."""
        index: dict[str, list[tuple[str, Path]]] = {}
        folders = [self.path] if self.path.is_dir() else []
        paths = [] if folders else [(self.path.stem, self.path)]
        for _ in range(_DEPTH):
            for folder in folders:
                if self.suffixes:
                    paths += files_by_stem(folder, self.suffixes).items()
                else:
                    paths.append((folder.resolve().name, folder))
            folders = [child for folder in folders for child in subfolders(folder)]
        for name, path in paths:
            index.setdefault(normal(name), []).append((name, path))
        return index

    def find(self, subset: str, *names: str) -> Path | None:
        """The file or folder of the first name that has one. Of several, the one in the subset's folder."""
        paths: list[Path] = []
        for name in names:
            named = self._index.get(normal(name), [])
            paths = paths or [path for written, path in named if not self.is_anothers(written, name)]
        within = [path for path in paths if normal(subset) in map(normal, path.relative_to(self.path).parts)]
        needs_its_subset = any(f"{normal(names[0])}_".startswith(f"{name}_") for name in self.namesakes)
        if not needs_its_subset:
            within = within or paths
        if len(within) > 1:
            first, second, *_ = within
            raise InputError(f"{first} and {second} both fit {names[0]}; give the folder of one tracker's results")
        return within[0] if within else None


def size_of(sequence: Sequence) -> Size | None:
    return sequence.size or sequence.frames.size()


def takes_only_boxes(sequence: Sequence) -> bool:
    """Whether imported masks become their boxes: where the truth is boxes, as DAM4SAM's authors score DiDi.

    Against polygons, the VOT toolkit scores the masks themselves.
    """
    return sequence.truth == "boxes" and not any(target.masks for target in sequence.targets)


def masks_to_boxes(sequence: Sequence, tracks: list[Track]) -> None:
    if takes_only_boxes(sequence):
        for track in tracks:
            track.masks[:] = [None] * len(track.masks)


def frames_of_lines(sequence: Sequence, lines: int, path: Path) -> np.ndarray:
    """The frames that the lines of a result file are for. They are fewer than the lines if those are cut off."""
    frames = len(sequence.frames)
    first = sequence.first_result_line if lines != frames else 0
    if first + lines <= frames:
        return np.arange(first, first + lines)
    mismatch = f"{path}: has {lines} lines, but {sequence.name} has {frames - first} frames"
    if sequence.lenient_results:
        say(f"{mismatch}. The rest is cut off, as the benchmark's toolkit does.")
        return np.arange(first, frames)
    if sequence.truth == "none" and not sequence.frames.on_disk().any():
        raise InputError(f"{path}: the frames of {sequence.name} are not on disk, and its labels give no length")
    raise InputError(mismatch)


def stored(results: TrackerResults, *, repeats: bool = False) -> Iterator[Record]:
    """With their masks, one at a time, and with each object's first track only.

    `repeats` keeps imported repeats and a protocol's own starts too, but never those of `--starts`.
    """
    for key in results.records:
        record = results.with_masks(key)
        keep_all = repeats and (record.info.imported or results.manifest.planned_by is not None)
        yield Record(record.info, [track for track in record.tracks if keep_all or track.repeat == 0])


def placed(results: TrackerResults, out: Path, *, repeats: bool = False) -> Iterator[tuple[Record, Path, str]]:
    """Each record with its folder and its file name. A name that several subsets have goes into the subset's folder."""
    repeated = namesakes(results.manifest.sequences)
    for record in stored(results, repeats=repeats):
        name = plain_name(record.info.sequence)
        folder = out / plain_name(record.info.subset) if normal(name) in repeated else out
        yield record, folder, name


def answered_frames(record: Record) -> dict[int, str]:
    """The names, by index, of the frames on which any track has an answer."""
    return {int(t.frames[row]): str(t.names[row]) for t in record.tracks for row in np.flatnonzero(t.given)}


def object_name(name: str, track: Track, tracks: list[Track]) -> str:
    return name if all(other.object == track.object for other in tracks) else f"{name}_{track.object}"


def frame_size(record: Record) -> Size:
    if record.info.size is None:
        raise InputError(
            f"{record.info.sequence}: this format needs the frame size, but it was imported without frames"
        )
    return record.info.size


def write_lines(path: Path, track: Track, before: str | None, lines: Iterable[str]) -> None:
    """A line for each frame up to the last that has an answer, with `before` on those before the prompt.

    With None as `before`, the file begins at the prompt. An object without any answer gets no file.
    """
    if not track.given.any():
        return
    last_answer = np.flatnonzero(track.given).max(initial=0)
    answered = list(lines)[: last_answer + 1]
    before_the_prompt = [] if before is None else [before] * int(track.frames[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in before_the_prompt + answered), newline="\n")
