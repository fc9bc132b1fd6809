"""Datasets in the VOT toolkit's layouts, old and new: the VOT challenges and DiDi."""

from functools import partial
from pathlib import Path
from typing import Literal
from urllib.parse import urljoin

from pydantic import BaseModel, Field

from vtbench.data.boxes import Size
from vtbench.data.frames import ImageFrames
from vtbench.data.sequence import Sequence, Target, TruthKind
from vtbench.io.download import Archive, fetch, install
from vtbench.io.finding import files_by_stem, find, images_in, require, subfolders
from vtbench.io.labels.regions import UNKNOWN, Shape, read_shapes
from vtbench.io.labels.text import read_flags
from vtbench.io.names import plain_name
from vtbench.io.reading import read_json, read_names, validate
from vtbench.io.writing import write_text
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench.support.errors import InputError
from vtbench_datasets.common import DownloadOptions, frames_for_lines, listed

_EDITIONS = {
    "2016": "vot2016/main",
    "2017": "vot2017/main",
    "2018": "vot2018/main",
    "2019": "vot2019/main",
    "2020": "vot2020/shortterm",
    "2021": "vot2021/shortterm",
    "2022": "vot2022/sts",
}


class _VotLayout(Dataset):
    protocols = ("vot",)
    layout = "list.txt and <sequence>/{color,groundtruth.txt}"

    def scan(self) -> list[Entry]:
        base = find(self.root, getattr(self.options, "edition", None) or "sequences") or self.root
        file = find(base, "list.txt")
        folders = [folder for folder in subfolders(base) if find(folder, "groundtruth.txt")]
        names = read_names(file) if file else None
        # A list that names nothing here belongs to some other data.
        entries = listed(names, folders)
        return entries if any(entry.location for entry in entries) else listed(None, folders)

    def load(self, entry: Entry) -> Sequence:
        folder: Path = entry.location
        labels = require(folder, "groundtruth.txt")
        images = images_in(find(folder, "color") or folder)
        size = ImageFrames(list(images), list(images.values()), self.options.rotation).size() or _stated_size(folder)
        shapes = read_shapes(labels, size)
        prompt_only = len(shapes) == 1 and len(images) > 1
        frames = frames_for_lines(
            images, len(images) if prompt_only else len(shapes), labels, self.options.rotation, digits=8
        )
        target = _target(shapes, len(frames))
        if file := find(folder, "first_frame_segm.txt"):
            region = read_shapes(file, size)[0].region
            if not region:
                raise InputError(f"{file}: holds no mask to start from")
            target.prompt_mask = region.encode()
        tags = files_by_stem(folder, (".tag",)) | files_by_stem(folder, (".label",))
        labelled_by: TruthKind = "masks" if any(shape.is_mask for shape in shapes) else "boxes"
        return Sequence(
            entry.name,
            frames,
            [target],
            "none" if prompt_only else labelled_by,
            size=size,
            attributes=tuple(sorted(name for name, path in tags.items() if read_flags(path).any())),
        )


def _stated_size(folder: Path) -> Size | None:
    file = find(folder, "sequence")
    stated = {}
    for line in read_names(file) if file else []:
        key, _, value = line.partition("=")
        stated[key] = value
    height, width = stated.get("height", ""), stated.get("width", "")
    return (int(height), int(width)) if height.isdecimal() and width.isdecimal() else None


def _target(shapes: list[Shape], frames: int) -> Target:
    target = Target.unannotated(1, frames)
    for frame, shape in enumerate(shapes):
        target.annotated[frame] = shape.code != UNKNOWN
        if shape.box:
            target.boxes[frame] = shape.box
            if shape.region is not None:
                target.masks[frame] = shape.region.encode()
    return target


class _Link(BaseModel):
    url: str


class _Described(BaseModel):
    name: str
    annotations: _Link
    channels: dict[str, _Link]


class _Description(BaseModel):
    sequences: list[_Described]


class VotOptions(DownloadOptions):
    edition: Literal["2016", "2017", "2018", "2019", "2020", "2021", "2022"] | None = Field(
        None, description="the short-term challenge to download, and its folder under the data root"
    )


class Vot(_VotLayout):
    """The VOT challenges' sequences: boxes, polygons or masks. Run once from the first frame, without resets."""

    Options = VotOptions

    def download(self) -> None:
        if self.options.edition is None:
            raise InputError(
                f"say which edition to download, as in vot:edition=2022; there are: {', '.join(_EDITIONS)}"
            )
        root = self.root / self.options.edition
        url = self.options.address(f"https://data.votchallenge.net/{_EDITIONS[self.options.edition]}/description.json")
        fetch(url, file := root / "description.json")
        sequences = validate(_Description, read_json(file), url).sequences
        archives = [
            Archive(
                urljoin(url, source.url),
                partial(_place, (plain_name(sequence.name), *folder)),
                f"{sequence.name}-{len(folder)}",
            )
            for sequence in sequences
            for folder, source in (((), sequence.annotations), (("color",), sequence.channels["color"]))
        ]
        install(archives, root)
        write_text(root / "list.txt", "".join(f"{sequence.name}\n" for sequence in sequences))


def _place(folder: tuple[str, ...], parts: tuple[str, ...]) -> tuple[str, ...]:
    return *folder, parts[-1]


class Didi(_VotLayout):
    """DiDi (Videnovic et al., 2025): sequences with distractors, prompted by a mask and scored on boxes."""

    Options = DatasetOptions
    source = "https://go.vicos.si/didi"
