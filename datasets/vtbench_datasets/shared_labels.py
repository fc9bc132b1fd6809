"""The labels that lie beside all sequences under names of their own, such as `annotations.xml` or `clip_2.txt`."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from vtbench.io.finding import find, subfolders
from vtbench.io.labels.box_tables import BoxForm
from vtbench.io.labels.exports import Export
from vtbench_datasets import tool_files
from vtbench_datasets.folder_layout import TEXT_SUFFIXES, other_files, videos_in_folder
from vtbench_datasets.object_files import OBJECT_FOLDERS
from vtbench_datasets.sequence_names import SequenceNames


@dataclass
class SharedLabels:
    """What has just a sequence's name is not among them, and is read only with that sequence."""

    names: SequenceNames
    exports: dict[str, list[Export]] = field(default_factory=lambda: defaultdict(list))
    """By sequence."""
    texts: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    """By sequence, the text files whose names begin with its name."""
    unplaced: list[Export] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def search(self, folder: Path, form: BoxForm | None, skipped: set[Path]) -> None:
        """`skipped` are the files that are read in another way."""
        inner = label_folders(folder)
        for place in (folder, *inner):
            files = [path for path in other_files(place) if path.stem not in self.names and path not in skipped]
            yolo = tool_files.in_yolo_folder(place, files) if place in inner else []
            self._add(yolo)
            for path in files:
                self._add_file(path, may_be_boxes=not yolo)
            for child in subfolders(place):
                is_unclaimed = child.name not in self.names and child not in inner
                if is_unclaimed and os.access(child, os.R_OK | os.X_OK) and not videos_in_folder(child):
                    self._add_folder(child, form)
        self._add(tool_files.in_mot_file(find(folder, "gt/gt.txt"), form))

    def _add_folder(self, folder: Path, form: BoxForm | None) -> None:
        """It holds an unpacked export or, if it is called as `clip_boxes` is, a box file for each object."""
        exports = tool_files.in_folder(folder, form).exports
        self._add(exports, folder.name)
        name = self.names.beginning(folder.name)
        if name and not exports and folder.name[len(name) + 1 :].lower() in OBJECT_FOLDERS:
            self.texts[name] += other_files(folder)

    def _add_file(self, path: Path, *, may_be_boxes: bool) -> None:
        found = tool_files.in_files([path])
        self.faults += found.faults
        self._add(found.exports, path.stem)
        if may_be_boxes and path.suffix.lower() in TEXT_SUFFIXES and (name := self.names.beginning(path.stem)):
            self.texts[name].append(path)

    def _add(self, exports: list[Export], stem: str = "") -> None:
        """`stem` is the name of their file or folder, which counts if it holds the labels of one video."""
        named_for = self.names.beginning(stem) if len(exports) == 1 else None
        for export in exports:
            if name := self.names.recorded_in(export) or named_for:
                self.exports[name].append(export)
            else:
                self.unplaced.append(export)


def label_folders(folder: Path) -> list[Path]:
    return [child for child in subfolders(folder) if child.name.lower() in OBJECT_FOLDERS]
