"""The camouflage datasets: MoCA-Mask and CAD, and the stills of COD10K."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from vtbench.data.frames import ImageFrames
from vtbench.data.sequence import Sequence
from vtbench.io.download import Archive, install
from vtbench.io.finding import files_by_stem, find, images_in, subfolders
from vtbench.io.labels.label_images import MASK_SUFFIXES
from vtbench.plugins.dataset import Dataset, DatasetOptions, Entry
from vtbench_datasets.common import DownloadOptions, MaskKind, image_mask_sequence, listed, mask_sequence


class MocaOptions(DatasetOptions):
    split: Literal["test", "train"] = Field("test", description="test or train")


class MocaMask(Dataset):
    """MoCA-Mask (Cheng et al., 2022): camouflaged animals, with a mask on every fifth frame."""

    Options = MocaOptions
    protocols = ("vcod", "sltnet")
    layout = "MoCA_Video/TestDataset_per_sq/<sequence>/{Imgs,GT}"
    source = "https://xueliancheng.github.io/SLT-Net-project/"

    def scan(self) -> list[Entry]:
        names = f"{self.options.split}Dataset_per_sq", f"MoCA-Video-{self.options.split}"
        folder = find(self.root, *(parent + name for name in names for parent in ("MoCA_Video/", "")))
        return listed(None, [sequence for sequence in subfolders(folder) if find(sequence, "GT")])

    def load(self, entry: Entry) -> Sequence:
        images = images_in(find(entry.location, "Imgs", "Frame"))
        masks = files_by_stem(find(entry.location, "GT"), MASK_SUFFIXES)
        return image_mask_sequence(entry, images, masks, "soft", self.options.rotation)


class CadOptions(DownloadOptions):
    frames: Literal["annotated", "all"] = Field("annotated", description="feed the annotated frames only, or all")


class Cad(Dataset):
    """The Camouflaged Animal Dataset (Bideau and Learned-Miller, 2016): nine sequences with masks."""

    Options = CadOptions
    protocols = ("vcod", "sltnet")
    layout = "CamouflagedAnimalDataset/<sequence>/{frames,groundtruth}"

    def scan(self) -> list[Entry]:
        folders = subfolders(find(self.root, "CamouflagedAnimalDataset") or self.root)
        return listed(None, [sequence for sequence in folders if find(sequence, "groundtruth")])

    def load(self, entry: Entry) -> Sequence:
        files = files_by_stem(find(entry.location, "groundtruth"), MASK_SUFFIXES)
        masks = {f"{entry.name}_{stem.lower().removesuffix('_gt')}": path for stem, path in files.items()}
        images = images_in(find(entry.location, "frames"))
        sequence = image_mask_sequence(entry, images, masks, "binary", self.options.rotation)
        if self.options.frames == "all" or not sequence.targets or sequence.truth == "none":
            return sequence
        return sequence.select(sequence.annotated_frames)

    def download(self) -> None:
        url = "http://vis-www.cs.umass.edu/motionSegmentation/data/CamouflagedAnimalDataset.zip"
        install([Archive(self.options.address(url), _place_cad)], self.root)


def _place_cad(parts: tuple[str, ...]) -> tuple[str, ...] | None:
    return parts[-3:] if len(parts) > 2 and parts[-2] in ("frames", "groundtruth") else None


class Cod10kOptions(DatasetOptions):
    split: Literal["train", "test"] = Field("train", description="train or test")
    masks: Literal["instance", "object"] = Field("instance", description="a mask for each animal, or one for all")


class Cod10k(Dataset):
    """COD10K (Fan et al., 2020): stills of camouflaged animals, for training. Each is a sequence of one frame."""

    Options = Cod10kOptions
    protocols = ("vcod",)
    layout = "COD10K-v3/Train/{Image,GT_Object,GT_Instance}"
    source = "https://github.com/DengPingFan/SINet"

    def scan(self) -> list[Entry]:
        folder = find(self.root, f"COD10K-v3/{self.options.split}", self.options.split)
        instances = find(folder, "GT_Instance") if self.options.masks == "instance" else None
        masks = files_by_stem(instances or find(folder, "GT_Object"), MASK_SUFFIXES)
        return [
            Entry(stem, location=(image, masks[stem], "labels" if instances else "soft") if stem in masks else None)
            for stem, image in images_in(find(folder, "Image")).items()
            if not stem.upper().startswith("COD10K-NONCAM")
        ]

    def load(self, entry: Entry) -> Sequence:
        image: Path
        kind: MaskKind
        image, mask, kind = entry.location
        return mask_sequence(entry, ImageFrames([entry.name], [image], self.options.rotation), {entry.name: mask}, kind)
