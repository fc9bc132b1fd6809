"""COCO-style video JSON: YouTube-VIS's annotations and results, and SA-V's masklets."""

from pathlib import Path
from typing import Annotated, Any

from pycocotools import mask as coco
from pydantic import BaseModel, Field

from vtbench.data.boxes import Size
from vtbench.data.frames import check_size, dimensions
from vtbench.data.masks import Region
from vtbench.io.labels.fmox_json import Coordinate
from vtbench.support.errors import InputError

SAV_STRIDE = 4
"""SA-V annotates 6 of a second's 24 frames."""
Side = Annotated[int, Field(gt=0)]


class RunLengths(BaseModel):
    size: tuple[Side, Side]
    counts: str | list[Annotated[int, Field(ge=0)]]


Segmentation = RunLengths | list[list[Coordinate]] | None


class Video(BaseModel):
    id: int
    width: Side
    height: Side
    file_names: list[str] = Field(min_length=1)
    name: str | None = None
    subset: str = "all"


class Instance(BaseModel):
    video_id: int
    id: int | None = None
    object_id: int | None = None
    segmentations: list[Segmentation] | None = None
    bboxes: list[tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None] | None = None


class VisFile(BaseModel):
    videos: list[Video]
    annotations: list[Instance]


class SavFile(BaseModel):
    video_id: str
    video_height: Side
    video_width: Side
    video_frame_count: Side
    masklet: list[list[RunLengths | None]]
    masklet_id: list[int]


def _run_total(code: str) -> int:
    """The pixels that a compressed code covers, or -1 if it is malformed. pycocotools does not check."""
    runs: list[int] = []
    value = shift = 0
    for digit in (ord(character) - 48 for character in code):
        if not 0 <= digit < 64 or shift > 30:
            return -1
        value, shift = value | (digit & 31) << shift, shift + 5
        if digit < 32:  # The run's last digit. From the fourth run on, it is relative to the one before last.
            runs.append(value - ((digit & 16) << (shift - 4)) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return -1 if shift or min(runs, default=0) < 0 else sum(runs)


def to_region(segmentation: Segmentation, size: Size, path: Path) -> Region:
    check_size(size, path)
    if not segmentation:
        return Region.empty(size)
    code: Any
    if isinstance(segmentation, list):
        reach = 2 * max(size)
        if any(len(polygon) < 6 or len(polygon) % 2 or max(map(abs, polygon)) > reach for polygon in segmentation):
            raise InputError(f"{path}: a polygon needs three corners or more, near the image")
        code = coco.merge(coco.frPyObjects(segmentation, *size))["counts"]
    else:
        counts = segmentation.counts
        if segmentation.size != size:
            raise InputError(f"{path}: a mask is {dimensions(segmentation.size)}, but its video is {dimensions(size)}")
        height, width = size
        covered = _run_total(counts) if isinstance(counts, str) else sum(counts)
        if covered != height * width:
            raise InputError(f"{path}: a run-length code is malformed, or does not cover {dimensions(size)} pixels")
        plain = segmentation.model_dump()
        code = counts.encode() if isinstance(counts, str) else coco.frPyObjects(plain, *size)["counts"]
    return Region.decode(code, size)


def instances_by_video(vis: VisFile) -> dict[int, dict[int, Instance]]:
    """By video and object. Objects without an `object_id` are numbered in their order."""
    by_video: dict[int, dict[int, Instance]] = {}
    for instance in vis.annotations:
        instances = by_video.setdefault(instance.video_id, {})
        instances[instance.object_id or len(instances) + 1] = instance
    return by_video


def video_name(video: Video) -> str:
    """YouTube-VIS names a video only through the folder of its frames."""
    return video.name or Path(video.file_names[0].replace("\\", "/")).parent.name or str(video.id)
