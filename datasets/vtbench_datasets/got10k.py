"""GOT-10k (Huang, Zhao and Huang, 2021)."""

import re

import numpy as np
from pydantic import Field

from vtbench.data.sequence import Sequence
from vtbench.io.finding import find, images_in, require, subfolders
from vtbench.io.labels.text import read_boxes, read_flags
from vtbench.io.reading import read_names, read_text
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench.support.errors import InputError
from vtbench_datasets.common import box_target, frames_for_lines, listed


class Got10kOptions(DatasetOptions):
    split: str = Field("val", description="val, test or train, unless the data root is that folder")


class Got10k(Dataset):
    """GOT-10k: a box on every frame. Its test labels are prompts only."""

    Options = Got10kOptions
    protocols = ("got10k",)
    layout = "val/list.txt and val/<sequence>/"
    source = "http://got-10k.aitestunion.com/"

    def scan(self) -> list[Entry]:
        base = find(self.root, self.options.split) or self.root
        file = find(base, "list.txt")
        folders = [folder for folder in subfolders(base) if find(folder, "groundtruth.txt")]
        return listed(read_names(file) if file else None, folders)

    def load(self, entry: Entry) -> Sequence:
        labels = require(entry.location, "groundtruth.txt")
        found, known = read_boxes(labels)
        if file := find(entry.location, "cover.label", "absence.label"):
            flags = read_flags(file)
            if len(flags) != len(found):
                raise InputError(f"{file}: has {len(flags)} flags for {len(found)} boxes")
            # `cover.label` grades how much of the object shows, and `absence.label` flags that none does.
            absent = flags == 0 if file.name.lower() == "cover.label" else flags != 0
            absent[0] = False  # The prompt always counts.
            found[absent] = np.nan
        images = images_in(entry.location)
        prompt_only = len(found) == 1 and len(images) > 1
        frames = frames_for_lines(
            images, len(images) if prompt_only else len(found), labels, self.options.rotation, digits=8
        )
        file = find(entry.location, "meta_info.ini")
        meta = read_text(file) if file else ""
        size = re.search(r"resolution\s*[:=]\s*\((?P<width>\d+),\s*(?P<height>\d+)\)", meta)
        return Sequence(
            entry.name,
            frames,
            [box_target(found, known, len(frames), labels)],
            "none" if prompt_only else "boxes",
            size=(int(size["height"]), int(size["width"])) if size else None,
            attributes=tuple(re.findall(r"root_class\s*[:=][ \t]*(.*\S)", meta)),
        )
