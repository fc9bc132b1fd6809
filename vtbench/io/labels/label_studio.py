"""Label Studio's JSON and JSON-MIN for video: a `videorectangle` for each object, with key frames in percent."""

import re
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import numpy as np
from pydantic import AliasChoices, BaseModel, Field

from vtbench.data import boxes
from vtbench.data.frames import Frames
from vtbench.data.sequence import Target
from vtbench.io.labels.box_forms import in_pixels
from vtbench.io.labels.exports import Export, between_key_frames, blank_targets, in_pixels_of, latest_key, upright
from vtbench.io.labels.fmox_json import Coordinate
from vtbench.io.reading import validate
from vtbench.io.video import VIDEO_SUFFIXES, VideoFrames
from vtbench.io.video.times import frame_times
from vtbench.support.console import say
from vtbench.support.errors import InputError

_SEEK_STEP = 0.002
"""Seconds. The editor rounds a frame's time to this, and seeks one such step further."""
_SAME_RATE = 1e-3
"""The key frames' times give one frame rate, to within this share, if the editor has written them."""
_SPARE_SECONDS, _SPARE_SHARE = 0.5, 0.05
"""A browser's duration includes any sound after the last frame. Past both of these, it is of another video."""
_MOST_FRAMES = 10**9


class _KeyFrame(BaseModel):
    frame: int = Field(ge=0, le=_MOST_FRAMES)
    x: Coordinate
    y: Coordinate
    width: Coordinate
    height: Coordinate
    rotation: Coordinate = 0
    enabled: bool = True
    """Whether the object stays after this frame. On it, the object is there either way."""
    time: Coordinate | None = None
    auto: bool = False
    """Whether the export has filled it in between two key frames."""


class _Region(BaseModel):
    sequence: list[_KeyFrame]
    frames: int | None = Field(None, alias="framesCount", ge=0, le=_MOST_FRAMES)
    duration: Coordinate | None = None


class _Result(BaseModel):
    id: str | int | None = None
    type: str = ""
    value: Any = None


class _Annotation(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(BaseModel):
    data: dict[str, Any] = {}
    annotations: list[_Annotation] = Field(validation_alias=AliasChoices("annotations", "completions"))


def label_studio_exports(path: Path, data: Any) -> list[Export]:
    """One for each task. Empty for JSON of another kind, and for a project without boxes on videos."""
    items = data if isinstance(data, list) else [data]
    if not all(isinstance(item, dict) for item in items):
        return []
    tasks = [_task(item, path) for item in items]
    if not any(regions for _, annotations in tasks for regions in annotations):
        return []
    return [Export(path, partial(_targets, path, annotations), video) for video, annotations in tasks]


def _task(item: dict[str, Any], path: Path) -> tuple[str | None, list[list[Any]]]:
    """The video's name, and the regions of each annotation that counts."""
    if not isinstance(item.get("annotations", item.get("completions")), list):  # JSON-MIN has one, laid out flat.
        lists = [value for value in item.values() if isinstance(value, list)]
        regions = [value for values in lists for value in values if isinstance(value, dict) and "sequence" in value]
        return _video_name(item), [regions] if regions else []
    task = validate(_Task, item, path)
    submitted = [annotation for annotation in task.annotations if not annotation.was_cancelled]
    counting = [annotation for annotation in submitted if annotation.ground_truth] or submitted
    found = [_rectangles(path, annotation) for annotation in counting]
    return _video_name(task.data), [regions for regions in found if regions]


def _rectangles(path: Path, annotation: _Annotation) -> list[Any]:
    """Results that classify a rectangle have its id, and repeat its key frames."""
    tracked = [result for result in annotation.result if isinstance(result.value, dict) and "sequence" in result.value]
    rectangles = [result for result in tracked if result.type.strip().lower() == "videorectangle"]
    ids = {result.id for result in rectangles} - {None}
    kinds = {result.type for result in rectangles}
    if others := {result.type for result in tracked if result.type not in kinds and result.id not in ids}:
        say(f"{path}: only a videorectangle is an object, so these are left out: {', '.join(sorted(others))}")
    return [result.value for result in rectangles]


def _video_name(data: dict[str, Any]) -> str | None:
    """From an address such as `/data/upload/3/5e1f02ab-clip.mp4` or `/data/local-files/?d=videos/clip.mp4`."""
    addresses = [unquote(value[-4096:]) for value in data.values() if isinstance(value, str)]
    files = (PureWindowsPath(part).name for address in addresses for part in re.split("[?&#=]", address))
    return next((name for name in files if name.lower().endswith(VIDEO_SUFFIXES)), None)


def _targets(path: Path, annotations: list[list[Any]], frames: Frames) -> list[Target]:
    if not annotations:
        raise InputError(f"{path}: the task of this video has no submitted annotation with a box")
    if len(annotations) > 1:
        raise InputError(
            f"{path}: the task of this video has {len(annotations)} annotations. Delete all but one, or mark one as "
            "the ground truth"
        )
    regions = [region for value in annotations[0] if (region := validate(_Region, value, path)).sequence]
    numbers = sorted({key.frame for region in regions for key in region.sequence})
    shown = dict(zip(numbers, _shown_frames(path, regions, np.array(numbers, int), frames).tolist(), strict=True))
    size, count = in_pixels_of(path, frames), len(frames)
    targets = blank_targets(path, range(1, len(regions) + 1), np.ones(count, bool))
    for target, region in zip(targets.values(), regions, strict=True):
        # If the editor has more frames than the video, several key frames may be on one. The last counts.
        by_frame = {shown[key.frame]: key for key in sorted(region.sequence, key=lambda key: key.frame)}
        keys = np.array(list(by_frame))
        percent = np.array([(key.x, key.y, key.width, key.height, key.rotation) for key in by_frame.values()])
        values = between_key_frames(keys, percent, count)
        unturned = in_pixels(boxes.from_xywh(values[:, :4]) / 100, size)
        latest = latest_key(keys, count)
        visible = (latest >= 0) & np.array([key.enabled for key in by_frame.values()])[latest]
        visible[keys] = True
        target.boxes[visible] = upright(unturned, values[:, 4], pivots=unturned[:, :2])[visible]
    return list(targets.values())


def _shown_frames(path: Path, regions: list[_Region], numbers: np.ndarray, frames: Frames) -> np.ndarray:
    """The frame that the editor showed at each of its own frame numbers.

    It counts from 1 at a rate from its settings, 24 a second by default, whatever the video's rate is.
    """
    from_0 = np.maximum(numbers - 1, 0)
    stated = max((region.frames or 0 for region in regions), default=0)
    duration = max((region.duration or 0 for region in regions), default=0)
    rate = _rate(regions) or (stated / duration if stated and duration > 0 else None)
    if stated != len(frames) and rate and isinstance(frames, VideoFrames):
        starts, length = frame_times(frames)
        spare = max(_SPARE_SECONDS, _SPARE_SHARE * length)
        claimed = duration or stated / rate
        if (claimed and abs(claimed - length) > spare) or (from_0 / rate > length + spare).any():
            seconds = max(claimed, from_0.max() / rate)
            raise InputError(f"{path}: labels a video of {seconds:.1f} s, but {frames.path} lasts {length:.1f} s")
        sought = (np.round(from_0 / rate / _SEEK_STEP) + 1) * _SEEK_STEP
        return np.searchsorted(starts, sought, side="right") - 1
    counted = max(stated, from_0.max(initial=0) + 1)
    if counted > len(frames) + 1 or 0 < stated < len(frames) - 1:  # The editor rounds the duration to its frames.
        raise InputError(
            f"{path}: counts {counted} frames, but there are {len(frames)}. If Label Studio's frameRate was not the "
            "video's, give vtbench the video itself and the export with its times"
        )
    return np.minimum(from_0, len(frames) - 1)


def _rate(regions: list[_Region]) -> float | None:
    """The editor writes each key frame's time as its number over the rate."""
    keys = [key for region in regions for key in region.sequence if not key.auto]
    rates = [key.frame / key.time for key in keys if key.time and key.time > _SEEK_STEP / 100 and key.frame]
    is_one = len(rates) == len(keys) > 0 and max(rates) - min(rates) <= _SAME_RATE * max(rates)
    return max(rates) if is_one else None
