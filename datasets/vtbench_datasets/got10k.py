"""GOT-10k (Huang, Zhao and Huang, 2021)."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import Field

from vtbench.data.boxes import Size
from vtbench.data.frames import open_image
from vtbench.data.sequence import Sequence
from vtbench.io.finding import find, images_in, require, subfolders
from vtbench.io.labels.text import read_published_boxes
from vtbench.io.reading import read_names, read_text
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench.support.errors import InputError
from vtbench_datasets.common import flags_for_lines, frames_for_lines, frames_for_prompt, listed, published_target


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
        written = read_published_boxes(labels)
        absent = np.zeros(len(written), bool)
        if file := find(entry.location, "cover.label", "absence.label"):
            flags = flags_for_lines(file, len(written))
            # `cover.label` grades how much of the object shows, and `absence.label` flags that none does.
            absent = flags == 0 if file.name.lower() == "cover.label" else flags != 0
        images, prompt_only = images_in(entry.location), len(written) == 1
        if prompt_only:
            frames = frames_for_prompt(images, labels, self.options.rotation, digits=8)
        else:
            frames = frames_for_lines(images, len(written), labels, self.options.rotation, digits=8)
        file = find(entry.location, "meta_info.ini")
        meta = read_text(file) if file else ""
        stated = re.search(r"resolution\s*[:=]\s*\((?P<width>\d+),\s*(?P<height>\d+)\)", meta)
        size = (int(stated["height"]), int(stated["width"])) if stated else None
        # Frames of which neither end has the stated size are a resized copy, which the labels do not fit.
        frames.sizes_vary = size is None or size in _end_sizes(frames.files())
        return Sequence(
            entry.name,
            frames,
            [published_target(written, absent, len(frames), labels)],
            "none" if prompt_only else "boxes",
            size=size,
            attributes=tuple(re.findall(r"root_class\s*[:=][ \t]*(.*\S)", meta)),
        )


def _end_sizes(paths: list[Path]) -> Iterator[Size]:
    """Of the first frame and the last. One that is damaged is reported when it is tracked."""
    for path in paths[:1] + paths[-1:]:
        with suppress(InputError), open_image(path) as image:
            yield image.height, image.width
