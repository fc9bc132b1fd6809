"""CVAT's XML, of a job, a task or a project: "CVAT for video", and "CVAT for images" where it has one object."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Box, Size
from vtbench.data.frames import Frames
from vtbench.data.sequence import Target
from vtbench.io.labels.coco_json import to_region
from vtbench.io.labels.exports import Export, between_key_frames, blank_targets, check_frame_size, latest_key, upright
from vtbench.io.labels.frame_column import image_stem, object_numbers
from vtbench.io.labels.per_image import CVAT_FRAME, Sighting, image_indices, sighted_targets
from vtbench.io.labels.xml_text import attribute_numbers, whole_number
from vtbench.io.names import last_number
from vtbench.io.video import VideoFrames
from vtbench.support import limits
from vtbench.support.console import say
from vtbench.support.errors import InputError

_AREAS = ("box", "polygon", "ellipse", "mask")
"""The other shapes are points, lines, skeletons and cuboids."""

_DELETED = -1
"""The place of a frame that has no image."""


@dataclass(frozen=True)
class _Task:
    """What the file says of one video. Frame numbers are the video's own, from 0, unless there is an `offset`."""

    path: Path
    first: int
    step: int
    count: int | None
    """How many frames were there to label."""
    size: Size | None
    offset: int
    """A project numbers the frames of a subset's tasks in one go."""


class _Shape(NamedTuple):
    frame: int
    outside: bool
    box: Box
    """Before it is turned about its centre."""
    degrees: float
    polygon: list[float] | None


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations" and any(child.tag in ("meta", "track", "image") for child in root)


def cvat_exports(path: Path, root: Element) -> list[Export]:
    """One for each task."""
    meta = next(root.iterfind("meta"), Element("meta"))
    described = meta.findall("project/tasks/task") or [next((own for own in meta if own.tag in ("task", "job")), meta)]
    elements_by_task: dict[str | None, list[Element]] = {}
    for element in root:
        if element.tag in ("track", "image"):
            elements_by_task.setdefault(element.get("task_id") if len(described) > 1 else None, []).append(element)
    exports, offsets = [], dict[str | None, int]()
    for element in described:
        subset = element.findtext("subset")
        task = _task(path, element, meta, offsets.get(subset, 0))
        offsets[subset] = task.offset + task.first + task.step * (task.count or 0)
        own = elements_by_task.pop(element.findtext("id") if len(described) > 1 else None, [])
        source = element.findtext("source") or meta.findtext("source")
        exports.append(Export(path, partial(_targets, task, own), source or None, element.findtext("name")))
    if elements_by_task:
        raise InputError(f"{path}: has labels of the task {next(iter(elements_by_task))}, which the project lacks")
    return exports


def _task(path: Path, element: Element, meta: Element, offset: int) -> _Task:
    def number(name: str) -> int | None:
        text = (element.findtext(name) or meta.findtext(name) or "").strip()
        return whole_number(path, text, name) if text else None

    step = re.search(r"step\s*=\s*([1-9]\d{0,6})", element.findtext("frame_filter") or "")
    first, last, pace = number("start_frame") or 0, number("stop_frame"), int(step[1]) if step else 1
    count = number("size") or (len(range(first, last + 1, pace)) if last else None)
    height, width = number("original_size/height"), number("original_size/width")
    return _Task(path, first, pace, count, (height, width) if height and width else None, offset)


def _targets(task: _Task, elements: list[Element], frames: Frames) -> list[Target]:
    check_frame_size(task.path, task.size, frames)
    _mention_other_shapes(task.path, elements)
    tracks = [element for element in elements if element.tag == "track"]
    if elements and not tracks:
        return _from_images(task, elements, frames)
    places = _places(task, frames)
    labelled = np.isin(np.arange(len(frames)), places)
    shapes = {track: own for track in tracks if (own := _shapes(task, track))}
    for own in shapes.values():
        # CVAT ends a track on the frame after its last, which may be past the end.
        if beyond := [shape for shape in own if shape.frame >= len(places) and not shape.outside]:
            number = task.first + task.step * beyond[0].frame
            raise InputError(f"{task.path}: has a shape on frame {number}, counted from 0, which is past the last")
    if loose := _loose_shapes(shapes, places):
        return sighted_targets(task.path, loose, labelled, frames)
    ids = object_numbers([whole_number(task.path, track.get("id", ""), "a track's id") + 1 for track in shapes])
    if len(set(ids)) < len(ids):
        raise InputError(f"{task.path}: two tracks have the same id")
    targets = blank_targets(task.path, ids, labelled)
    lists_every_frame = any(shape.get("keyframe") == "0" for track in tracks for shape in track)
    are_polygons = all(shape.polygon for own in shapes.values() for shape in own)
    mask_size = frames.size() if are_polygons else None
    for object_id, own in zip(ids, shapes.values(), strict=True):
        _fill(targets[object_id], own, places, lists_every_frame=lists_every_frame)
        for shape in own:
            if mask_size and shape.polygon and not shape.outside and places[shape.frame] != _DELETED:
                targets[object_id].annotate(places[shape.frame], to_region([shape.polygon], mask_size, task.path))
    return list(targets.values())


def _fill(target: Target, shapes: list[_Shape], places: list[int], *, lists_every_frame: bool) -> None:
    """An object is there from a shape up to one that is outside, or else to the end.

    CVAT's own export has a shape on each such frame, so there a frame without one has been deleted.
    """
    keys, indices = np.array([shape.frame for shape in shapes]), np.array(places)
    values = between_key_frames(keys, np.array([(*shape.box, shape.degrees) for shape in shapes]), len(places))
    latest = latest_key(keys, len(places))
    visible = (latest >= 0) & ~np.array([shape.outside for shape in shapes])[latest]
    visible &= indices != _DELETED
    if lists_every_frame:
        deleted = visible & (keys[latest] != np.arange(len(places)))
        target.annotated[indices[deleted]], visible[deleted] = False, False
    target.boxes[indices[visible]] = upright(values[:, :4], values[:, 4], boxes.centres(values[:, :4]))[visible]


def _places(task: _Task, frames: Frames) -> list[int]:
    """For each of the task's frames, its index among `frames`: a whole video, its images, or the exported ones."""
    stop = len(frames) if task.count is None else task.first + task.step * task.count
    numbers = range(task.first, stop, task.step)
    if not isinstance(frames, VideoFrames):
        if len(numbers) == len(frames):
            return list(range(len(frames)))
        by_number = {last_number(name): index for index, name in enumerate(frames.names) if CVAT_FRAME.fullmatch(name)}
        fits = len(by_number) == len(frames) and all(number in numbers for number in by_number)
        if fits and len(numbers) <= limits.SEQUENCE_FRAMES:  # The export has no images of deleted frames.
            return [by_number.get(number, _DELETED) for number in numbers]
    if not numbers or numbers[-1] >= len(frames):
        last = max(numbers[-1:] or [task.first])
        raise InputError(
            f"{task.path}: labels the frames {task.first} to {last}, counted from 0, but there are {len(frames)}"
        )
    return list(numbers)


def _shapes(task: _Task, track: Element) -> list[_Shape]:
    """In rising order, with their frames counted within the task."""
    by_frame = {}
    for element in track:
        if element.tag in _AREAS:
            number = whole_number(task.path, element.get("frame", ""), f"the frame of a {element.tag}")
            frame, rest = divmod(number - task.offset - task.first, task.step)
            if frame < 0 or rest or frame in by_frame:
                fault = "a second shape" if frame in by_frame and not rest else "a shape outside the task's frames"
                raise InputError(f"{task.path}: track {track.get('id')} has {fault}, on frame {number}")
            by_frame[frame] = _shape(task.path, element, frame)
    return [by_frame[frame] for frame in sorted(by_frame)]


def _shape(path: Path, element: Element, frame: int) -> _Shape:
    polygon = None
    if element.tag == "box":
        x0, y0, x1, y1 = attribute_numbers(path, element, "xtl", "ytl", "xbr", "ybr")
    elif element.tag == "ellipse":
        x, y, across, down = attribute_numbers(path, element, "cx", "cy", "rx", "ry")
        x0, y0, x1, y1 = x - across, y - down, x + across, y + down
    elif element.tag == "mask":
        x0, y0, width, height = attribute_numbers(path, element, "left", "top", "width", "height")
        x1, y1 = x0 + width, y0 + height
    else:
        polygon = attribute_numbers(path, element, "points", several=True)
        if len(polygon) < 6 or len(polygon) % 2:
            raise InputError(f"{path}: a polygon needs three corners or more")
        x0, y0, x1, y1 = min(polygon[0::2]), min(polygon[1::2]), max(polygon[0::2]), max(polygon[1::2])
    (degrees,) = attribute_numbers(path, element, "rotation") if element.get("rotation") else (0,)
    return _Shape(frame, element.get("outside") in ("1", "true"), (x0, y0, x1, y1), degrees, polygon)


def _sighting(shape: _Shape, frame: int, label: str) -> Sighting:
    box = np.array([shape.box])
    return Sighting(frame, label, None, boxes.as_box(upright(box, np.array([shape.degrees]), boxes.centres(box))[0]))


def _loose_shapes(shapes: dict[Element, list[_Shape]], places: list[int]) -> list[Sighting]:
    """If the user drew a shape on frame after frame, and no tracks. CVAT exports each as a track of one frame."""
    drawn = {track: [shape for shape in own if not shape.outside] for track, own in shapes.items()}
    if any(len(own) != 1 for own in drawn.values()):
        return []
    ended = {own[0].frame for own in shapes.values() if len(own) == 2 and own[1].frame == own[0].frame + 1}
    if not any(frame + 1 in ended for frame in ended):
        return []
    sightings = [_sighting(shape, places[shape.frame], track.get("label", "")) for track, (shape,) in drawn.items()]
    return [sighting for sighting in sightings if sighting.frame != _DELETED]


def _from_images(task: _Task, images: list[Element], frames: Frames) -> list[Target]:
    stems = [image_stem(image.get("name", "")) for image in images]
    first = 0 if all(CVAT_FRAME.fullmatch(stem) for stem in stems) else None
    if first is not None and task.offset:
        stems = [f"frame_{(last_number(stem) or 0) - task.offset:06d}" for stem in stems]
    indices = image_indices(task.path, stems, frames, first, "Put the images themselves beside the file")
    sightings = [
        _sighting(_shape(task.path, element, index), index, element.get("label", ""))
        for index, image in zip(indices, images, strict=True)
        for element in image
        if element.tag in _AREAS
    ]
    return sighted_targets(task.path, sightings, np.isin(np.arange(len(frames)), indices), frames)


def _mention_other_shapes(path: Path, elements: list[Element]) -> None:
    others = {shape.tag for element in elements for shape in element} - {*_AREAS, "attribute", "tag"}
    if others:
        say(f"{path}: only shapes with an area are objects, so these are left out: {', '.join(sorted(others))}")
