"""The user's own data: frame folders or video files, with box files, mask images or COCO-style JSON."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from vtbench import boxes
from vtbench.boxes import Box
from vtbench.dataset import Dataset, DatasetOptions, Entry
from vtbench.errors import InputError
from vtbench.files import files_by_stem, find, images_in, sha256, subfolders
from vtbench.formats.label_images import MASK_SUFFIXES
from vtbench.formats.text import read_boxes
from vtbench.frames import Frames, ImageFrames
from vtbench.sequence import Sequence, Target
from vtbench.video import VIDEO_SUFFIXES, VideoFrames
from vtbench_datasets.coco import Clip, clips_in, coco_sequence
from vtbench_datasets.common import box_target, frames_for_lines, image_mask_sequence, mask_sequence

_FRAME_FOLDERS = ("frames", "img", "imgs", "images", "color", "JPEGImages")
_MASK_FOLDERS = ("masks", "annotations", "gt", "groundtruth", "labels")
_BOX_FILES = [
    stem + suffix for stem in ("groundtruth", "groundtruth_rect", "boxes", "gt") for suffix in (".txt", ".csv")
]


def _numbers(value: Any) -> Any:
    return value.strip("()[] ").replace(",", " ").split() if isinstance(value, str) else value


class FolderOptions(DatasetOptions):
    unlabelled = frozenset({"box", "labels"})
    box: Annotated[Box | None, BeforeValidator(_numbers)] = Field(
        None, description="x0,y0,x1,y1 on the first frame, for a single sequence without labels"
    )
    labels: str | None = Field(
        None, description="a single sequence's box file, mask folder or JSON, if it lies elsewhere"
    )


class Folder(Dataset):
    """Your own sequences: frame folders or video files, with a box file, mask images or COCO-style JSON."""

    Options = FolderOptions
    protocols = ("davis", "otb")
    layout = "<sequence>/ with frames and groundtruth.txt or masks/, or <sequence>.mp4 with <sequence>.txt"

    def scan(self) -> list[Entry]:
        clips = {clip.name: clip for file in self._json_files() for clip in clips_in(file)}
        sources = self._sources()
        if len(sources) > 1 and (self.options.box or (self.options.labels and not clips)):
            raise InputError(f"{self.root}: holds {len(sources)} sequences, but box and labels are for a single one")
        return [Entry(name, location=(sources.get(name), clips.get(name))) for name in sources | clips]

    def _json_files(self) -> list[Path]:
        if self.options.labels:
            return [Path(self.options.labels)] if self.options.labels.lower().endswith(".json") else []
        if self.root.is_file():
            return [
                file for name in ("", "_manual") if (file := find(self.root.parent, f"{self.root.stem}{name}.json"))
            ]
        # SA-V's automatic masklets lie beside the manual ones, and are no ground truth.
        return [file for stem, file in files_by_stem(self.root, (".json",)).items() if not stem.endswith("_auto")]

    def _sources(self) -> dict[str, Path]:
        """Each sequence's video file or folder."""
        if self.root.is_file():
            return {self.root.stem: self.root}
        inner = [find(self.root, name) for name in _FRAME_FOLDERS]
        parent = next((folder for folder in inner if folder and subfolders(folder)), self.root)
        videos = files_by_stem(self.root, VIDEO_SUFFIXES)
        folders = [
            folder
            for folder in subfolders(parent)
            if folder.name not in videos and folder not in inner and folder.name.lower() not in _MASK_FOLDERS
        ]
        found = videos | {folder.name: folder for folder in folders if _frames_of(folder)}
        is_one = len(found) == 1 == len(videos) and find(self.root, *_BOX_FILES)
        if (not found or is_one) and _frames_of(self.root):
            return {self.root.resolve().name: self.root}
        return found

    def _labels(self, source: Path, name: str) -> Path | None:
        if self.options.labels:
            return Path(self.options.labels).expanduser()
        inside = find(source, *_BOX_FILES, *_MASK_FOLDERS, f"{name}.txt")
        beside = [f"{name}.txt", f"{name}.csv", *(f"{folder}/{name}" for folder in _MASK_FOLDERS)]
        if source.is_file():
            beside += [f"{name}/{item}" for item in (*_BOX_FILES, *_MASK_FOLDERS)] + [f"{name}_masks", name]
        return inside or find(source.parent, *beside) or find(self.root, *beside)

    def load(self, entry: Entry) -> Sequence:
        source: Path | None
        clip: Clip | None
        source, clip = entry.location
        found = _frames_of(source) if source else None
        images, rotation = images_in(found), self.options.rotation
        video = VideoFrames.of(found) if found and found.is_file() else None
        frames: Frames = video or ImageFrames(list(images), list(images.values()), rotation)
        labels = self._labels(source, entry.name) if source else None
        if self.options.box:
            sequence = self._prompted(entry, frames)
        elif clip:
            sequence = coco_sequence(clip, video, images, rotation)
        elif labels is None:
            raise InputError(f"{source}: has no labels. Give --box x0,y0,x1,y1, or a folder that holds {self.layout}")
        elif labels.is_dir():
            masks = files_by_stem(labels, MASK_SUFFIXES)
            return (
                mask_sequence(entry, video, masks, "labels")
                if video
                else image_mask_sequence(entry, images, masks, "labels", rotation)
            )
        else:
            sequence = self._boxed(entry, frames, images, labels)
        if sequence.truth != "none":
            return sequence
        # With a prompt for its only label, nothing else tells this sequence from another of its name.
        return replace(sequence, content=sha256(video.path if video else next(iter(images.values()))), digest="")

    def _prompted(self, entry: Entry, frames: Frames) -> Sequence:
        box = boxes.without_empty(np.array([self.options.box]))
        if not boxes.present(box).all():
            raise InputError(f"the box {self.options.box} is empty; it is x0,y0,x1,y1, not x,y,w,h")
        target = Target.unannotated(1, len(frames))
        target.boxes[0], target.annotated[0] = box[0], True
        return Sequence(entry.name, frames, [target], "none")

    def _boxed(self, entry: Entry, frames: Frames, images: dict[str, Path], labels: Path) -> Sequence:
        found, known = read_boxes(labels)
        prompt_only = len(found) == 1 < len(frames)
        if images and not prompt_only:
            frames = frames_for_lines(images, len(found), labels, self.options.rotation, digits=8)
        elif len(found) != len(frames) and not prompt_only:
            raise InputError(f"{labels}: has {len(found)} lines for {len(frames)} frames")
        target = box_target(found, known, len(frames), labels)
        return Sequence(entry.name, frames, [target], "none" if prompt_only else "boxes")


def _frames_of(source: Path) -> Path | None:
    """The video file, or the folder of images, that holds a sequence's frames."""
    if source.is_file():
        return source
    folder = next((folder for folder in (find(source, *_FRAME_FOLDERS), source) if images_in(folder)), None)
    videos = list(files_by_stem(source, VIDEO_SUFFIXES).values())
    if len(videos) == 1 and len(images_in(folder)) < 2:
        return videos[0]
    return folder
