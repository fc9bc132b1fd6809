"""The VOT toolkit's layouts, old and new, with one object or several."""

from pathlib import Path

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frames import ImageFrames
from vtbench.data.masks import Region
from vtbench.data.sequence import Sequence, Target, TruthKind
from vtbench.io.finding import PathsIn, files_by_stem, find, image_names_in, images_in, subfolders
from vtbench.io.labels.region_files import read_value_file
from vtbench.io.labels.regions import NO_CODE, UNKNOWN, Shapes, read_shapes
from vtbench.io.labels.text import read_flags
from vtbench.io.names import last_number, natural_key
from vtbench.io.reading import read_names
from vtbench.plugins.dataset import Dataset, Entry
from vtbench.support.errors import InputError
from vtbench_datasets.common import frames_for_lines, listed

_OBJECT_PREFIX = "groundtruth_"
_SCORED_TAG = "evaluation"
"""Where a sequence has this tag, only the frames that carry it are scored."""


class VotLayout(Dataset):
    layout = "list.txt and <sequence>/{color,groundtruth.txt}"
    names_objects = False
    """Whether each object may have a file of its own, `groundtruth_<object>.txt`."""

    def scan(self) -> list[Entry]:
        base = find(self.root, getattr(self.options, "edition", None) or "sequences") or self.root
        file = find(base, "list.txt")
        folders = [folder for folder in subfolders(base) if self._label_files(folder)]
        names = read_names(file) if file else None
        # A list that names nothing here belongs to some other data.
        entries = listed(names, folders)
        return entries if any(entry.location for entry in entries) else listed(None, folders)

    def _label_files(self, folder: Path) -> dict[str, Path]:
        """By the objects' names. One that begins with `_` is no object, and `groundtruth.txt` has none."""
        files = files_by_stem(folder, (".txt",)) if self.names_objects else {}
        stems = sorted((stem for stem in files if stem.casefold().startswith(_OBJECT_PREFIX)), key=natural_key)
        named = {name: files[stem] for stem in stems if not (name := stem[len(_OBJECT_PREFIX) :]).startswith("_")}
        if named:
            return named
        return {"": file} if (file := find(folder, "groundtruth.txt")) else {}

    def load(self, entry: Entry) -> Sequence:
        folder: Path = entry.location
        files, rotation = self._label_files(folder), self.options.rotation
        place = find(folder, "color") or folder
        images = image_names_in(place)
        frames = ImageFrames(list(images), PathsIn(place, list(images.values())), rotation)
        size = frames.select([0]).size() if images else _stated_size(folder)
        labels = {name: read_shapes(file, size) for name, file in files.items()}
        longest = max(labels, key=lambda name: len(labels[name]))
        prompts_only = len(images) > 1 and all(_is_prompt(shapes) for shapes in labels.values())
        length = max(len(labels[longest]), len(images) if prompts_only else 0)
        if length != len(images):
            frames = frames_for_lines(images_in(place), length, files[longest], rotation, digits=8)

        tags = files_by_stem(folder, (".tag",)) | files_by_stem(folder, (".label",))
        targets, anchors = _targets(labels, length), _anchors(folder, length)
        for target in targets:
            target.anchors = anchors
        if file := find(folder, "first_frame_segm.txt"):
            targets[0].prompt_mask = _prompt_mask(file, size)
        if self.names_objects and not prompts_only:
            _leave_out(targets, find(folder, f"{_OBJECT_PREFIX}_ignore.txt"), tags.pop(_SCORED_TAG, None), size)
        labelled_by: TruthKind = "masks" if any(shapes.is_mask.any() for shapes in labels.values()) else "boxes"
        return Sequence(
            entry.name,
            frames,
            targets,
            "none" if prompts_only else labelled_by,
            size=size,
            attributes=tuple(sorted(name for name, path in tags.items() if read_flags(path).any())),
            tracked_to_end=True,
        )


def _stated_size(folder: Path) -> Size | None:
    file = find(folder, "sequence")
    stated = {}
    for line in read_names(file) if file else []:
        key, _, value = line.partition("=")
        stated[key] = value
    height, width = stated.get("height", ""), stated.get("width", "")
    return (int(height), int(width)) if height.isdecimal() and width.isdecimal() else None


def _is_prompt(shapes: Shapes) -> bool:
    """Whether a file has nothing to score: all lines but one say "unknown"."""
    return np.count_nonzero(shapes.codes != UNKNOWN) == 1


def _targets(labels: dict[str, Shapes], length: int) -> list[Target]:
    """Objects keep the numbers in their names, if those tell them apart. As in the toolkit, a lone one has no name."""
    numbers = [last_number(name) or 0 for name in labels]
    if len(set(numbers)) < len(numbers) or not all(0 < number < 2**31 for number in numbers):
        numbers = list(range(1, len(labels) + 1))
    targets = []
    for number, (name, shapes) in zip(numbers, labels.items(), strict=True):
        target = Target.unannotated(number, length)
        target.name = name if len(labels) > 1 else ""
        target.boxes[: len(shapes)], target.annotated[: len(shapes)] = shapes.boxes, shapes.codes != UNKNOWN
        target.masks = shapes.rasters
        target.empty_regions = set(np.flatnonzero((shapes.codes == NO_CODE) & ~boxes.present(shapes.boxes)).tolist())
        targets.append(target)
    return targets


def _anchors(folder: Path, length: int) -> dict[int, int]:
    file = find(folder, "anchor.value")
    directions = np.sign(np.nan_to_num(read_value_file(file).filled(0))) if file else np.zeros(0)
    anchors = {frame: int(directions[frame]) for frame in np.flatnonzero(directions).tolist()}
    if anchors and max(anchors) >= length:
        raise InputError(f"{file}: has an anchor on line {max(anchors) + 1}, but there are {length} frames")
    return anchors


def _prompt_mask(file: Path, size: Size | None) -> bytes:
    mask = read_shapes(file, size).rasters.get(0)
    if mask is None:
        raise InputError(f"{file}: holds no mask to start from")
    return mask


def _leave_out(targets: list[Target], ignore: Path | None, scored_tag: Path | None, size: Size | None) -> None:
    """The pixels and the frames that are not to be scored. Such a frame may still be a prompt."""
    ignored = {}
    if ignore and size:
        regions = read_shapes(ignore, size)
        for frame in np.flatnonzero(boxes.present(regions.boxes)).tolist():
            ignored[frame] = regions.rasters.get(frame) or Region.of_box(regions.boxes[frame], size).encode()
    tagged = np.flatnonzero(read_flags(scored_tag) == 1) if scored_tag else None
    for target in targets:
        target.ignored = ignored
        if tagged is not None:
            target.annotated &= np.isin(np.arange(len(target.annotated)), tagged)
