"""TrackingNet (Müller et al., 2018)."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import Field

from vtbench.data.sequence import Sequence
from vtbench.io.finding import files_by_stem, find, images_in, subfolders
from vtbench.io.labels.text import read_published_boxes
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench_datasets.common import frames_for_lines, frames_for_prompt, published_target

_CHUNK = re.compile(r"test|train_\d+", re.IGNORECASE)


@dataclass(frozen=True)
class _Files:
    labels: Path
    folder: Path | None


class TrackingNetOptions(DatasetOptions):
    split: str | None = Field(
        None,
        pattern=r"(?i)^(test|train|train_\d+)$",
        description="test, train or one chunk, as train_0. Default: test if it is there, else train",
    )


class TrackingNet(Dataset):
    """TrackingNet: YouTube clips in twelve training chunks, and a test split whose labels are prompts only."""

    Options = TrackingNetOptions
    protocols = ("trackingnet", "otb")
    layout = "TEST/{anno,frames/<sequence>/}, or the same under TRAIN_<n>/"
    source = "https://github.com/SilvioGiancola/TrackingNet-devkit"

    def _chunks(self) -> dict[str, Path]:
        """The split's folders, by their names as the devkit writes them."""
        folders = [self.root.resolve()] if find(self.root, "anno") else subfolders(self.root)
        chunks = {folder.name.upper(): folder for folder in folders if _CHUNK.fullmatch(folder.name)}
        if not chunks and find(self.root, "anno"):
            return {"all": self.root}
        split = (self.options.split or ("test" if "TEST" in chunks else "train")).upper()
        return {name: folder for name, folder in chunks.items() if split in (name, name.partition("_")[0])}

    def scan(self) -> list[Entry]:
        entries = []
        for chunk, base in self._chunks().items():
            folders = {folder.name: folder for folder in subfolders(find(base, "frames"))}
            for name, labels in files_by_stem(find(base, "anno"), (".txt",)).items():
                entries.append(Entry(name, chunk, _Files(labels, folders.get(name))))
        return entries

    def load(self, entry: Entry) -> Sequence:
        files: _Files = entry.location
        written, images = read_published_boxes(files.labels), images_in(files.folder)
        prompt_only = len(written) == 1
        if prompt_only:
            frames = frames_for_prompt(images, files.labels, self.options.rotation, digits=1, first=0)
        else:
            frames = frames_for_lines(images, len(written), files.labels, self.options.rotation, digits=1, first=0)
        never_absent = np.zeros(len(written), bool)
        return Sequence(
            entry.name,
            replace(frames, sizes_vary=True),
            [published_target(written, never_absent, len(frames), files.labels)],
            "none" if prompt_only else "boxes",
            subset=entry.subset,
            lenient_results=not prompt_only,
        )
