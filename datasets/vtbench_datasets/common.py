"""What the readers share: pairing frames with labels, and choosing a split."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frames import Frames, ImageFrames, Rotation, dimensions
from vtbench.data.masks import Region, Window
from vtbench.data.sequence import Sequence, Target
from vtbench.io.labels.label_images import object_ids, read_binary, read_labels
from vtbench.io.labels.mask_sequences import MaskSequence
from vtbench.io.labels.text import read_flags
from vtbench.io.names import last_number, natural_key, pair_by_name
from vtbench.plugins.dataset import DatasetOptions, Entry
from vtbench.support import limits
from vtbench.support.errors import InputError
from vtbench.support.machine import cores


class DownloadOptions(DatasetOptions):
    unlabelled = frozenset({"mirror"})
    mirror: str | None = Field(None, description="an address to download the same files from instead")

    def address(self, url: str) -> str:
        return f"{self.mirror.rstrip('/')}/{url.split('/')[-1]}" if self.mirror else url


def listed(names: list[str] | None, folders: list[Path]) -> list[Entry]:
    """An entry for each name of a split's list, in any letter case; without a list, for each folder."""
    on_disk = {folder.name.casefold(): folder for folder in folders}
    wanted = [folder.name for folder in folders] if names is None else dict.fromkeys(names)
    return [Entry(name, location=on_disk.get(name.casefold())) for name in wanted]


def frames_for_lines(
    images: dict[str, Path], lines: int, labels: Path, rotation: Rotation, digits: int, first: int = 1
) -> ImageFrames:
    """Frames for a file with a line each. If some are missing, the numbers of the others say which lines are theirs.

    `first` is the number of the first frame in the dataset's own layout, and `digits` how many its names have.
    """
    if len(images) == lines:
        return ImageFrames(list(images), list(images.values()), rotation)
    numbers = [last_number(stem) for stem in images]
    if numbers and numbers[0] is not None and numbers[0] < first:
        first = min(numbers[0], 1)
    if (
        len(images) > lines
        or len(set(numbers)) < len(numbers)
        or not all(n is not None and n < first + lines for n in numbers)
    ):
        raise InputError(f"{labels}: has {lines} lines for {len(images)} frames")
    stems = dict(zip(numbers, images, strict=True))
    names = [stems.get(number) or str(number).zfill(digits) for number in range(first, first + lines)]
    return ImageFrames(names, [images.get(name) for name in names], rotation, ".jpg")


def frames_for_prompt(
    images: dict[str, Path], labels: Path, rotation: Rotation, digits: int, first: int = 1
) -> ImageFrames:
    """Frames for a file that holds only the first box. Their numbers alone tell that some in between are missing."""
    last = last_number(next(reversed(images), "")) or 0
    count = max(len(images), last - first + 1, 1)
    if count > limits.SEQUENCE_FRAMES:
        raise InputError(f"{labels}: the frame number {last} is past the limit of {limits.SEQUENCE_FRAMES:,} frames")
    return frames_for_lines(images, count, labels, rotation, digits, first)


def frames_for_names(images: dict[str, Path], named: list[str], rotation: Rotation, suffix: str) -> ImageFrames:
    """The frames on disk, and those that the labels name but the disk lacks."""
    paths = {stem.casefold(): path for stem, path in images.items()}
    names = sorted(({stem.casefold(): stem for stem in [*images, *named]}).values(), key=natural_key)
    return ImageFrames(names, [paths.get(name.casefold()) for name in names], rotation, suffix)


def box_target(found: np.ndarray, known: np.ndarray, frames: int, labels: Path, object_id: int = 1) -> Target:
    """A target from the lines of a box file, which may be fewer than the frames.

    `found` has the shape (lines, 4), as (x0, y0, x1, y1), and `known` is bool of shape (lines,).
    """
    if known.any() and not boxes.present(found[np.argmax(known)]):
        raise InputError(f"{labels}: the first box is empty, so there is nothing to start from")
    target = Target.unannotated(object_id, frames)
    target.boxes[: len(found)], target.annotated[: len(found)] = found, known
    return target


def flags_for_lines(file: Path, lines: int) -> np.ndarray:
    """A number for each line of a box file."""
    flags = read_flags(file)
    if len(flags) != lines:
        raise InputError(f"{file}: has {len(flags)} flags for {lines} boxes")
    return flags


def published_target(written: np.ndarray, absent: np.ndarray, frames: int, labels: Path) -> Target:
    """As `box_target`, for a benchmark's boxes as they are written, of which some may have no area.

    `absent` is bool of shape (lines,). The first box is the prompt, whatever its flag.
    """
    absent = np.append(False, absent[1:])
    found, known = boxes.without_empty(written), ~np.isnan(written).any(1)
    without_area = known & ~boxes.present(found) & ~absent
    found[absent] = np.nan
    target = box_target(found, known, frames, labels)
    target.other_boxes = {frame: [boxes.as_box(written[frame])] for frame in np.flatnonzero(without_area).tolist()}
    return target


def flagged_attributes(file: Path | None, names: tuple[str, ...]) -> tuple[str, ...]:
    """From a file with a flag for each of the names."""
    flags = read_flags(file).tolist() if file else []
    return tuple(name for name, flag in zip(names, flags, strict=False) if flag)


MaskKind = Literal["labels", "binary", "soft", "own"]
"""As a benchmark's toolkit reads them: a value for each object, any value, or the upper half. Or a user's own."""
_Objects = dict[int, tuple[Window, bytes]]
"""The box and the run-length code of each object in one file."""


def _published_masks(paths: list[Path], kind: MaskKind) -> tuple[list[_Objects], list[Size]]:
    def read(path: Path) -> tuple[_Objects, Size]:
        regions: dict[int, Region]
        if kind == "labels":
            regions, size = read_labels(path)
        else:
            only = read_binary(path, soft=kind == "soft")
            regions, size = {1: only}, only.size
        return {value: (region.window, region.encode()) for value, region in regions.items() if region}, size

    with ThreadPoolExecutor(cores()) as pool:
        results = list(pool.map(read, paths))
    ids = object_ids({value for found, _ in results for value in found})
    objects = [{ids[value]: item for value, item in found.items() if value in ids} for found, _ in results]
    return objects, [size for _, size in results]


def _own_masks(paths: list[Path]) -> tuple[list[_Objects], list[Size]]:
    masks = MaskSequence(paths)
    objects = [{key: (patch.window, patch.code) for key, patch in found.items()} for found in masks.objects()]
    return objects, masks.sizes


def mask_targets(masks: dict[int, Path], frames: int, kind: MaskKind) -> tuple[list[Target], Size | None]:
    """Targets from mask files by frame, and their size. Files are read on all cores, and kept only as run lengths."""
    annotated = sorted(masks)
    paths = [masks[frame] for frame in annotated]
    objects, sizes = _own_masks(paths) if kind == "own" else _published_masks(paths, kind)
    for path, size in zip(paths, sizes, strict=True):
        if size != sizes[0]:
            raise InputError(f"{path}: the size is {dimensions(size)}, but the first mask's is {dimensions(sizes[0])}")
    targets = [Target.unannotated(object_id, frames) for object_id in sorted(set().union(*objects))]
    for target in targets:
        target.annotated[annotated] = True
        for frame, found in zip(annotated, objects, strict=True):
            if target.id in found:
                target.boxes[frame], target.masks[frame] = found[target.id]
    return targets, next(iter(sizes), None)


def mask_sequence(entry: Entry, frames: Frames, masks: dict[str, Path], kind: MaskKind) -> Sequence:
    """A sequence labelled by mask files. If each of them only introduces an object, they are prompts, not truth."""
    paired = pair_by_name(frames.names, masks)
    for path in set(masks.values()) - set(paired.values()):
        if last_number(path.stem) is not None:
            raise InputError(f"{path}: no frame has this mask's name or number")
    if masks and not paired:
        raise InputError(f"{min(masks.values())}: no frame has this mask's name, and it has no number")
    targets, size = mask_targets(paired, len(frames), kind)
    prompts_only = len(frames) > len(paired) and {int(target.visible[0]) for target in targets} == set(paired)
    return Sequence(
        entry.name, frames, targets, "none" if prompts_only else "masks", subset=entry.subset, size=size, exclusive=True
    )


def image_mask_sequence(
    entry: Entry, images: dict[str, Path], masks: dict[str, Path], kind: MaskKind, rotation: Rotation
) -> Sequence:
    """As `mask_sequence`, for image files. A mask without its frame stands for a frame that is missing."""
    paired = set(pair_by_name(list(images), masks).values())
    lacking = [stem for stem, path in masks.items() if path not in paired and last_number(stem) is not None]
    return mask_sequence(entry, frames_for_names(images, lacking, rotation, ".jpg"), masks, kind)
