"""The user's own data: frame folders or video files, with box files, mask images or a labelling tool's export."""

from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from vtbench.data.boxes import Box, Point
from vtbench.data.frames import Frames, ImageFrames
from vtbench.data.sequence import Sequence
from vtbench.io.finding import files_by_stem, find, images_in
from vtbench.io.labels.box_tables import BoxForm
from vtbench.io.labels.exports import Export
from vtbench.io.labels.mask_image import mask_files
from vtbench.io.labels.prompts import box_list, point_list
from vtbench.io.reading import sha256
from vtbench.io.video import VideoFrames
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench.support.console import say
from vtbench.support.errors import InputError
from vtbench_datasets.box_labels import box_sequence, tracked_sequence
from vtbench_datasets.coco import JsonVideo, coco_sequence, videos_in
from vtbench_datasets.common import image_mask_sequence, mask_sequence
from vtbench_datasets.folder_layout import Unused, find_sources, frames_of, unused_labels
from vtbench_datasets.label_search import BoxFiles, Labels, LabelSearch, MaskFolder, first_few, unplaced_cause
from vtbench_datasets.prompted import prompted_sequence
from vtbench_datasets.tool_files import KNOWN_FORMATS, STRUCTURED

_SEARCH_DEPTH = 4
"""How many folders down labels are looked for, as in `<split>/<class>/<sequence>/<camera>/`."""


class FolderOptions(DatasetOptions):
    unlabelled = frozenset({"box", "point", "at", "labels", "boxes"})
    box: Annotated[tuple[Box, ...] | None, BeforeValidator(box_list)] = Field(
        None, description="x0,y0,x1,y1, for a single sequence without labels; a box for each object"
    )
    point: Annotated[tuple[Point, ...] | None, BeforeValidator(point_list)] = Field(
        None, description="x,y on an object, instead of a box; a point for each object"
    )
    at: int | str | None = Field(
        None, description="the name or number of the frame that boxes and points are on; they are tracked both ways"
    )
    labels: str | None = Field(
        None, description="a single sequence's box file or mask folder, or a tool's export, if it lies elsewhere"
    )
    boxes: BoxForm | None = Field(
        None, description="the form of the box files: xywh, xyxy (corners) or yolo (centre and sides, as shares)"
    )

    @property
    def has_prompts(self) -> bool:
        return bool(self.box or self.point)

    @model_validator(mode="after")
    def _one_source_of_labels(self) -> Self:
        prompt = "box" if self.box else "point"
        if self.has_prompts and self.labels:
            raise ValueError(f"{prompt} and labels both say what to track; give one of them")
        if self.has_prompts and self.boxes:
            form = "x0,y0,x1,y1" if self.box else "x,y"
            raise ValueError(f"boxes is the form of box files, but {prompt} is always {form}; give one of them")
        if self.at is not None and not self.has_prompts:
            raise ValueError("at is the frame of a box or a point; give --box or --point too")
        return self


class Folder(Dataset):
    """Your own sequences: frame folders or video files, with box files, mask images or a labelling tool's export."""

    Options = FolderOptions
    protocols = ("davis", "otb")
    layout = "<sequence>/ with frames and groundtruth.txt or masks/, or <sequence>.mp4 with its labels beside it"
    _search: LabelSearch

    def scan(self) -> list[Entry]:
        clips = self._clips()
        sources = find_sources(self.root)
        self._end_search()
        self._search = LabelSearch(self.root, sources, self.options.boxes, {clip.file for clip in clips.values()})
        if len(sources) > 1 and (self.options.has_prompts or (self._given and not clips and not self._names_videos())):
            raise InputError(f"{self.root}: holds {len(sources)} sequences, but box, point and labels are for one")
        entries = [Entry(name, location=(sources.get(name), clips.get(name))) for name in sources | clips]
        if self.options.boxes and entries and not any(self._has_text(name) for name in sources if name not in clips):
            raise InputError(f"{self.root}: boxes={self.options.boxes} is for box files, but no sequence has one")
        return entries + self._unread(sources, {entry.name for entry in entries})

    def _end_search(self) -> None:
        if hasattr(self, "_search"):
            self._search.close()

    def close(self) -> None:
        self._end_search()
        super().close()

    @property
    def _given(self) -> Path | None:
        return Path(self.options.labels).expanduser() if self.options.labels else None

    def _names_videos(self) -> bool:
        """Whether the labels that were given say themselves which sequences they are for."""
        exports = self._search.exports_at(self._given).exports if self._given else []
        return any(map(self._search.names.recorded_in, exports))

    def _has_text(self, name: str) -> bool:
        try:
            labels = self._labels(name)
        except InputError:
            return True  # Loading it tells what is wrong.
        return not isinstance(labels, MaskFolder) and labels.path.suffix.lower() not in STRUCTURED

    def _unread(self, sources: dict[str, Path], names: set[str]) -> list[Entry]:
        """An entry for all labels that no sequence reads. It is refused when selected, and counts in the coverage."""
        if self.options.has_prompts or self._given or not self.root.is_dir():
            return []
        unplaced = self._search.unplaced
        read = self._search.placed_paths | {export.path for export in unplaced}
        unused = unused_labels(self.root, sources, names, read, _SEARCH_DEPTH if names else 1)
        if names:
            unused += [Unused(export.path, self._place_of(export), unplaced_cause(export)) for export in unplaced]
            if self._search.faults:
                say(f"Not read as labels: {first_few(self._search.faults, '. ')}. {KNOWN_FORMATS}.")
        elif unused:
            raise InputError(unused[0].cause(self.root))
        by_name = {"-".join(item.owner.relative_to(self.root).parts) or ".": item for item in reversed(unused)}
        return [
            Entry(f"{name}-labels" if name in names else name, location=item)
            for name, item in reversed(by_name.items())
        ]

    def _place_of(self, export: Export) -> Path:
        """Where its video would be, without a suffix."""
        return self.root / PureWindowsPath(export.video).stem if export.video else export.path

    def _clips(self) -> dict[str, JsonVideo]:
        clips: dict[str, JsonVideo] = {}
        for file in self._json_files():
            for clip in videos_in(file):
                if clip.name in clips:
                    raise InputError(f"{file}: labels a video {clip.name}, and so does {clips[clip.name].file} already")
                clips[clip.name] = clip
        return clips

    def _json_files(self) -> list[Path]:
        if self._given:
            return [self._given] if self._given.suffix.lower() == ".json" else []
        if self.root.is_file():
            return [
                file for name in ("", "_manual") if (file := find(self.root.parent, f"{self.root.stem}{name}.json"))
            ]
        # SA-V's automatic masklets lie beside the manual ones, and are no ground truth.
        return [file for stem, file in files_by_stem(self.root, (".json",)).items() if not stem.endswith("_auto")]

    def _labels(self, name: str) -> Labels:
        return self._search.given(self._given, name) if self._given else self._search.labels(name)

    def load(self, entry: Entry) -> Sequence:
        if isinstance(entry.location, Unused):
            raise InputError(entry.location.cause(self.root))
        source: Path | None
        clip: JsonVideo | None
        source, clip = entry.location
        found = frames_of(source) if source else None
        images, rotation = images_in(found), self.options.rotation
        video = VideoFrames.of(found) if found and found.is_file() else None
        frames: Frames = video or ImageFrames(list(images), list(images.values()), rotation)
        if self.options.has_prompts and source:
            sequence = prompted_sequence(entry.name, frames, self.options.box, self.options.point, self.options.at)
        elif self.options.has_prompts:
            raise InputError(f"{self.root}: {entry.name} has no frames for the prompt to be on")
        elif clip:
            sequence = coco_sequence(clip, video, images, rotation)
        elif isinstance(labels := self._labels(entry.name), MaskFolder):
            return self._masked(entry, video, images, labels.path)
        elif isinstance(labels, BoxFiles):
            sequence = box_sequence(entry.name, frames, images, labels.paths, self.options.boxes, rotation)
        else:
            sequence = tracked_sequence(entry.name, frames, labels.targets(frames))
        if sequence.truth != "none":
            return sequence
        # With a prompt for its only label, nothing else tells this sequence from another of its name.
        first_file = video.path if video else next(iter(images.values()))
        return replace(sequence, content=sequence.content + sha256(first_file), digest="")

    def _masked(self, entry: Entry, video: VideoFrames | None, images: dict[str, Path], folder: Path) -> Sequence:
        if video:
            return mask_sequence(entry, video, mask_files(folder), "own")
        return image_mask_sequence(entry, images, mask_files(folder), "own", self.options.rotation)
