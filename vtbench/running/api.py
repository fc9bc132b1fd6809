"""Tracking from Python, without a dataset or a run folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vtbench.data.boxes import Size, pixel_at
from vtbench.data.frames import ArrayFrames, Frames, ImageFrames, Rotation
from vtbench.data.masks import Region
from vtbench.io.finding import images_in
from vtbench.io.labels.prompts import box_list, checked_box, point_list
from vtbench.io.video import VideoFrames
from vtbench.plugins.options import Spec
from vtbench.plugins.tracker import BaseTracker, Prediction
from vtbench.running.live import expected_length, final_answers, follow_live
from vtbench.running.loading import Loader
from vtbench.running.loop import Batching, Clip, Loop, Tracked
from vtbench.running.plan import Setup
from vtbench.running.runners import LocalRunner
from vtbench.running.starts import Start, cannot_take_points
from vtbench.support.errors import InputError

_POOL = "_vtbench_runners"


@dataclass
class _Pool:
    """The runner of a loaded tracker. A plain one is loaded again if a second object is followed at the same time."""

    runner: LocalRunner
    another: Callable[[], LocalRunner]
    busy: bool = False

    def lend(self, work: Callable[[LocalRunner], Iterator[Prediction]]) -> Iterator[Prediction]:
        if self.busy:
            with closing(self.another()) as runner:
                yield from work(runner)
            return
        self.busy = self.runner.one_at_a_time
        try:
            yield from work(self.runner)
        finally:
            self.busy = False


def load_tracker(spec: str, device: str = "auto", precision: str = "auto", *, compile: bool = False) -> BaseTracker:
    """Build a tracker and load its model in this process, for `track`.

    Args:
        spec: NAME, NAME:key=value,... or file.py:Class.
        device: auto, cpu, cuda or cuda:N.
        precision: auto, float32, bfloat16 or float16.
        compile: Use torch.compile and, on a GPU, CUDA graphs.

    Returns:
        The tracker, which can follow any number of objects and videos. Its `options` and `label` say what was loaded.

    Example:
        >>> tracker = vtbench.load_tracker("samurai:model=tiny,image_size=512", device="cpu")
    """
    setup, parsed = Setup(device, precision, compiled=compile), Spec.parse(spec)
    runner = Loader(setup).load(parsed)
    # On the tracker itself, so that both are freed together.
    vars(runner.tracker)[_POOL] = _Pool(runner, lambda: Loader(setup).load(parsed))
    return runner.tracker


def track(
    tracker: BaseTracker,
    frames: Iterable[Any] | str | os.PathLike[str],
    *,
    box: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    point: ArrayLike | None = None,
    rotation: Rotation = "refuse",
) -> Iterator[Prediction]:
    """Follow one object from a prompt on the first frame. Give one of `box`, `mask` and `point`.

    Args:
        tracker: One that `load_tracker` has returned.
        frames: A video file, a folder of images, image paths, or uint8 RGB arrays of shape (height, width, 3).
            Any iterable other than a list, tuple or array is a live source, which need not end: each frame is
            answered before the next is taken, and none is kept.
        box: The object as (x0, y0, x1, y1) in pixels, half-open, with x to the right and y downwards. A list, array or
            tensor of shape (4,), (1, 4) or (2, 2).
        mask: The object as a bool array of shape (height, width). In other dtypes, all that is not 0 counts.
        point: (x, y) on the object, of shape (2,) or (1, 2), for a tracker that `takes_points`.
        rotation: What to do with an EXIF rotation tag on an image file: refuse, apply or ignore it.

    Returns:
        An iterator with a prediction for each frame, the prompt's first. Its `box` is (x0, y0, x1, y1), or None for a
        miss. Its `mask` is a bool array of shape (height, width), or None. Frames are tracked as you iterate, but an
        offline tracker sees them all before its first answer, so its source must end.

    Example:
        >>> tracker = vtbench.load_tracker("static")
        >>> boxes = [prediction.box for prediction in vtbench.track(tracker, "clip.mp4", box=(10, 20, 50, 60))]
    """
    if sum(prompt is not None for prompt in (box, mask, point)) != 1:
        raise InputError("give either a box or a mask or a point")
    if _POOL not in getattr(tracker, "__dict__", ()):
        raise InputError("give `track` a tracker from `vtbench.load_tracker`")
    if tracker.oracle:
        raise InputError(f"{tracker.label} is an oracle, which needs a dataset's labels; use vtbench.run")
    if point is not None and not tracker.takes_points:
        raise cannot_take_points(tracker.label)
    pool: _Pool = vars(tracker)[_POOL]
    if not isinstance(frames, str | os.PathLike | list | tuple | np.ndarray):
        start, size = _start(range(expected_length(frames)), box, mask, point)
        return pool.lend(partial(follow_live, iter(frames), start, size, rotation))
    source = _frames(frames, rotation)
    if not len(source):
        raise InputError("there are no frames to track")
    start, size = _start(range(len(source)), box, mask, point)
    return pool.lend(partial(follow, Clip(source, [start], [], size)))


def _start(frames: range, box: Any, mask: Any, point: Any) -> tuple[Start, Size | None]:
    """From the one prompt that is given. A mask also tells the frames' size."""
    if mask is not None:
        if np.ndim(mask) != 2 or not np.any(np.asarray(mask)):
            raise InputError(f"the prompt mask must be 2-D and not empty; it has shape {np.shape(mask)}")
        region = Region.of(np.asarray(mask) != 0)
        return Start(1, 0, frames, region.window, region.encode()), region.size
    found = box_list(box) if point is None else point_list(point)
    if len(found or ()) != 1:
        raise InputError(f"`track` follows one object, but the prompt holds {len(found or ())}; call it for each")
    if point is None:
        return Start(1, 0, frames, checked_box(found[0])), None
    return Start(1, 0, frames, pixel_at(found[0]), point=found[0]), None


def follow(clip: Clip, runner: LocalRunner) -> Iterator[Prediction]:
    """One tracker's predictions on a clip with one start, which goes forwards from frame 0. A fault is raised."""
    events = _events(clip, runner)
    if runner.offline:
        yield from final_answers((frame, answer) for event in events for _, frame, answer in event.answers())
        return
    next_frame = 0
    for event in events:
        if event.frame == next_frame:
            next_frame += 1
            yield event.predictions[clip.starts[0]]


def _events(clip: Clip, runner: LocalRunner) -> Iterator[Tracked]:
    """Frames come twice if the clip is redone with smaller batches."""
    batching = Batching.chosen(None, on_gpu=runner.network and runner.tracker.runtime.on_gpu)
    for event in Loop(batching).run([replace(clip, runners=[runner])]):
        if isinstance(event, Tracked):
            yield event
        elif event.error is not None:
            raise event.error


def _frames(frames: Any, rotation: Rotation) -> Frames:
    if isinstance(frames, str | os.PathLike):
        if not Path(frames).is_dir():
            return VideoFrames.of(Path(frames))
        frames = images_in(Path(frames)).values()
    items = list(frames)
    if all(isinstance(item, str | os.PathLike) for item in items):
        return ImageFrames([Path(item).stem for item in items], [Path(item) for item in items], rotation)
    return ArrayFrames([str(index) for index in range(len(items))], items)
