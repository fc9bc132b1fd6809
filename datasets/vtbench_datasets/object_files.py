"""Finds the box files of a sequence that has one for each object."""

import re
from pathlib import Path

from vtbench.io.finding import find
from vtbench.io.names import DIGITS
from vtbench.io.video import VIDEO_SUFFIXES
from vtbench.support.console import say
from vtbench_datasets.folder_layout import LABEL_FOLDERS, TEXT_SUFFIXES, has_rows, other_files
from vtbench_datasets.sequence_names import SequenceNames

OBJECT_FOLDERS = (*LABEL_FOLDERS, "boxes", "objects", "tracks")
_ALL_OBJECTS = re.compile(r"(.*[-_. ])?(gt|groundtruth|labels|boxes|annotations|mot)", re.IGNORECASE)
_ONE_OBJECT = re.compile(r"groundtruth|(gt|boxes|object|obj|track|target)[-_. \d]", re.IGNORECASE)


def named_as_labels(folder: Path, sequence: str) -> list[Path]:
    """The box files in a sequence's folder whose names say what they are, as `groundtruth_2` or `clip_2` do."""
    files = other_files(folder)
    own_names = SequenceNames([sequence, *(path.stem for path in files if path.suffix.lower() in VIDEO_SUFFIXES)])
    return box_files_among([path for path in files if _ONE_OBJECT.match(path.stem) or own_names.beginning(path.stem)])


def of_any_name(folder: Path, *, holds_frames: bool) -> list[Path]:
    """Those in a folder of labels within `folder`, else in itself. One alone beside the frames may be any output."""
    for name in OBJECT_FOLDERS:
        if inside := box_files_among(other_files(find(folder, name))):
            return inside
    found = box_files_among(other_files(folder))
    return found if len(found) > 1 or not holds_frames else []


def box_files_among(files: list[Path]) -> list[Path]:
    """The text files with rows of numbers. An empty one that is numbered like them is kept, to be refused."""
    texts = [path for path in files if path.suffix.lower() in TEXT_SUFFIXES]
    patterns = {DIGITS.sub("0", path.name) for path in texts if has_rows(path)}
    found = [path for path in texts if DIGITS.sub("0", path.name) in patterns]
    for_all = [path for path in found if _ALL_OBJECTS.fullmatch(path.stem)]
    if len(for_all) != 1:
        return found
    for other in found:  # Beside `clip_gt.txt`, the file `clip_predicted.txt` is no second object.
        if other not in for_all:
            say(f"{other} is not read, since {for_all[0].name} labels all objects.")
    return for_all
