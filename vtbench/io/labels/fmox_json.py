"""FMOX's JSON format, which holds ground truth and predictions alike."""

from pathlib import Path, PureWindowsPath
from typing import Annotated

from pydantic import BaseModel, Field, field_validator

from vtbench.data.boxes import Box
from vtbench.io.reading import read_json, validate
from vtbench.support.errors import InputError

Coordinate = Annotated[float, Field(allow_inf_nan=False, ge=-1e7, le=1e7)]


class _Annotation(BaseModel):
    bbox_xyxy: tuple[Coordinate, Coordinate, Coordinate, Coordinate]

    @field_validator("bbox_xyxy")
    @classmethod
    def _ordered(cls, box: Box) -> Box:
        x0, y0, x1, y1 = box
        if x1 < x0 or y1 < y0:
            raise ValueError(f"{list(box)} is not [x0, y0, x1, y1]")
        return box


class _Image(BaseModel):
    image_file_name: str
    annotations: list[_Annotation]


class _Clip(BaseModel):
    subdb_name: str
    images: list[_Image]


class _Subset(BaseModel):
    dataset_name: str
    sub_datasets: list[_Clip]


class _FmoxFile(BaseModel):
    databases: list[_Subset]


ClipBoxes = dict[str, list[Box]]
"""The boxes of each frame that has any, by its file name."""


def read_fmox(path: Path) -> dict[tuple[str, str], ClipBoxes]:
    """The boxes of each subset and sequence. A box without area is left out."""
    clips: dict[tuple[str, str], ClipBoxes] = {}
    for subset in validate(_FmoxFile, read_json(path), path).databases:
        for clip in subset.sub_datasets:
            if (subset.dataset_name, clip.subdb_name) in clips:
                raise InputError(f"{path}: {subset.dataset_name}/{clip.subdb_name} is listed twice")
            frames = clips[subset.dataset_name, clip.subdb_name] = {}
            for image in clip.images:
                for x0, y0, x1, y1 in (annotation.bbox_xyxy for annotation in image.annotations):
                    if x1 > x0 and y1 > y0:
                        frames.setdefault(PureWindowsPath(image.image_file_name).name, []).append((x0, y0, x1, y1))
    return clips
