"""TNL2K (Wang et al., 2021), as it is distributed, or the labels as its toolkit holds them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from vtbench.data.sequence import Sequence
from vtbench.io.finding import files_by_stem, find, images_in, subfolders
from vtbench.io.labels.text import read_flags, read_published_boxes
from vtbench.io.reading import read_names
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench.support.errors import InputError
from vtbench_datasets.common import flagged_attributes, frames_for_lines, published_target

_ATTRIBUTES = (
    *("CM", "ROT", "DEF", "FOC", "IV", "OV", "POC", "VC", "SV"),
    *("BC", "MB", "ARC", "LR", "FM", "AS", "TC", "MS"),
)
_TEST_LIST = "TNL2K_testing_set.txt"
_DIGITS = 5


@dataclass(frozen=True)
class _Files:
    labels: Path
    absent: Path | None
    folder: Path | None
    attributes: Path | None


class Tnl2kOptions(DatasetOptions):
    split: Literal["test", "train"] = Field("test", description="unless the data root is that split's folder")


class Tnl2k(Dataset):
    """TNL2K: a box on every frame, in films, games, cartoons and thermal video. Its sentences are not used."""

    Options = Tnl2kOptions
    protocols = ("tnl2k", "lasot", "otb")
    layout = "TNL2K_test_subset/<sequence>/{imgs,groundtruth.txt}"
    source = "https://github.com/wangxiao5791509/TNL2K_evaluation_toolkit"

    def scan(self) -> list[Entry]:
        split = self.options.split
        base = find(self.root, f"TNL2K_{split}_subset", split) or self.root
        folders = {folder.name: folder for folder in subfolders(base)}
        # The toolkit's labels are those that published figures are on. It has the test split's only.
        annos = find(self.root, "annos") if split == "test" else None
        boxes, absent, attributes = (
            files_by_stem(find(annos, kind), (".txt",)) for kind in ("gt_rect", "absent", "att")
        )
        list_file = find(self.root, _TEST_LIST, f"sequence_evaluation_config/{_TEST_LIST}") if split == "test" else None
        entries = []
        for name in dict.fromkeys(read_names(list_file) if list_file else [*boxes, *folders]):
            folder = folders.get(name)
            if labels := boxes.get(name) or find(folder, "groundtruth.txt"):
                files = _Files(labels, absent.get(name), folder, attributes.get(f"{name}_attribute"))
                entries.append(Entry(name, location=files))
            elif list_file:
                entries.append(Entry(name))
        return entries

    def load(self, entry: Entry) -> Sequence:
        files: _Files = entry.location
        written = read_published_boxes(files.labels)
        lines = len(written)
        # On the whole test split, the flags mark exactly the lines `0,0,0,0`.
        absent = np.count_nonzero(written, axis=1) == 0
        if files.absent:
            flags = read_flags(files.absent)
            if len(flags) < lines:
                raise InputError(f"{files.absent}: has {len(flags)} flags for {lines} boxes")
            absent = flags[:lines] != 0  # `advSamp_monitor_bikeyellow` has one too many.
        target = published_target(written, absent, lines, files.labels)
        attributes = flagged_attributes(files.attributes, _ATTRIBUTES)
        # Frames are named in many ways. The labels' digest leaves the names out, so that results which were imported
        # without frames stand beside those that were run.
        numbered = frames_for_lines({}, lines, files.labels, self.options.rotation, _DIGITS)
        sequence = Sequence(entry.name, numbered, [target], "boxes", attributes=attributes, lenient_results=True)
        images = images_in(find(files.folder, "imgs", "img"))
        frames = frames_for_lines(images, lines, files.labels, self.options.rotation, _DIGITS)
        return replace(sequence, frames=replace(frames, sizes_vary=True))
