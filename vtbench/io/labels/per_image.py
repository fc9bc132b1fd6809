"""Labels that tools keep image by image, as YOLO and COCO do: which frame an image is, and which object a box."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vtbench.data.boxes import Box
from vtbench.data.frames import Frames
from vtbench.data.masks import Region
from vtbench.data.sequence import Target
from vtbench.io.labels.exports import blank_targets
from vtbench.io.labels.frame_column import numbered_frames, object_numbers
from vtbench.io.names import last_number
from vtbench.io.video import VideoFrames
from vtbench.support.errors import InputError

CVAT_FRAME = re.compile(r"frame_\d{6}")
"""What CVAT calls a video's frames, from 0."""


@dataclass(frozen=True)
class Sighting:
    """One object on one frame."""

    frame: int
    kind: str
    """Its class."""
    track: int | str | None
    box: Box | None
    """None if it is to be ignored."""
    mask: Region | None = None


def image_indices(path: Path, stems: list[str], frames: Frames, first: int | None, advice: str) -> list[int]:
    """The frame of each image: that of its name, else that of its number.

    `first` is the number of the first frame, if the tool's habits tell. `advice` is for when nothing does.
    """
    is_video = isinstance(frames, VideoFrames)
    by_name = {} if is_video else {name.casefold(): index for index, name in enumerate(frames.names)}
    if any(stem.casefold() in by_name for stem in stems):
        if unknown := [stem for stem in stems if stem.casefold() not in by_name]:
            raise InputError(f"{path}: labels the image {unknown[0]}, which is not among the frames")
        indices = [by_name[stem.casefold()] for stem in stems]
    else:
        numbers = [number for stem in stems if (number := last_number(stem)) is not None]
        if len(numbers) < len(stems):
            unnumbered = next(stem for stem in stems if last_number(stem) is None)
            raise InputError(f"{path}: labels the image {unnumbered}, which has neither a frame's name nor a number")
        if first is not None and first <= min(numbers) and max(numbers) < first + len(frames):
            indices = [number - first for number in numbers]
        else:
            indices = numbered_frames(path, numbers, frames.names, is_video=is_video, advice=advice).tolist()
    stem_by_index: dict[int, str] = {}
    for stem, index in zip(stems, indices, strict=True):
        if index in stem_by_index:
            raise InputError(f"{path}: {stem_by_index[index]} and {stem} would be the same frame of one video")
        stem_by_index[index] = stem
    return indices


def sighted_targets(path: Path, sightings: list[Sighting], labelled: np.ndarray, frames: Frames) -> list[Target]:
    """An object for each track id. Without ids there must be just one. `labelled` is bool of shape (frames,)."""
    tracks = [sighting.track for sighting in sightings if sighting.track is not None]
    no_ids = "so nothing says which box is which object. Export the labels with track ids, or as MOT"
    if tracks and len(tracks) < len(sightings):
        frame = next(sighting.frame for sighting in sightings if sighting.track is None)
        raise InputError(f"{path}: a box on frame {frames.names[frame]} has no track id, though others have")
    if not tracks and len({sighting.kind for sighting in sightings}) > 1:
        raise InputError(f"{path}: has boxes of several classes but no track ids, {no_ids}")
    ids = object_numbers(tracks) if tracks else [1] * len(sightings)
    targets, seen = blank_targets(path, ids, labelled), set()
    for object_id, sighting in zip(ids, sightings, strict=True):
        target, frame = targets[object_id], sighting.frame
        if (object_id, frame) in seen:
            fault = f"two boxes of track {sighting.track}" if tracks else f"several boxes but no track ids, {no_ids}"
            raise InputError(f"{path}: frame {frames.names[frame]} has {fault}")
        seen.add((object_id, frame))
        if sighting.box is None:
            target.annotated[frame] = False
        elif sighting.mask is not None:
            target.annotate(frame, sighting.mask)
        elif sighting.box[2] > sighting.box[0] and sighting.box[3] > sighting.box[1]:
            target.boxes[frame] = sighting.box
    return list(targets.values())
