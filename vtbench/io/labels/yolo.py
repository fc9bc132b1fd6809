"""YOLO's text: a file for each frame, with `class cx cy w h` as shares of the frame, and perhaps a track id last."""

import re
from functools import partial
from pathlib import Path

import numpy as np

from vtbench.data import boxes
from vtbench.data.frames import Frames
from vtbench.data.sequence import Target
from vtbench.io.finding import find
from vtbench.io.labels.box_forms import HIGHEST_SHARE, as_corners, in_pixels
from vtbench.io.labels.exports import Export, in_pixels_of
from vtbench.io.labels.per_image import CVAT_FRAME, Sighting, image_indices, sighted_targets
from vtbench.io.labels.text import Row, read_rows
from vtbench.io.video import VideoFrames

_PLAIN_WIDTH = 5
_WIDTHS = (5, 6, 7)
"""A confidence, a track id, or both in this order may follow the box."""
_DECIMALS = 2
"""Of a pixel. The six digits that tools write of a share hold no more."""
_OF_A_VIDEO = re.compile(r"(.+)_(\d+)")
"""Ultralytics names a frame's file after the video, and counts from 1 without leading zeros."""


def yolo_exports(folder: Path, files: dict[str, Path]) -> list[Export]:
    """`files` are the text files in `folder`, by stem. Their names may tell several videos apart."""
    by_video: dict[str | None, dict[str, Path]] = {}
    for stem, path in files.items():
        match = _OF_A_VIDEO.fullmatch(stem)
        by_video.setdefault(match[1] if match else None, {})[stem] = path
    if None in by_video:
        by_video = {None: files}
    return [Export(folder, partial(_targets, folder, own), title=video) for video, own in by_video.items()]


def _targets(folder: Path, files: dict[str, Path], frames: Frames) -> list[Target]:
    advice = f"Add an empty file for frame 0 if they count from 0, or for frame {len(frames)} if from 1"
    indices = image_indices(folder, list(files), frames, _first_number(folder, list(files)), advice)
    rows = [(index, row) for index, path in zip(indices, files.values(), strict=True) for row in _rows(path)]
    values = [_numbers(row) for _, row in rows]
    lasts = [numbers[-1] for numbers in values if len(numbers) > _PLAIN_WIDTH]
    has_ids = all(last.is_integer() for last in lasts)  # Otherwise they are confidences.
    shares = np.array([numbers[1:_PLAIN_WIDTH] for numbers in values]).reshape(-1, 4)
    found = in_pixels(as_corners(shares, "yolo"), in_pixels_of(folder, frames)).round(_DECIMALS)
    sightings = []
    for (index, _), numbers, box in zip(rows, values, found, strict=True):
        track = int(numbers[-1]) if has_ids and len(numbers) > _PLAIN_WIDTH else None
        sightings.append(Sighting(index, str(numbers[0]), track, boxes.as_box(box)))
    return sighted_targets(folder, sightings, _labelled(indices, frames), frames)


def _first_number(folder: Path, stems: list[str]) -> int | None:
    is_cvats = any(find(parent, "obj.data", "data.yaml") for parent in folder.resolve().parents[:2])
    if is_cvats and all(CVAT_FRAME.fullmatch(stem) for stem in stems):
        return 0
    matches = [_OF_A_VIDEO.fullmatch(stem) for stem in stems]
    numbers = [match[2] for match in matches if match and match[1] != "frame" and not match[2].startswith("0")]
    return 1 if len(numbers) == len(stems) else None


def _labelled(indices: list[int], frames: Frames) -> np.ndarray:
    """An image without a file shows no object. But of a video, only every so many frames may have become images."""
    labelled = np.ones(len(frames), bool)
    step = int(np.gcd.reduce(np.diff(sorted(indices)))) if len(indices) > 2 else 1
    if isinstance(frames, VideoFrames) and step > 1:
        labelled = np.arange(len(frames)) % step == indices[0] % step
    return labelled


def _rows(path: Path) -> list[Row]:
    header, rows = read_rows(path)
    if header and not rows:
        raise header.error("YOLO's line is the numbers class cx cy w h")
    return rows


def _numbers(row: Row) -> list[float]:
    if len(row.fields) not in _WIDTHS:
        raise row.error(
            f"YOLO's line is class cx cy w h, and perhaps a track id, but this has {len(row.fields)} numbers. "
            "Its polygons, turned boxes and key points are not read"
        )
    numbers = row.numbers()
    if not np.isfinite(numbers).all() or not numbers[0].is_integer():
        raise row.error("YOLO's line is a whole number for the class, and then finite numbers")
    if max(map(abs, numbers[1:_PLAIN_WIDTH])) > HIGHEST_SHARE or min(numbers[3:_PLAIN_WIDTH]) < 0:
        raise row.error("YOLO's box is four shares of the frame, from 0 to 1, and a track id comes after them")
    is_id_second = numbers[1].is_integer() and not numbers[-1].is_integer()
    if len(numbers) == _PLAIN_WIDTH + 1 and is_id_second:
        raise row.error("the second number seems to be the track id, which YOLO's line has last")
    return numbers
