"""OTB (Wu, Lim and Yang, 2015)."""

import re
from pathlib import Path

import numpy as np

from vtbench.data.sequence import Sequence
from vtbench.io.finding import files_by_stem, find, images_in, subfolders
from vtbench.io.labels.text import read_boxes
from vtbench.io.names import last_number
from vtbench.io.reading import read_text
from vtbench.plugins.dataset import Dataset, Entry
from vtbench_datasets.common import box_target, frames_for_lines

# The sequences with more frames than boxes, and the numbers of the frames that have one.
_ANNOTATED = {
    "david": range(300, 771),
    "football1": range(1, 75),
    "diving": range(1, 216),
    "freeman3": range(1, 461),
    "freeman4": range(1, 284),
}
_FIRST_NUMBERS = {"david": 300, "blurcar1": 247, "blurcar3": 3, "blurcar4": 18}
"""Of the frame that the first box is for, where that is not 1."""
_TIGER1_LINES, _TIGER1_SKIPPED = 354, 5
"""OTB's own toolkit starts Tiger1 on its sixth frame, and published results follow it."""


class Otb(Dataset):
    """OTB-100 and its subsets: a box on every frame. Two targets in a video are two sequences, `Jogging.1` and `.2`."""

    protocols = ("otb",)
    layout = "<Sequence>/{img,groundtruth_rect.txt}"
    source = "http://cvlab.hanyang.ac.kr/tracker_benchmark/datasets.html"

    def scan(self) -> list[Entry]:
        entries = []
        for folder in subfolders(self.root):
            files = {stem.lower(): path for stem, path in files_by_stem(folder, (".txt",)).items()}
            first = files.get("groundtruth_rect.1") or files.get("groundtruth_rect")
            # Human4's first file is empty.
            found = [path for path in (first, files.get("groundtruth_rect.2")) if path and path.stat().st_size > 2]
            for number, path in enumerate(found, 1):
                entries.append(Entry(f"{folder.name}.{number}" if len(found) > 1 else folder.name, location=path))
        return entries

    def load(self, entry: Entry) -> Sequence:
        labels: Path = entry.location
        found, known = read_boxes(labels)
        images = images_in(find(labels.parent, "img"))
        video = labels.parent.name.lower()
        numbers = _ANNOTATED.get(video)
        if numbers and len(images) > len(found):
            images = {stem: path for stem, path in images.items() if last_number(stem) in numbers}
        digits = 5 if video == "board" else 4
        first = _FIRST_NUMBERS.get(video, 1)
        frames = frames_for_lines(images, len(found), labels, self.options.rotation, digits, first)
        skipped = _TIGER1_SKIPPED if (video, len(found)) == ("tiger1", _TIGER1_LINES) else 0
        found[:skipped], known[:skipped] = np.nan, False
        target = box_target(found, known, len(frames), labels)
        file = find(labels.parent, "attrs.txt")
        attributes = tuple(re.findall(r"[\w-]+", read_text(file))) if file else ()
        return Sequence(entry.name, frames, [target], "boxes", attributes=attributes, first_result_line=skipped)
