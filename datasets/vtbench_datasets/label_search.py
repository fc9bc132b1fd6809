"""Which labels are a sequence's: by where they lie, by their file's name, or by the video that a tool has recorded."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vtbench.io.finding import find, subfolders
from vtbench.io.labels.box_tables import BoxForm
from vtbench.io.labels.exports import Export
from vtbench.io.labels.mask_image import mask_files
from vtbench.io.video import VIDEO_SUFFIXES
from vtbench.support.console import say
from vtbench.support.errors import InputError
from vtbench_datasets import tool_files
from vtbench_datasets.folder_layout import (
    LABEL_FOLDERS,
    TEXT_SUFFIXES,
    find_labels,
    frames_of,
    has_rows,
    holds_masks,
    other_files,
)
from vtbench_datasets.sequence_names import SequenceNames
from vtbench_datasets.tool_files import FORMATS, STRUCTURED, Found

_OBJECT_FOLDERS = (*LABEL_FOLDERS, "boxes", "objects", "tracks")
_ALL_OBJECTS = re.compile(r"(.*[-_. ])?(gt|groundtruth|labels|boxes|annotations|mot)", re.IGNORECASE)
_ONE_OBJECT = re.compile(r"groundtruth|(gt|boxes|object|obj|track|target)[-_. \d]", re.IGNORECASE)
_NAMED = 3
"""How many files a message names."""


@dataclass(frozen=True)
class BoxFiles:
    """One for the sequence, or one for each object."""

    paths: list[Path]

    @property
    def path(self) -> Path:
        return self.paths[0]


@dataclass(frozen=True)
class MaskFolder:
    path: Path


Labels = BoxFiles | MaskFolder | Export


@dataclass
class _Shared:
    """What lies beside the sequences, and does not have just the name of one."""

    by_name: dict[str, list[Export]]
    texts: dict[str, list[Path]]
    """By sequence, the text files whose names begin with its name."""
    unplaced: list[Export]
    faults: list[str]


class LabelSearch:
    """`sources` are the videos and folders of the sequences under `root`, by name."""

    def __init__(self, root: Path, sources: dict[str, Path], form: BoxForm | None, skipped: set[Path]) -> None:
        """`skipped` are the files that are read in another way."""
        self._root, self._form, self._skipped = root, form, skipped
        self._folder = root.parent if root.is_file() else root
        self._is_one_folder = root.is_dir() and root in sources.values()
        if root.is_file():  # An export that names no video is not simply this one's, if there are others beside it.
            videos = [path for path in other_files(self._folder) if path.suffix.lower() in VIDEO_SUFFIXES]
            sources = {path.stem: path for path in videos} | sources
        self._sources = sources
        self.names = SequenceNames(sources)
        self._to_close = ExitStack()
        self._unzipped: dict[Path, Found] = {}

    def close(self) -> None:
        self._to_close.close()

    def labels(self, name: str) -> Labels:
        """Box files and masks under their usual names come first. Of other labels, there must be just one set."""
        usual = self._usual(name)
        found = self._own(name)
        texts = self._object_files(name, any_name=not usual and not found.exports)
        if usual is None or self._root.is_dir():
            found += Found(self._shared.by_name.get(name, []))
            texts = texts or _one_set(self._shared.texts.get(name, []))
        candidates: list[Labels] = [*found.exports, *([BoxFiles(texts)] if texts else [])]
        if usual:
            for rival in candidates:
                if rival.path != usual.path:
                    say(f"{rival.path} is not read, since {usual.path} labels {name}.")
            return usual
        # A text file that has been read as MOT's, or as YOLO's, is no box file.
        if any(texts and export.path in (texts[0], texts[0].parent) for export in found.exports):
            candidates.pop()
        if not candidates and self._sole_export:
            candidates = [self._sole_export]
        if not candidates:
            found += self._zipped(name)
            candidates = [*found.exports]
        if len(candidates) > 1:
            raise _several(name, candidates[0], candidates[1])
        if not candidates:
            raise InputError(self._none(name, found.faults))
        return candidates[0]

    def given(self, path: Path, name: str) -> Labels:
        """The labels that the user has pointed to."""
        path.stat()
        if path.is_dir() and mask_files(path) and not self.exports_at(path).exports:
            return MaskFolder(path)
        if path.is_file() and path.suffix.lower() not in (*STRUCTURED, ".zip"):
            return BoxFiles([path])
        found = self.exports_at(path)
        exports = found.exports if len(self._sources) == 1 or self._root.is_file() else []
        fitting = (
            exports
            if len(exports) == 1
            else [export for export in found.exports if self.names.recorded_in(export) == name]
        )
        if len(fitting) > 1:
            raise _several(name, fitting[0], fitting[1])
        if fitting:
            return fitting[0]
        if found.exports:
            raise InputError(f"{path}: has no labels for {name}, but for {_listed(map(recorded_name, found.exports))}")
        if texts := _one_set(_texts(other_files(path))):
            return BoxFiles(texts)
        raise InputError(f"{_listed(found.faults, '. ') or f'{path}: holds no labels in a known format'}. {FORMATS}")

    def exports_at(self, path: Path) -> Found:
        if path.is_dir():
            return tool_files.in_folder(path, self._form) + Found(tool_files.in_yolo_folder(path, other_files(path)))
        if path.suffix.lower() == ".zip":
            if path not in self._unzipped:
                self._unzipped[path] = tool_files.in_zip(path, self._form, self._to_close)
            return self._unzipped[path]
        return tool_files.in_files([path])

    @property
    def unplaced(self) -> list[Export]:
        """The exports beside the sequences that are for none of them."""
        return [export for export in self._shared.unplaced if export is not self._sole_export]

    @property
    def faults(self) -> list[str]:
        return self._shared.faults

    @property
    def placed_paths(self) -> set[Path]:
        """Of the labels beside the sequences that are for one of them, though they have another name."""
        exports = [*(export for own in self._shared.by_name.values() for export in own), self._sole_export]
        texts = [path for own in self._shared.texts.values() for path in own]
        return {export.path for export in exports if export} | set(texts)

    def _usual(self, name: str) -> BoxFiles | MaskFolder | None:
        path = find_labels(self._root, self._sources[name], name)
        if path is None or not path.is_dir():
            return path and BoxFiles([path])
        has_images = bool(mask_files(path))
        is_for_masks = holds_masks(path) or holds_masks(path.parent)
        # A folder with a video's name may also hold its frames, and an export beside them.
        return MaskFolder(path) if has_images and (is_for_masks or not self.exports_at(path).exports) else None

    def _places(self, name: str, *suffixes: str) -> list[Path]:
        """All that has the sequence's name and one of these suffixes: beside it, or in a folder of labels."""
        parents = dict.fromkeys([self._folder, self._sources[name].parent])
        folders = [*parents, *self._label_folders]
        return [path for folder in folders for suffix in suffixes if (path := find(folder, name + suffix))]

    def _folders(self, name: str) -> list[Path]:
        source = self._sources[name]
        folders = [source, *([] if self._is_one_folder else self._places(name, ""))]
        return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]

    def _own(self, name: str) -> Found:
        """The exports in the sequence's own folders, and in files of its name."""
        found = tool_files.in_files(path for path in self._places(name, *STRUCTURED) if path not in self._skipped)
        for folder in self._folders(name):
            found += self.exports_at(folder)
            for child in subfolders(folder):
                if child.name.lower() not in LABEL_FOLDERS and child not in tool_files.yolo_folders(folder):
                    found.exports += self.exports_at(child).exports
            if (images := frames_of(folder)) and images.parent not in (folder, folder.parent):
                found.exports += tool_files.in_yolo_folder(images, other_files(images))
        exports = list({(export.path, export.video, export.title): export for export in found.exports}.values())
        named = [export for export in exports if self.names.recorded_in(export) == name]
        is_one_file = len({export.path for export in exports}) == 1
        return Found(named if named and is_one_file else exports, found.faults)

    def _object_files(self, name: str, *, any_name: bool) -> list[Path]:
        """The box files in the sequence's own folders. One alone must have a telling name, or a folder to itself."""
        for folder in self._folders(name):
            video = frames_of(folder)
            own_names = SequenceNames([name, video.stem] if video and video.is_file() else [name])
            named = [
                path for path in other_files(folder) if _ONE_OBJECT.match(path.stem) or own_names.beginning(path.stem)
            ]
            if texts := _texts(named):
                return _one_set(texts)
            if not any_name:
                continue
            for child in (find(folder, inner) for inner in _OBJECT_FOLDERS):
                if inside := _texts(other_files(child)):
                    return _one_set(inside)
            texts = _texts(other_files(folder))
            if len(texts) > 1 or (texts and folder != self._sources[name]):
                return _one_set(texts)
        return self._places(name, *TEXT_SUFFIXES)[:1] if any_name else []

    def _zipped(self, name: str) -> Found:
        """Last, since an export that has been unpacked often lies beside its zip file."""
        inside = [path for folder in self._folders(name) for path in other_files(folder)]
        found = Found()
        for path in dict.fromkeys(inside + other_files(self._folder)):
            named_for = name if path in inside else self.names.beginning(path.stem)
            if path.suffix.lower() != ".zip" or named_for not in (name, None):
                continue
            own = self.exports_at(path)
            is_alone = len(own.exports) == 1 and (named_for or (len(self._sources) == 1 and not own.exports[0].video))
            found += Found(
                [export for export in own.exports if is_alone or self.names.recorded_in(export) == name], own.faults
            )
            if own.exports and not found.exports:
                found.faults.append(f"{path}: does not say that it is for {name}; if it is, call it {name}.zip")
        return found

    @cached_property
    def _label_folders(self) -> list[Path]:
        return [child for child in subfolders(self._folder) if child.name.lower() in _OBJECT_FOLDERS]

    @cached_property
    def _shared(self) -> _Shared:
        shared = _Shared(defaultdict(list), defaultdict(list), [], [])
        if self._is_one_folder:
            return shared

        def place(found: Found, stem: str) -> None:
            shared.faults.extend(found.faults)
            for export in found.exports:
                name = self.names.recorded_in(export) or (
                    self.names.beginning(stem) if len(found.exports) == 1 else None
                )
                (shared.by_name[name] if name else shared.unplaced).append(export)

        for folder in (self._folder, *self._label_folders):
            files = [path for path in other_files(folder) if path.stem not in self.names]
            yolo = tool_files.in_yolo_folder(folder, files) if folder != self._folder else []
            place(Found(yolo), "")
            for path in files:
                if path.suffix.lower() in STRUCTURED and path not in self._skipped:
                    place(tool_files.in_files([path]), path.stem)
                elif not yolo and path.suffix.lower() in TEXT_SUFFIXES and (name := self.names.beginning(path.stem)):
                    shared.texts[name] += [path] if has_rows(path) else []
        place(Found(tool_files.in_mot_file(find(self._folder, "gt/gt.txt"), self._form)), "")
        for folder in self._export_folders():
            place(Found(self.exports_at(folder).exports), folder.name)
        return shared

    def _export_folders(self) -> list[Path]:
        """The folders beside the sequences, and in folders of labels, that may each hold an unpacked export."""
        children = [child for folder in (self._folder, *self._label_folders) for child in subfolders(folder)]
        return [
            child
            for child in children
            if child.name not in self.names
            and child not in self._label_folders
            and not any(path.suffix.lower() in VIDEO_SUFFIXES for path in other_files(child))
        ]

    @cached_property
    def _sole_export(self) -> Export | None:
        """The only export, if it names no other video than that of the only sequence, which has no other labels."""
        unplaced = self._shared.unplaced
        if len(self._sources) != 1 or len(unplaced) != 1 or self._shared.by_name:
            return None
        ((name, source),) = self._sources.items()
        names_another = unplaced[0].video and source.is_file()
        return None if names_another or self._usual(name) or self._own(name).exports else unplaced[0]

    def _none(self, name: str, faults: list[str]) -> str:
        """Why a sequence has no labels, with all that might have been meant as such."""
        known = {*VIDEO_SUFFIXES, *STRUCTURED, ".zip", ".md", ".ini"}
        folders = [*self._folders(name), *(find(own, inner) for own in self._folders(name) for inner in LABEL_FOLDERS)]
        files = [path for folder in folders for path in other_files(folder)]
        files += [path for path in other_files(self._folder) if self.names.beginning(path.stem) in (name, None)]
        odd = [f"{path}: is not understood as its labels" for path in files if path.suffix.lower() not in known]
        misplaced = [unplaced_cause(export) for export in self._shared.unplaced]
        causes = list(dict.fromkeys([*faults, *misplaced, *self._shared.faults, *odd]))
        reasons = f"{_listed(causes, '. ')}. " if causes else ""
        return f"{self._sources[name]}: has no labels. {reasons}{FORMATS}. Without labels, give --box x0,y0,x1,y1"


def recorded_name(export: Export) -> str:
    return export.video or export.title or "a video without a name"


def unplaced_cause(export: Export) -> str:
    if export.video:
        return f"{export.path}: labels the video {export.video}, which is not here; add it, or give it that name"
    return f"{export.path}: does not say which video it labels; give it, or its folder, that video's name"


def _several(name: str, first: Labels, second: Labels) -> InputError:
    if first.path == second.path:
        return InputError(f"{first.path}: has several sets of labels that could be for {name}; export only one")
    return InputError(f"{first.path} and {second.path} both label {name}; move one away, or give folder:labels=PATH")


def _texts(files: list[Path]) -> list[Path]:
    return [path for path in files if path.suffix.lower() in TEXT_SUFFIXES and has_rows(path)]


def _one_set(texts: list[Path]) -> list[Path]:
    """Beside `clip_gt.txt`, the file `clip_predicted.txt` is no second object."""
    return [path for path in texts if _ALL_OBJECTS.fullmatch(path.stem)][:1] or texts


def _listed(items: Iterable[str], separator: str = ", ") -> str:
    texts = list(items)
    more = [f"and {len(texts) - _NAMED} more"] if len(texts) > _NAMED else []
    return separator.join(texts[:_NAMED] + more)
