"""LaSOT (Fan et al., 2019), as it is distributed, or the labels alone as its evaluation toolkit holds them."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from vtbench.data.sequence import Sequence
from vtbench.io.finding import files_by_stem, find, images_in, subfolders
from vtbench.io.labels.text import read_boxes, read_flags
from vtbench.io.reading import read_names
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench.support.errors import InputError
from vtbench_datasets.common import box_target, frames_for_lines

_ATTRIBUTES = ("IV", "POC", "DEF", "MB", "CM", "ROT", "BC", "VC", "SV", "FOC", "FM", "OV", "LR", "ARC")


class LasotOptions(DatasetOptions):
    split: Literal["test", "train", "all"] = Field("test", description="by testing_set.txt; without that file, all")


class Lasot(Dataset):
    """LaSOT: long sequences with a box on every frame, and flags where the target is absent."""

    Options = LasotOptions
    protocols = ("lasot", "otb")
    layout = "<class>/<class>-<n>/{img,groundtruth.txt}"
    source = "http://vision.cs.stonybrook.edu/~lasot/"

    def scan(self) -> list[Entry]:
        labels = files_by_stem(find(self.root, "annos"), (".txt",))
        for group in subfolders(self.root):
            direct = "-" in group.name and find(group, "groundtruth.txt")
            for folder in [group] if direct else subfolders(group):
                if file := find(folder, "groundtruth.txt"):
                    labels[folder.name] = file
        file = find(self.root, "testing_set.txt", "sequence_evaluation_config/testing_set.txt")
        names = list(labels)
        if file and self.options.split != "all":
            test = {name.casefold(): name for name in read_names(file)}
            names = (
                list(test.values()) if self.options.split == "test" else [n for n in names if n.casefold() not in test]
            )
        elif labels and self.options.split == "train":
            raise InputError(f"{self.root}: testing_set.txt is missing, so the training split is not known")
        by_name = {name.casefold(): path for name, path in labels.items()}
        return [Entry(name, location=by_name.get(name.casefold())) for name in names]

    def load(self, entry: Entry) -> Sequence:
        labels: Path = entry.location
        found, known = read_boxes(labels)
        for name in ("full_occlusion.txt", "out_of_view.txt", f"absent/{labels.name}"):
            if file := find(labels.parent, name):
                flags = read_flags(file)
                if len(flags) != len(found):
                    raise InputError(f"{file}: has {len(flags)} flags for {len(found)} boxes")
                found[1:][flags[1:] != 0] = np.nan  # The first box is the prompt, whatever its flag.
        images = images_in(find(labels.parent, "img"))
        frames = frames_for_lines(images, len(found), labels, self.options.rotation, digits=8)
        file = find(self.root, f"att/{entry.name}.txt", f"annos/att/{entry.name}.txt")
        attributes = tuple(
            name for name, has in zip(_ATTRIBUTES, read_flags(file) if file else (), strict=False) if has
        )
        return Sequence(
            entry.name, frames, [box_target(found, known, len(frames), labels)], "boxes", attributes=attributes
        )
