"""Recognises labelling tools' exports in the files, folders and zip files that the tools save."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from vtbench.io.archives import unpack
from vtbench.io.finding import find, subfolders
from vtbench.io.labels.box_forms import HIGHEST_SHARE
from vtbench.io.labels.box_tables import BoxForm
from vtbench.io.labels.coco_images import coco_exports, is_coco
from vtbench.io.labels.cvat import cvat_exports, is_cvat
from vtbench.io.labels.exports import Export
from vtbench.io.labels.label_studio import label_studio_exports
from vtbench.io.labels.mot import is_mot, mot_targets
from vtbench.io.labels.text import TextTable, read_rows
from vtbench.io.labels.xml_text import read_xml
from vtbench.io.labels.yolo import yolo_exports
from vtbench.io.names import last_number
from vtbench.io.reading import read_json
from vtbench.support.errors import InputError, describe
from vtbench_datasets.folder_layout import other_files

KNOWN_FORMATS = (
    "The formats that are read are MOT text, CVAT's XML, Label Studio's JSON for video, YOLO text and COCO JSON with "
    "track ids or one object, a box file for the sequence or for each object, mask images, and the JSON of "
    "YouTube-VIS or SA-V"
)
STRUCTURED = (".xml", ".json")
_UNPACKED = (*STRUCTURED, ".txt", ".data", ".yaml")
_OBJECT_FILES = ("groundtruth", "gt", "object", "boxes")
"""Files whose names begin so are of objects, not of frames, even if they hold YOLO's numbers."""


@dataclass
class Found:
    exports: list[Export] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """For each file that may hold labels but is not understood: its path and why."""

    def __add__(self, other: "Found") -> "Found":
        return Found(self.exports + other.exports, self.faults + other.faults)


def in_files(paths: Iterable[Path]) -> Found:
    """In those of the files that are XML or JSON."""
    found = Found()
    for path in paths:
        if path.suffix.lower() not in STRUCTURED:
            continue
        try:
            exports = _in_structured_file(path)
        except (InputError, OSError) as error:
            found.faults.append(describe(error))
            continue
        found.exports += exports
        if not exports:
            found.faults.append(f"{path}: holds no labels in a known format")
    return found


def _in_structured_file(path: Path) -> list[Export]:
    if path.suffix.lower() == ".xml":
        root = read_xml(path)
        return cvat_exports(path, root) if is_cvat(root) else []
    data = read_json(path)
    return coco_exports(path, data) if is_coco(data) else label_studio_exports(path, data)


def in_folder(folder: Path, form: BoxForm | None) -> Found:
    """What a tool has saved into one folder: files, `annotations/`, `gt/gt.txt`, `labels/` or `obj_train_data/`."""
    files, children = other_files(folder), {child.name.lower(): child for child in subfolders(folder)}
    found = in_files([*files, *other_files(children.get("annotations"))])
    found.exports += in_mot_file(find(children.get("gt"), "gt.txt"), form)
    found.exports += in_yolo_folder(folder, files)
    for name, child in children.items():
        if _is_yolos(name):
            for place in (child, *subfolders(child)):
                found.exports += in_yolo_folder(place, other_files(place))
    return found


def _is_yolos(name: str) -> bool:
    """Whether Ultralytics' or Darknet's layout has the text files in a folder of this name."""
    return name == "labels" or (name.startswith("obj_") and name.endswith("_data"))


def in_mot_file(path: Path | None, form: BoxForm | None) -> list[Export]:
    if path and path.is_file() and is_mot(text := _text(path)):
        return [Export(path, partial(mot_targets, text.rows, form=form))]
    return []


def _text(path: Path) -> TextTable:
    """Empty for a file that cannot be read. That is told if the file turns out to be a sequence's box file."""
    try:
        return read_rows(path)
    except InputError:
        return TextTable(None, [])


def in_yolo_folder(folder: Path, files: list[Path]) -> list[Export]:
    """Empty unless the `files` in the folder that have numbers in their names hold shares of the frame."""
    texts = [path for path in files if path.suffix.lower() == ".txt" and last_number(path.stem) is not None]
    by_stem = {path.stem: path for path in texts if not path.stem.lower().startswith(_OBJECT_FILES)}
    first = next((text for path in by_stem.values() if (text := _text(path)).rows), None)
    if first is None or len(first.rows[0].fields) < 5:
        return []
    try:
        sides = [float(field) for field in first.rows[0].fields[3:5]]
    except ValueError:
        return []
    return yolo_exports(folder, by_stem) if max(sides) <= HIGHEST_SHARE else []


def in_zip(path: Path, form: BoxForm | None, to_close: ExitStack) -> Found:
    """Its labels are unpacked into a temporary folder, which lasts until `to_close` is closed."""
    folder = Path(to_close.enter_context(tempfile.TemporaryDirectory(prefix="vtbench-"))) / path.name
    try:
        unpack(path, folder, lambda parts: parts if parts[-1].lower().endswith(_UNPACKED) else None, str(path))
    except (InputError, OSError) as error:
        return Found(faults=[describe(error)])
    found = in_folder(folder, form)
    if not found.exports and len(inner := subfolders(folder)) == 1:
        found += in_folder(inner[0], form)
    return found if found.exports or found.faults else Found(faults=[f"{path}: holds no labels in a known format"])
