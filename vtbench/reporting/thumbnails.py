"""The page's pictures of the frames, and the outlines of masks that it draws over them."""

import base64
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from vtbench.data import boxes
from vtbench.data.masks import Region, Window, slices
from vtbench.data.sequence import Sequence
from vtbench.reporting.episodes import Clip, Episode, clip_of
from vtbench.support.errors import InputError
from vtbench.support.machine import cores

MAX_BYTES = 14_000_000
"""Of all pictures on a page, as they stand in it."""
_SIDE = 512
"""In pixels, as are the next two: the longer side of a whole frame."""
_DETAIL_SIDE = 192
_SMALL = 48
"""An object that is smaller than this in the whole frame gets a sharper picture of its surroundings."""
_JPEG = cv2.IMWRITE_JPEG_QUALITY, 60
_MAX_CONTOURS = 12
_OUTLINE_STEPS = 80
"""An outline may be off by the longer side of its mask over this."""


class Layer(NamedTuple):
    """A picture of a part of a frame."""

    window: Window
    address: str
    """A `data:` address."""


Pictures = dict[tuple[Clip, int], list[Layer]]
"""By frame: the whole of it, and then the details."""


def thumbnails(episodes: list[Episode], share: float) -> Pictures:
    """Those of the first episodes, up to `share` of `MAX_BYTES`. A frame that cannot be read is left out."""
    sequences: dict[Clip, Sequence] = {}
    objects: dict[Clip, dict[int, set[int]]] = {}
    for episode in episodes:
        if episode.sequence:
            clip = clip_of(episode.failure.scored)
            sequences[clip] = episode.sequence
            for frame in episode.pictured:
                objects.setdefault(clip, {}).setdefault(frame, set()).add(episode.failure.scored.track.object)
    with ThreadPoolExecutor(cores()) as pool:
        drawn = dict(zip(sequences, pool.map(_draw, sequences.values(), map(objects.get, sequences)), strict=True))
    kept: Pictures = {}
    room = share * MAX_BYTES
    wishes = [(episode, episode.main_frames()) for episode in episodes if episode.sequence]
    for episode, frames in wishes + [(episode, episode.pictured) for episode, _ in wishes]:
        clip = clip_of(episode.failure.scored)
        new = {(clip, f): drawn[clip][f] for f in frames if f in drawn[clip] and (clip, f) not in kept}
        size = sum(len(layer.address) for layers in new.values() for layer in layers)
        if size <= room:
            kept, room = kept | new, room - size
    return kept


def _draw(sequence: Sequence, objects_by_frame: dict[int, set[int]]) -> dict[int, list[Layer]]:
    drawn, truths = {}, {target.id: target.boxes for target in sequence.targets}
    with suppress(InputError, OSError), sequence.frames.open() as read:
        for index, objects in sorted(objects_by_frame.items()):
            frame = read(index)
            height, width = frame.shape[:2]
            details = (_surroundings(truths[number][index], height, width) for number in sorted(objects))
            drawn[index] = [_layer(frame, (0, 0, width, height), _SIDE)]
            drawn[index] += [_layer(frame, window, _DETAIL_SIDE) for window in details if window]
    return drawn


def _surroundings(box: np.ndarray, height: int, width: int) -> Window | None:
    """None unless the box is too small to be made out in the picture of the whole frame."""
    scale = _SIDE / max(height, width)
    if scale >= 1 or not boxes.present(box) or boxes.extents(box).max() * scale >= _SMALL:
        return None
    side = int(min(max(3 * boxes.extents(box).max(), _DETAIL_SIDE), height, width))
    x, y = np.clip(boxes.centres(box) - side / 2, 0, [width - side, height - side]).astype(int).tolist()
    return x, y, x + side, y + side


def _layer(frame: np.ndarray, window: Window, side: int) -> Layer:
    image = frame[slices(window)]
    if (scale := side / max(image.shape[:2])) < 1:
        width, height = (max(round(scale * length), 1) for length in image.shape[1::-1])
        # Averaging by a factor of exactly two is several times faster than by any other.
        twice = cv2.resize(image, (2 * width, 2 * height))
        image = cv2.resize(twice, (width, height), interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), _JPEG)[1]
    return Layer(window, f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}")


def outline(region: Region) -> str:
    """The largest contours of a mask, simplified, as an SVG path through the pixels at its edge."""
    if not region:
        return ""
    corner = region.left, region.top
    contours, _ = cv2.findContours(region.pixels.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
    tolerance = max(region.pixels.shape) / _OUTLINE_STEPS
    largest = sorted(contours, key=cv2.contourArea, reverse=True)[:_MAX_CONTOURS]
    polygons = (cv2.approxPolyDP(contour, tolerance, closed=True).ravel().tolist() for contour in largest)
    return "".join(f"M{' '.join(map(str, points))}Z" for points in polygons)
