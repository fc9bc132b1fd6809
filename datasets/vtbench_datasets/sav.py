"""SA-V's validation and test sets, which have a folder of masks for each object."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import Field

from vtbench.data.frames import dimensions
from vtbench.data.sequence import Sequence
from vtbench.io.finding import files_by_stem, find, images_in, subfolders
from vtbench.io.labels.label_images import MASK_SUFFIXES
from vtbench.io.labels.mask_folders import object_folders
from vtbench.io.names import pair_by_name
from vtbench.io.reading import read_names
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench.support.errors import InputError
from vtbench_datasets.common import frames_for_names, listed, mask_targets

_FRAMES, _LABELS = "JPEGImages_24fps", "Annotations_6fps"


class SavOptions(DatasetOptions):
    split: str = Field("val", description="val or test: the folder sav_SPLIT, unless the data root is that folder")


class Sav(Dataset):
    """SA-V (Ravi et al., 2024), validation and test sets: objects and their parts, labelled on every fourth frame."""

    Options = SavOptions
    protocols = ("sa-v",)
    layout = f"sav_val/{{{_FRAMES},{_LABELS}}}, or sav_test for sa-v:split=test"
    source = "https://ai.meta.com/datasets/segment-anything-video/"

    @cached_property
    def base(self) -> Path:
        return find(self.root, f"sav_{self.options.split}", self.options.split) or self.root

    def scan(self) -> list[Entry]:
        file = find(self.base, f"sav_{self.options.split}.txt")
        other = find(self.base, "sav_val.txt", "sav_test.txt")
        if other and not file and "split" in self.options.model_fields_set:
            raise InputError(f"{self.base}: holds {other.stem}, not the split {self.options.split}")
        file = file or other
        return listed(read_names(file) if file else None, subfolders(find(self.base, _LABELS)))

    def load(self, entry: Entry) -> Sequence:
        folders = object_folders(entry.location)
        if not folders:
            raise InputError(f"{entry.location}: holds no folder of an object's masks, such as 000")
        files = {object_id: files_by_stem(folder, MASK_SUFFIXES) for object_id, folder in folders.items()}
        images = images_in(find(self.base, f"{_FRAMES}/{entry.name}"))
        labelled = [stem for masks in files.values() for stem in masks if stem.isdecimal()]
        frames = frames_for_names(images, labelled, self.options.rotation, ".jpg")
        targets, size = [], None
        for object_id, masks in files.items():
            paired = pair_by_name(frames.names, masks)
            found, own_size = mask_targets(paired, len(frames), "binary")
            if size and own_size and own_size != size:
                raise InputError(
                    f"{folders[object_id]}: the masks' size is {dimensions(own_size)}, "
                    f"but the first object's is {dimensions(size)}"
                )
            size = size or own_size
            requested = tuple(frames.names[frame] for frame in sorted(paired))
            targets += [replace(target, id=object_id, requested=requested) for target in found]
        prompts_only = all(len(target.requested) == 1 for target in targets)
        if prompts_only:
            targets = [replace(target, requested=()) for target in targets]
        return Sequence(entry.name, frames, targets, "none" if prompts_only else "masks", entry.subset, size)
