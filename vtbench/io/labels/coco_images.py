"""COCO's JSON for images, where these are the frames of one video or of several."""

from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from pydantic import AliasChoices, AliasPath, BaseModel, Field

from vtbench.data import boxes
from vtbench.data.frames import Frames
from vtbench.data.sequence import Target
from vtbench.io.labels.coco_json import Segmentation, Side, to_region
from vtbench.io.labels.exports import Export, check_frame_size, upright
from vtbench.io.labels.fmox_json import Coordinate
from vtbench.io.labels.frame_column import image_stem
from vtbench.io.labels.per_image import CVAT_FRAME, Sighting, image_indices, sighted_targets
from vtbench.io.reading import validate
from vtbench.support.errors import InputError

_TRACK_ID = AliasChoices("track_id", AliasPath("attributes", "track_id"), "instance_id", "object_id")
_FRAME_FOLDERS = ("img", "img1", "imgs", "images", "frames", "color")


class _Image(BaseModel):
    id: int | str
    file_name: str
    width: Side | None = None
    height: Side | None = None
    video_id: int | str | None = None


class _Annotation(BaseModel):
    image_id: int | str
    category_id: int | str | None = None
    track: int | str | None = Field(None, validation_alias=_TRACK_ID)
    bbox: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    degrees: Coordinate = Field(0, validation_alias=AliasPath("attributes", "rotation"))
    segmentation: Segmentation = None
    iscrowd: bool = False
    ignore: bool = False

    @property
    def has_outline(self) -> bool:
        """Some tools write a box again as a polygon of four corners."""
        if not isinstance(self.segmentation, list) or len(self.segmentation) != 1:
            return bool(self.segmentation)
        (polygon,) = self.segmentation
        return len(set(polygon[0::2])) > 2 or len(set(polygon[1::2])) > 2


class _Video(BaseModel):
    id: int | str
    name: str | None = Field(None, validation_alias=AliasChoices("name", "file_name"))


class _File(BaseModel):
    images: list[_Image] = Field(min_length=1)
    annotations: list[_Annotation]
    videos: list[_Video] = []


def is_coco(data: Any) -> bool:
    return isinstance(data, dict) and "images" in data and "annotations" in data


def coco_exports(path: Path, data: Any) -> list[Export]:
    """An image's video is that of its `video_id`, else the folder in its name."""
    file = validate(_File, data, path)
    by_image: dict[int | str, list[_Annotation]] = {image.id: [] for image in file.images}
    if len(by_image) < len(file.images):
        raise InputError(f"{path}: two images have the same id")
    for annotation in file.annotations:
        if annotation.image_id not in by_image:
            raise InputError(f"{path}: an annotation is on the image {annotation.image_id}, which is not listed")
        by_image[annotation.image_id].append(annotation)
    names = {video.id: video.name for video in file.videos}
    by_video: dict[tuple[Any, str | None], list[_Image]] = {}
    for image in file.images:
        name = names.get(image.video_id) if image.video_id is not None else None
        by_video.setdefault((image.video_id, name or _folder(image.file_name)), []).append(image)
    # CVAT calls the file after the folder of its images.
    subset = path.stem.removeprefix("instances_")
    return [
        Export(path, partial(_targets, path, images, by_image), title=name or subset)
        for (_, name), images in by_video.items()
    ]


def _folder(file_name: str) -> str | None:
    folders = [part for part in PureWindowsPath(file_name).parts[:-1] if part.lower() not in _FRAME_FOLDERS]
    return folders[-1] if folders else None


def _targets(
    path: Path, images: list[_Image], by_image: dict[int | str, list[_Annotation]], frames: Frames
) -> list[Target]:
    for size in {(image.height, image.width) for image in images if image.height and image.width}:
        check_frame_size(path, size, frames)
    stems = [image_stem(image.file_name) for image in images]
    from_cvat = path.stem.startswith("instances_") and all(CVAT_FRAME.fullmatch(stem) for stem in stems)
    advice = f"List an image for frame 0 if they count from 0, or for frame {len(frames)} if from 1"
    indices = image_indices(path, stems, frames, 0 if from_cvat else None, advice)
    placed = [(index, item) for index, image in zip(indices, images, strict=True) for item in by_image[image.id]]
    # CVAT marks every mask as a crowd. A real crowd has no track id, and lies among single objects.
    if not all(item.iscrowd for _, item in placed):
        placed = [(index, item) for index, item in placed if not item.iscrowd or item.track is not None]
    are_masks = all(item.segmentation for _, item in placed) and any(item.has_outline for _, item in placed)
    mask_size = frames.size() if are_masks else None
    written = boxes.from_xywh(np.array([item.bbox for _, item in placed]).reshape(-1, 4))
    if (boxes.extents(written) < 0).any():
        raise InputError(f"{path}: a box has a negative width or height")
    found = upright(written, np.array([item.degrees for _, item in placed]), boxes.centres(written))
    sightings = [
        Sighting(
            frame=index,
            kind=str(item.category_id),
            track=None if item.track == -1 else item.track,
            box=None if item.ignore else boxes.as_box(box),
            mask=to_region(item.segmentation, mask_size, path) if mask_size else None,
        )
        for (index, item), box in zip(placed, found, strict=True)
    ]
    return sighted_targets(path, sightings, np.isin(np.arange(len(frames)), indices), frames)
