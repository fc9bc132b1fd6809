"""Video object segmentation in the DAVIS layout: DAVIS 2016 and 2017, YouTube-VOS and MOSE."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, Field

from vtbench.data.frames import open_image
from vtbench.data.sequence import Sequence
from vtbench.io.download import Archive, install
from vtbench.io.finding import files_by_stem, find, images_in, subfolders
from vtbench.io.labels.label_images import MASK_SUFFIXES
from vtbench.io.names import natural_key
from vtbench.io.reading import read_json, read_names, validate
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench.support import limits
from vtbench.support.console import say
from vtbench.support.errors import InputError
from vtbench_datasets.common import (
    DownloadOptions,
    MaskKind,
    frames_for_names,
    image_mask_sequence,
    listed,
    mask_sequence,
)

_2017_URL = "https://data.vision.ee.ethz.ch/csergi/share/davis/DAVIS-2017-{}-480p.zip"
_2016_URL = "https://graphics.ethz.ch/Downloads/Data/Davis/DAVIS-data.zip"


class _Vos(Dataset):
    protocols: tuple[str, ...] = ("davis",)
    layout = "JPEGImages/ and Annotations/"

    @property
    def base(self) -> Path:
        return self.root

    @cached_property
    def level(self) -> str:
        """The folder of a resolution, with its slash, where there is one between `Annotations` and the sequences."""
        folders = subfolders(find(self.base, "Annotations"))
        levels = [
            folder.name
            for folder in folders
            if folder.name.lower().endswith(("0p", "resolution")) and subfolders(folder)
        ]
        wanted = getattr(self.options, "resolution", "480p")
        if wanted != "480p" and levels and wanted.lower() not in map(str.lower, levels):
            raise InputError(f"{self.base}: has no resolution {wanted}; it has: {', '.join(levels)}")
        return "" if not levels else f"{wanted if wanted.lower() in map(str.lower, levels) else levels[0]}/"

    def names(self) -> list[str] | None:
        return None

    def scan(self) -> list[Entry]:
        return listed(self.names(), subfolders(find(self.base, f"Annotations/{self.level}".rstrip("/"))))

    def load(self, entry: Entry) -> Sequence:
        return self._sequence(entry, self._images(entry), [])

    def _images(self, entry: Entry) -> dict[str, Path]:
        return images_in(find(self.base, f"JPEGImages/{self.level}{entry.name}"))

    def _sequence(self, entry: Entry, images: dict[str, Path], named: list[str]) -> Sequence:
        """`named` are frames that the dataset is known to have. Those that `images` lacks are missing."""
        masks = files_by_stem(entry.location, MASK_SUFFIXES)
        kind, rotation = self._kind(list(masks.values())), self.options.rotation
        if not named:
            return image_mask_sequence(entry, images, masks, kind, rotation)
        frames = frames_for_names(images, [*named, *filter(str.isdecimal, masks)], rotation, ".jpg")
        return mask_sequence(entry, frames, masks, kind)

    def _kind(self, masks: list[Path]) -> MaskKind:
        """The benchmarks' label images have palettes. Other files in this layout may have been resized or converted."""
        if getattr(self.options, "year", None) == "2016":
            return "binary"
        if not masks:
            return "labels"
        with open_image(masks[0]) as image:
            return "labels" if image.mode == "P" else "own"


class DavisOptions(DownloadOptions):
    year: Literal["auto", "2016", "2017"] = Field("auto", description="2016 merges all objects into one")
    split: str = Field(
        "auto", description="a list in ImageSets, or all; auto is val if all of that is on disk, else all"
    )
    resolution: str = Field("480p", description="the folder under Annotations, if there are several")


class Davis(_Vos):
    """DAVIS 2016 and 2017 (Perazzi et al.; Pont-Tuset et al.): masks on every frame."""

    Options = DavisOptions

    def _lists(self) -> dict[str, list[str]]:
        years = ("2016", "480p") if self.options.year == "2016" else ("2017", "480p", "2016")
        files = files_by_stem(find(self.root, *(f"ImageSets/{year}" for year in years), "ImageSets"), (".txt",))
        # A line of 2017 is a name; one of 2016 is a frame and its mask.
        return {
            split.lower(): [
                PurePosixPath(line.split()[0]).parent.name if "/" in line else line for line in read_names(file)
            ]
            for split, file in files.items()
        }

    def names(self) -> list[str] | None:
        lists, split = self._lists(), self.options.split.lower()
        if split in lists:
            return lists[split]
        if split not in ("auto", "all") and lists:
            raise InputError(f"{self.root}: ImageSets has no split {split!r}; it has: {', '.join(lists)}")
        on_disk = [folder.name for folder in subfolders(find(self.root, f"Annotations/{self.level}".rstrip("/")))]
        present = set(map(str.casefold, on_disk))
        if split == "auto" and "val" in lists and present >= set(map(str.casefold, lists["val"])):
            return lists["val"]
        everything = [*on_disk, *(name for names in lists.values() for name in names)]
        return sorted({name.casefold(): name for name in everything}.values())

    def download(self) -> None:
        part = self.options.split if self.options.split in ("test-dev", "test-challenge") else "trainval"
        url = _2016_URL if self.options.year == "2016" else _2017_URL.format(part)
        install([Archive(self.options.address(url), _place_davis)], self.root)


def _place_davis(parts: tuple[str, ...]) -> tuple[str, ...] | None:
    if len(parts) < 3:
        return None
    _, kind, resolution, *_ = parts
    wanted = kind in ("JPEGImages", "Annotations", "ImageSets") and resolution != "1080p"
    return parts[1:] if wanted else None  # Without the archive's top folder.


class _Object(BaseModel):
    category: str | None = None
    frames: list[str] = []
    """Those on which YouTube-VOS has labelled the object."""


class _Video(BaseModel):
    objects: dict[int, _Object] | list[int] = {}
    length: int = Field(0, le=limits.SEQUENCE_FRAMES)
    """The number of frames, which MOSE states."""

    @property
    def described(self) -> dict[int, _Object]:
        """MOSE lists only the objects' ids."""
        return self.objects if isinstance(self.objects, dict) else {}

    @property
    def categories(self) -> tuple[str, ...]:
        return tuple(sorted({item.category for item in self.described.values() if item.category}))


class _Meta(BaseModel):
    videos: dict[str, _Video]


class SplitOptions(DatasetOptions):
    split: str = Field("valid", description="the folder of the split, unless the data root is that folder")


class _WithSplits(_Vos):
    """A folder for each split, and a JSON file that lists its videos."""

    Options: ClassVar[type[SplitOptions]] = SplitOptions

    @cached_property
    def base(self) -> Path:
        return find(self.root, self.options.split) or self.root

    @cached_property
    def meta(self) -> _Meta | None:
        file = find(self.base, "meta.json") or find(self.root, f"meta_{self.options.split}.json")
        return validate(_Meta, read_json(file), file) if file else None

    def names(self) -> list[str] | None:
        return list(self.meta.videos) if self.meta else None

    def _video(self, entry: Entry) -> _Video:
        return self.meta.videos[entry.name] if self.meta else _Video()


class YoutubeVosOptions(SplitOptions):
    formerly: ClassVar[dict[str, Any]] = {"frames": "fifth"}
    frames: Literal["auto", "all", "fifth"] = Field(
        "auto", description="track on all frames, as papers do, or on every fifth; auto is all if they are on disk"
    )


class YoutubeVos(_WithSplits):
    """YouTube-VOS (Xu et al., 2018): objects may enter late. Its validation and test labels are prompts only."""

    Options = YoutubeVosOptions
    layout = "valid/{JPEGImages,Annotations,meta.json} and valid_all_frames/JPEGImages"
    source = "https://youtube-vos.org/dataset/vos/"
    _fell_back = False
    """Whether only every fifth frame is tracked, though the user has not asked for that."""

    @classmethod
    def create(cls, name: str, values: dict[str, Any], **context: Any) -> Self:
        """`frames=auto` is settled here, so that the label and the stored results say which frames were tracked."""
        dataset = super().create(name, values, **context)
        if dataset.options.frames == "auto":
            dataset._fell_back = dataset._all_frames is None
            dataset.options = dataset.options.model_copy(update={"frames": "all" if dataset._all_frames else "fifth"})
        return dataset

    @property
    def label(self) -> str:
        """Results on every fifth frame have the plain name, under which released versions have stored them."""
        shown = self.options if self.options.frames == "all" else self.options.model_copy(update={"frames": "auto"})
        return shown.label(self.name)

    @cached_property
    def _all_frames(self) -> Path | None:
        """The folder of the videos with all their frames: where the archive unpacks, or where XMem's script puts it."""
        split = Path(os.path.normpath(self.base))
        wanted = f"{split.name}_all_frames/JPEGImages"
        folder = find(split.parent, wanted, f"all_frames/{wanted}")
        return folder if subfolders(folder) else None

    def scan(self) -> list[Entry]:
        entries = super().scan()
        if self._all_frames or not any(entry.location for entry in entries):
            return entries
        lacking = f"{self.base}: there is no {self.base.name}_all_frames/JPEGImages beside this folder"
        if self.options.frames == "all":
            raise InputError(f"{lacking}, which frames=all needs. Get it from {self.source}, or give frames=fifth")
        if self._fell_back:
            say(f"{lacking}, so only every fifth frame is used. Published results are tracked on all frames.")
        return entries

    def load(self, entry: Entry) -> Sequence:
        video, fifths = self._video(entry), self._images(entry)
        listed_frames = {name for item in video.described.values() for name in item.frames}
        requested = sorted(listed_frames or fifths, key=natural_key)
        if self.options.frames == "all":
            sequence = self._sequence(entry, images_in(find(self._all_frames, entry.name)), [*fifths, *requested])
        else:
            sequence = self._sequence(entry, fifths, sorted(listed_frames))
        # A split whose labels are withheld may have a few more than one for each object.
        if sequence.truth == "masks" and len(sequence.annotated_frames) < len(listed_frames) / 2:
            sequence = replace(sequence, truth="none", digest="")
        if sequence.truth == "masks" and sequence.targets and self.options.frames == "all":
            # Without the few frames after the last fifth, so that the frame that is not scored is the same one.
            names, sparse = sequence.frames.names, {*fifths, *requested}
            last = max([sequence.annotated_frames[-1], *(frame for frame, name in enumerate(names) if name in sparse)])
            sequence = sequence.select(list(range(last + 1)))
        # One image holds all objects, so each is asked for wherever any is.
        targets = [replace(target, requested=tuple(requested)) for target in sequence.targets]
        return replace(sequence, targets=targets, attributes=video.categories)


class Mose(_WithSplits):
    """MOSE and MOSEv2 (Ding et al., 2023, 2025): crowded scenes. Their validation labels are prompts only."""

    protocols = ("davis", "mose2")
    layout = "valid/{JPEGImages,Annotations}"
    source = "https://mose.video/"

    def load(self, entry: Entry) -> Sequence:
        video, images = self._video(entry), self._images(entry)
        numbered = [f"{frame:05d}" for frame in range(video.length)]
        lacks_frames = images.keys() < set(numbered)
        sequence = self._sequence(entry, images, numbered if lacks_frames else [])
        return replace(sequence, attributes=video.categories)
