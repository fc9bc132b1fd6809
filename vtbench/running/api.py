"""Tracking from Python, without a dataset or a run folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from vtbench.data.boxes import Box, as_box
from vtbench.data.frames import ArrayFrames, Frames, ImageFrames, Rotation
from vtbench.data.masks import Region
from vtbench.io.finding import images_in
from vtbench.io.video import VideoFrames
from vtbench.plugins.options import Spec
from vtbench.plugins.tracker import BaseTracker, Prediction
from vtbench.running.loading import Loader
from vtbench.running.loop import Batching, Clip, Loop, Tracked
from vtbench.running.plan import Setup
from vtbench.running.runners import LocalRunner
from vtbench.running.starts import Start
from vtbench.support.errors import InputError

_POOL = "_vtbench_runners"


@dataclass
class _Pool:
    """The runner of a loaded tracker. A plain one is loaded again if a second object is followed at the same time."""

    runner: LocalRunner
    another: Callable[[], LocalRunner]
    busy: bool = False

    def follow(self, clip: Clip) -> Iterator[Prediction]:
        if self.busy:
            with closing(self.another()) as runner:
                yield from follow(clip, runner)
            return
        self.busy = self.runner.one_at_a_time
        try:
            yield from follow(clip, self.runner)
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
    rotation: Rotation = "refuse",
) -> Iterator[Prediction]:
    """Follow one object from a prompt on the first frame. Give either `box` or `mask`.

    Args:
        tracker: One that `load_tracker` has returned.
        frames: A video file, a folder of images, image paths, or uint8 RGB arrays of shape (height, width, 3).
        box: The object as (x0, y0, x1, y1) in pixels, half-open, with x to the right and y downwards.
        mask: The object as a bool array of shape (height, width). In other dtypes, all that is not 0 counts.
        rotation: What to do with an EXIF rotation tag on an image file: refuse, apply or ignore it.

    Returns:
        An iterator with a prediction for each frame, the prompt's first. Its `box` is (x0, y0, x1, y1), or None for a
        miss. Its `mask` is a bool array of shape (height, width), or None. Frames are tracked as you iterate, but an
        offline tracker sees them all before its first answer.

    Example:
        >>> tracker = vtbench.load_tracker("static")
        >>> boxes = [prediction.box for prediction in vtbench.track(tracker, "clip.mp4", box=(10, 20, 50, 60))]
    """
    if (box is None) == (mask is None):
        raise InputError("give either a box or a mask")
    if _POOL not in getattr(tracker, "__dict__", ()):
        raise InputError("give `track` a tracker from `vtbench.load_tracker`")
    if tracker.oracle:
        raise InputError(f"{tracker.label} is an oracle, which needs a dataset's labels; use vtbench.run")
    source = _frames(frames, rotation)
    if not len(source):
        raise InputError("there are no frames to track")
    size = None
    if mask is not None:
        if np.ndim(mask) != 2 or not np.any(mask):
            raise InputError(f"the prompt mask must be 2-D and not empty; it has shape {np.shape(mask)}")
        region = Region.of(np.asarray(mask) != 0)
        start, size = Start(1, 0, range(len(source)), region.window, region.encode()), region.size
    else:
        values = np.asarray(box, float)
        if values.shape != (4,) or not np.isfinite(values).all() or (values[2:] <= values[:2]).any():
            raise InputError(f"the prompt box {values.tolist()} is empty or is not (x0, y0, x1, y1)")
        start = Start(1, 0, range(len(source)), as_box(values))
    return vars(tracker)[_POOL].follow(Clip(source, [start], [], size))


def follow(clip: Clip, runner: LocalRunner) -> Iterator[Prediction]:
    """One tracker's predictions on a clip with one start, which goes forwards from frame 0. A fault is raised."""
    events = _events(clip, runner)
    if not runner.offline:
        next_frame = 0
        for event in events:
            if event.frame == next_frame:
                next_frame += 1
                yield event.predictions[clip.starts[0]]
        return
    # No answer is final before the end. Until then, masks wait as run-length codes.
    answers: dict[int, tuple[Box | None, bytes | None, float | None]] = {}
    size = 0, 0
    for event in events:
        size = event.size
        for _, frame, answer in event.answers():
            answers[frame] = answer.box, None if answer.region is None else answer.region.encode(), answer.confidence
    for box, code, confidence in answers.values():
        yield Prediction(box, None if code is None else Region.decode(code, size), confidence)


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
