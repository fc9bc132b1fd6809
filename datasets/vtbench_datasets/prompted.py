"""A sequence without labels, whose objects the user marks with boxes and points on one frame."""

from vtbench.data.boxes import Box, Point, pixel_at
from vtbench.data.frames import Frames
from vtbench.data.sequence import Sequence, Target
from vtbench.io.frame_numbers import frame_index
from vtbench.io.labels.prompts import checked_box


def prompted_sequence(
    name: str, frames: Frames, boxes: tuple[Box, ...] | None, points: tuple[Point, ...] | None, at: int | str | None
) -> Sequence:
    """The objects are numbered from 1, those with boxes first."""
    frame = 0 if at is None else frame_index(frames.names, at, name)
    prompts: list[tuple[Box, Point | None]] = [(checked_box(box), None) for box in boxes or ()]
    prompts += [(pixel_at(point), point) for point in points or ()]
    targets = []
    for object_id, (box, point) in enumerate(prompts, 1):
        target = Target.unannotated(object_id, len(frames))
        target.boxes[frame], target.annotated[frame], target.prompt_point = box, True, point
        targets.append(target)
    # The labels' hash sees only boxes, which do not tell a point from a pixel, or a late entry from both ways.
    content = f"points {len(points or ())}, both ways from {frame} " if points or frame else ""
    return Sequence(name, frames, targets, "none", both_ways=frame > 0, content=content)
