"""LaSOT (Fan et al., 2019) and its extension (2021), as distributed, or the labels as their toolkit holds them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from vtbench.data.sequence import Sequence
from vtbench.io.finding import files_by_stem, find, images_in, subfolders
from vtbench.io.labels.text import read_published_boxes
from vtbench.io.names import last_number
from vtbench.io.reading import read_names
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench.support.errors import InputError
from vtbench_datasets.common import flagged_attributes, flags_for_lines, frames_for_lines, published_target

_ATTRIBUTES = ("IV", "POC", "DEF", "MB", "CM", "ROT", "BC", "VC", "SV", "FOC", "FM", "OV", "LR", "ARC")
_EXTENSION_CLASSES = (
    *("atv", "badminton", "cosplay", "dancingshoe", "footbag", "frisbee", "jianzi", "lantern"),
    *("misc", "opossum", "paddle", "raccoon", "rhino", "skatingshoe", "wingsuit"),
)
_EXTENSION = [f"{name}-{number}" for name in _EXTENSION_CLASSES for number in range(1, 11)]


@dataclass(frozen=True)
class _Files:
    name: str
    labels: Path
    flags: list[Path]
    """Each marks frames on which the target is absent."""
    folder: Path | None
    attributes: Path | None


def _files_under(root: Path) -> dict[str, _Files]:
    """By the sequence's name in lower case. Labels beside the frames come before the toolkit's."""
    folders: dict[str, Path] = {}
    for group in subfolders(root):
        is_sequence = "-" in group.name and find(group, "groundtruth.txt", "img")
        folders |= {folder.name: folder for folder in ([group] if is_sequence else subfolders(group))}
    annos = find(root, "annos")
    absent = files_by_stem(find(annos, "absent"), (".txt",))
    attributes = files_by_stem(find(root, "att", "annos/att"), (".txt",))
    found = [
        _Files(name, labels, [absent[name]] if name in absent else [], folders.get(name), attributes.get(name))
        for name, labels in files_by_stem(annos, (".txt",)).items()
    ]
    for name, folder in folders.items():
        if labels := find(folder, "groundtruth.txt"):
            flags = [file for kind in ("full_occlusion", "out_of_view") if (file := find(folder, f"{kind}.txt"))]
            found.append(_Files(name, labels, flags, folder, attributes.get(name)))
    return {files.name.casefold(): files for files in found}


class _LasotLayout(Dataset):
    protocols = ("lasot", "otb")
    layout = "<class>/<class>-<n>/{img,groundtruth.txt}"
    source = "http://vision.cs.stonybrook.edu/~lasot/"

    def load(self, entry: Entry) -> Sequence:
        files: _Files = entry.location
        written = read_published_boxes(files.labels)
        lines = len(written)
        absent = np.zeros(lines, bool)
        for file in files.flags:
            absent |= flags_for_lines(file, lines) != 0
        images = images_in(find(files.folder, "img"))
        if len(images) > lines:  # As in some copies of `monkey-17`. Toolkits stop with the labels.
            images = {stem: path for stem, path in images.items() if (last_number(stem) or 0) <= lines}
        frames = frames_for_lines(images, lines, files.labels, self.options.rotation, digits=8)
        target = published_target(written, absent, lines, files.labels)
        attributes = flagged_attributes(files.attributes, _ATTRIBUTES)
        return Sequence(entry.name, frames, [target], "boxes", attributes=attributes, lenient_results=True)


class LasotOptions(DatasetOptions):
    split: Literal["test", "train", "all"] = Field("test", description="by testing_set.txt; without that file, all")


class Lasot(_LasotLayout):
    """LaSOT: long sequences with a box on every frame, and flags where the target is absent."""

    Options = LasotOptions

    def scan(self) -> list[Entry]:
        on_disk = _files_under(self.root)
        names = [files.name for files in on_disk.values()]
        file = find(self.root, "testing_set.txt", "sequence_evaluation_config/testing_set.txt")
        if file and self.options.split == "test":
            names = list(dict.fromkeys(read_names(file)))
        elif file and self.options.split == "train":
            not_for_training = {name.casefold() for name in [*read_names(file), *_EXTENSION]}
            names = [name for name in names if name.casefold() not in not_for_training]
        elif names and self.options.split == "train":
            raise InputError(f"{self.root}: testing_set.txt is missing, so the training split is not known")
        return [Entry(name, location=on_disk.get(name.casefold())) for name in names]


class LasotExtension(_LasotLayout):
    """LaSOT's extension: 150 sequences of 15 classes that its training set lacks."""

    def scan(self) -> list[Entry]:
        on_disk = _files_under(find(self.root, "LaSOT_extension_subset") or self.root)
        return [Entry(name, location=on_disk.get(name)) for name in _EXTENSION]
