"""Sequences from COCO-style video JSON: YouTube-VIS and SA-V."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frames import Frames, ImageFrames, Rotation
from vtbench.data.sequence import Sequence, Target
from vtbench.io.labels.coco_images import is_coco
from vtbench.io.labels.coco_json import (
    SAV_STRIDE,
    Instance,
    SavFile,
    VisFile,
    instances_by_video,
    to_region,
    video_name,
)
from vtbench.io.reading import read_json, validate
from vtbench.io.video import VideoFrames
from vtbench.support import limits
from vtbench.support.errors import InputError


@dataclass(kw_only=True)
class JsonVideo:
    """One video of a JSON file. Its instances have an item for every `stride`th of its frames."""

    file: Path
    name: str
    size: Size
    frames: list[str]
    stride: int
    instances: dict[int, Instance]


def videos_in(file: Path) -> list[JsonVideo]:
    """Empty for a JSON file of some other kind."""
    data = read_json(file)
    if isinstance(data, dict) and "masklet" in data:
        return [_sav_clip(validate(SavFile, data, file), file)]
    if not isinstance(data, dict) or "videos" not in data or is_coco(data):
        return []
    vis = validate(VisFile, data, file)
    by_video = instances_by_video(vis)
    return [
        JsonVideo(
            file=file,
            name=video_name(video),
            size=(video.height, video.width),
            frames=[Path(name).stem for name in video.file_names],
            stride=1,
            instances=instances,
        )
        for video in vis.videos
        if (instances := by_video.get(video.id, {}))
    ]


def _sav_clip(sav: SavFile, file: Path) -> JsonVideo:
    if sav.video_frame_count > limits.SEQUENCE_FRAMES or any(len(row) != len(sav.masklet_id) for row in sav.masklet):
        raise InputError(f"{file}: has too many frames, or a frame without a mask for each masklet")
    instances = {
        masklet_id + 1: Instance(video_id=0, segmentations=[row[column] for row in sav.masklet])
        for column, masklet_id in enumerate(sav.masklet_id)
    }
    names = [f"{index:05d}" for index in range(sav.video_frame_count)]
    return JsonVideo(
        file=file,
        name=sav.video_id,
        size=(sav.video_height, sav.video_width),
        frames=names,
        stride=SAV_STRIDE,
        instances=instances,
    )


def coco_sequence(clip: JsonVideo, video: VideoFrames | None, images: dict[str, Path], rotation: Rotation) -> Sequence:
    if video and len(video) != len(clip.frames):
        raise InputError(f"{clip.file}: describes {len(clip.frames)} frames, but {video.path} has {len(video)}")
    frames: Frames = video or ImageFrames(clip.frames, [images.get(name) for name in clip.frames], rotation, ".jpg")
    annotated = range(0, len(frames), clip.stride)
    targets = []
    for object_id, instance in clip.instances.items():
        items = instance.segmentations or instance.bboxes or []
        if len(items) != len(annotated):
            raise InputError(
                f"{clip.file}: an object of {clip.name} has {len(items)} labels for {len(annotated)} frames"
            )
        targets.append(target := Target.unannotated(object_id, len(frames)))
        target.annotated[annotated] = True
        if instance.segmentations:
            for frame, segmentation in zip(annotated, instance.segmentations, strict=True):
                target.annotate(frame, to_region(segmentation, clip.size, clip.file))
        else:
            rows = np.array([row or (np.nan,) * 4 for row in instance.bboxes or []])
            target.boxes[annotated] = boxes.without_empty(boxes.from_xywh(rows))
    has_masks = all(instance.segmentations for instance in clip.instances.values())
    return Sequence(clip.name, frames, targets, "masks" if has_masks else "boxes", size=clip.size)
