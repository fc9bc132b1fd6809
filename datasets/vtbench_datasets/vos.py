"""Video object segmentation in the DAVIS layout: DAVIS 2016 and 2017, YouTube-VOS and MOSE."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel, Field

from vtbench.data.frames import open_image
from vtbench.data.sequence import Sequence
from vtbench.io.download import Archive, install
from vtbench.io.finding import files_by_stem, find, images_in, subfolders
from vtbench.io.labels.label_images import MASK_SUFFIXES
from vtbench.io.reading import read_json, read_names, validate
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench.support.errors import InputError
from vtbench_datasets.common import DownloadOptions, MaskKind, image_mask_sequence, listed

_2017_URL = "https://data.vision.ee.ethz.ch/csergi/share/davis/DAVIS-2017-{}-480p.zip"
_2016_URL = "https://graphics.ethz.ch/Downloads/Data/Davis/DAVIS-data.zip"


class _Vos(Dataset):
    protocols = ("davis",)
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
        images = images_in(find(self.base, f"JPEGImages/{self.level}{entry.name}"))
        masks = files_by_stem(entry.location, MASK_SUFFIXES)
        return image_mask_sequence(entry, images, masks, self._kind(list(masks.values())), self.options.rotation)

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


class _Video(BaseModel):
    objects: dict[int, _Object] | list[int] = {}


class _Meta(BaseModel):
    videos: dict[str, _Video]


class SplitOptions(DatasetOptions):
    split: str = Field("valid", description="the folder of the split, unless the data root is that folder")


class YoutubeVos(_Vos):
    """YouTube-VOS (Xu et al., 2018): objects may enter late. Its validation and test labels are prompts only."""

    Options = SplitOptions
    layout = "valid/{JPEGImages,Annotations,meta.json}"
    source = "https://youtube-vos.org/dataset/vos/"

    @property
    def base(self) -> Path:
        return find(self.root, self.options.split) or self.root

    @cached_property
    def meta(self) -> _Meta | None:
        file = find(self.base, "meta.json") or find(self.root, f"meta_{self.options.split}.json")
        return validate(_Meta, read_json(file), file) if file else None

    def names(self) -> list[str] | None:
        return list(self.meta.videos) if self.meta else None

    def load(self, entry: Entry) -> Sequence:
        objects = self.meta.videos[entry.name].objects if self.meta else []
        categories = {item.category for item in objects.values() if item.category} if isinstance(objects, dict) else ()
        return replace(super().load(entry), attributes=tuple(sorted(categories)))


class Mose(YoutubeVos):
    """MOSE (Ding et al., 2023): crowded scenes. Its validation labels are prompts only."""

    layout = "valid/{JPEGImages,Annotations}"
    source = "https://henghuiding.github.io/MOSE/"
