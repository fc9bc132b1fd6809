"""Where a user's frames and labels lie, and which labels no sequence would use."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vtbench.io.finding import IMAGE_SUFFIXES, files_by_stem, find, images_in, subfolders
from vtbench.io.labels.box_tables import table_of
from vtbench.io.labels.mot import is_mot
from vtbench.io.labels.text import read_rows
from vtbench.io.names import natural_key
from vtbench.io.video import VIDEO_SUFFIXES
from vtbench.support.errors import InputError

_FRAME_FOLDERS = ("frames", "img", "imgs", "images", "color", "JPEGImages")
LABEL_FOLDERS = ("masks", "annotations", "gt", "groundtruth", "labels")
_MASKS_ENDING = "_masks"
TEXT_SUFFIXES = (".txt", ".csv", ".tsv")
_BOX_FILES = [stem + suffix for stem in ("groundtruth", "groundtruth_rect", "boxes", "gt") for suffix in TEXT_SUFFIXES]
_NOT_VIDEOS = (*IMAGE_SUFFIXES, *TEXT_SUFFIXES, ".json", ".xml", ".zip", ".ini", ".yaml", ".xlsx", ".md")


def find_sources(root: Path) -> dict[str, Path]:
    """Each sequence's video file or folder."""
    if root.is_file():
        return {root.stem: root}
    inner = [*(find(root, name) for name in _FRAME_FOLDERS), _tools_frames(root)]
    parent = next((folder for folder in inner if folder and subfolders(folder)), root)
    videos = files_by_stem(root, VIDEO_SUFFIXES)
    folders = [
        folder
        for folder in subfolders(parent)
        if folder.name not in videos and folder not in inner and not holds_masks(folder)
    ]
    found = videos | {folder.name: folder for folder in folders if frames_of(folder)}
    is_one = len(found) == 1 == len(videos) and find(root, *_BOX_FILES)
    if (not found or is_one) and frames_of(root):
        return {root.resolve().name: root}
    return found


def holds_masks(folder: Path) -> bool:
    name = folder.name.lower()
    return name in LABEL_FOLDERS or (name.endswith(_MASKS_ENDING) and not _labels_inside(folder))


def frames_of(source: Path) -> Path | None:
    """The video file, or the folder of images, that holds a sequence's frames."""
    if source.is_file():
        return source
    inner = find(source, *_FRAME_FOLDERS)
    subsets = subfolders(find(source, "images"))  # CVAT has `images/default/` or `images/train/`.
    places = [inner, source, _tools_frames(source), *(subsets if len(subsets) == 1 else [])]
    folder = next((folder for folder in places if images_in(folder)), None)
    videos = list(files_by_stem(source, VIDEO_SUFFIXES).values())
    if len(videos) == 1 and len(images_in(folder)) < 2:
        return videos[0]
    return folder


def _tools_frames(folder: Path) -> Path | None:
    """MOT's `img1`, unless that is just one sequence's name, or Darknet's folder."""
    is_mots = find(folder, "gt", "det", "seqinfo.ini", *_BOX_FILES)
    return (is_mots and find(folder, "img1")) or find(folder, "obj_train_data")


def _labels_inside(folder: Path | None) -> Path | None:
    return folder and find(folder, *_BOX_FILES, *LABEL_FOLDERS, f"{folder.resolve().name}.txt")


def find_labels(root: Path, source: Path, name: str) -> Path | None:
    """A sequence's box file or mask folder."""
    places = [name + suffix for suffix in TEXT_SUFFIXES] + [f"{folder}/{name}" for folder in LABEL_FOLDERS]
    if source.is_dir():
        places.append(name + _MASKS_ENDING)
        return _labels_inside(source) or find(source.parent, *places) or find(root, *places)
    beside, namesake = find(source.parent, *places), find(source.parent, name)
    in_namesake = _labels_inside(namesake)
    for_video = beside or find(source.parent, name + _MASKS_ENDING)
    if root.is_dir() and namesake and in_namesake and for_video and frames_of(namesake):
        raise InputError(f"{source} and {namesake} both have frames and labels, but the same name; rename one")
    return beside or in_namesake or for_video or namesake


@dataclass(frozen=True)
class Unused:
    """Labels that no sequence reads."""

    labels: Path
    owner: Path
    """The folder, or the video without its suffix, that they are for."""
    known_cause: str | None = None

    def cause(self, root: Path) -> str:
        if self.known_cause:
            return self.known_cause
        namesakes = [
            path for path in other_files(self.owner.parent) if path.stem == self.owner.name and _may_be_video(path)
        ]
        is_readable = any(path.suffix.lower() in VIDEO_SUFFIXES for path in namesakes)
        if is_readable or (self.owner.is_dir() and frames_of(self.owner)):
            apart = self.owner if self.owner == root or self.owner.parent == root else self.owner.parent
            if apart == root:
                return f"{self.labels}: labels the folder {root} itself, which also holds other sequences; move either"
            return (
                f"{self.labels}: its sequence is not read from {root}, where each must be a video or a folder of its "
                f"own. Move it, or use --data-root '{apart}'"
            )
        inside = [path for folder in (self.owner, find(self.owner, *_FRAME_FOLDERS)) for path in other_files(folder)]
        unknown = namesakes + [path for path in inside if _may_be_video(path)]
        if unknown:
            return (
                f"{self.labels}: has no frames that can be read. {unknown[0]} is not the one video "
                f"({', '.join(VIDEO_SUFFIXES)}) or an image ({', '.join(IMAGE_SUFFIXES)}) of a sequence"
            )
        return f"{self.labels}: holds labels, but there is no video and no folder of frames for {self.owner.name}"


def unused_labels(root: Path, sources: dict[str, Path], names: set[str], read: set[Path], depth: int) -> list[Unused]:
    """Labels down to `depth` folders below `root` that are not `read`, nor for the sequences called `names`."""
    is_one_sequence = root in sources.values()
    taken = {name.casefold() for name in names}
    used = {*sources.values(), *(source / name for name, source in sources.items())}
    used |= {video.with_suffix("") for source in sources.values() if (video := _video_inside(source))}
    unused: dict[Path, Unused] = {}
    for item in _labels_under(root, depth, loose_files=not is_one_sequence):
        is_top = item.owner.parent == root or item.owner.parent in used
        if (
            item.owner not in used
            and read.isdisjoint([item.labels, item.labels.parent])
            and not (is_top and item.owner.name.casefold() in taken)
        ):
            unused.setdefault(item.owner, item)
    return list(unused.values())


def _video_inside(source: Path) -> Path | None:
    videos = list(files_by_stem(source, VIDEO_SUFFIXES).values())
    return videos[0] if len(videos) == 1 else None


def other_files(folder: Path | None) -> list[Path]:
    """The files in a folder but for its images, of which there may be many thousands."""
    if folder is None or not folder.is_dir() or not os.access(folder, os.R_OK | os.X_OK):
        return []
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.name.lower().endswith(IMAGE_SUFFIXES) and entry.is_file()]
    return [folder / name for name in sorted(names, key=natural_key) if not name.startswith(".")]


def videos_in_folder(folder: Path) -> list[Path]:
    return [path for path in other_files(folder) if path.suffix.lower() in VIDEO_SUFFIXES]


def _may_be_video(path: Path) -> bool:
    return path.suffix.lower() not in _NOT_VIDEOS


def _labels_under(folder: Path, depth: int, *, loose_files: bool) -> Iterator[Unused]:
    """With `loose_files`, a box file in `folder` counts even if nothing has its name. Further down it may be output."""
    if not os.access(folder, os.R_OK | os.X_OK):
        return
    files = other_files(folder)
    videos = {path.stem for path in files if _may_be_video(path)}
    for path in files:
        if path.name.lower() in _BOX_FILES:
            yield Unused(path, folder.parent if folder.name.lower() == "gt" else folder)
        elif path.name.lower() == "annotations.xml" and not loose_files:
            yield Unused(path, folder)
        elif path.suffix.lower() in TEXT_SUFFIXES:
            has_namesake = path.stem in videos or (folder / path.stem).is_dir()
            if (has_namesake and has_rows(path)) or (loose_files and _holds_boxes(path)):
                yield Unused(path, path.with_suffix(""))
    for child in subfolders(folder):
        if child.name.lower() in LABEL_FOLDERS and not find(child, *_BOX_FILES):
            yield from _labels_in_mask_folder(child, by_sequence=loose_files or bool(find(folder, *_FRAME_FOLDERS)))
        elif child.name.lower().endswith(_MASKS_ENDING) and holds_masks(child) and images_in(child):
            if loose_files or child.name[: -len(_MASKS_ENDING)] in videos:
                yield Unused(child, folder / child.name[: -len(_MASKS_ENDING)])
        elif depth:
            yield from _labels_under(child, depth - 1, loose_files=False)


def _labels_in_mask_folder(masks: Path, *, by_sequence: bool) -> Iterator[Unused]:
    if images_in(masks):
        yield Unused(masks, masks.parent)
    elif by_sequence:
        for child in subfolders(masks):
            if images_in(child):
                yield Unused(child, masks.parent / child.name)


def has_rows(path: Path) -> bool:
    """Whether the file has a line of four numbers or more, so that it could be meant as boxes."""
    try:
        return any(len(row.fields) >= 4 for row in read_rows(path).rows)
    except InputError:
        return True


def _holds_boxes(path: Path) -> bool:
    for form in (None, "yolo"):
        try:
            text = read_rows(path)
            return is_mot(text) or bool(table_of(path, text, form))
        except InputError:
            continue
    return False
