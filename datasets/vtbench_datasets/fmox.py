"""FMOX (Aktas et al., 2025): four datasets of fast moving objects, with boxes in one JSON file."""

from functools import partial
from pathlib import Path

from pydantic import Field

from vtbench.data.sequence import EXPOSURE_SAMPLES, Sequence, Target
from vtbench.io.download import Archive, fetch, install
from vtbench.io.finding import IMAGE_SUFFIXES, find, images_in
from vtbench.io.labels.fmox_json import ClipBoxes, read_fmox
from vtbench.io.names import natural_key, plain_name
from vtbench.io.reading import sha256
from vtbench.plugins.dataset import Dataset, Entry
from vtbench.support import limits
from vtbench_datasets.common import DownloadOptions, frames_for_names

ANNOTATIONS = "FMOX_All4.json"
ANNOTATIONS_URL = (
    "https://raw.githubusercontent.com/CVMLmu/FMOX/b0b86cf71f717580d90b2ba601536a66825d86ec"
    f"/FMOX-code/FMOX-Jsons/{ANNOTATIONS}"
)
ANNOTATIONS_SHA256 = "35a7685a4416f9474ca214591cca997844a88d8da5c3cfbf55c1203ad67a2472"
ARCHIVES_URL = "http://ptak.felk.cvut.cz/personal/rozumden/"
ARCHIVES = {
    "Falling_Object": "falling_imgs_gt.zip",
    "TbD": "TbD_benchmark.zip",
    "TbD-3D": "TbD-3D-imgs.zip",
    "FMOv2": "FMOv2.zip",
}
LEFT_OUT = ("more_balls", "swaying")
"""The paper leaves out one sequence of many objects without identities, and one without labels."""


class FmoxOptions(DownloadOptions):
    annotations: str = Field(ANNOTATIONS, description="the JSON file in the data root")


class Fmox(Dataset):
    """FMOX: 46 sequences of fast moving objects, with boxes."""

    Options = FmoxOptions
    protocols = ("fmox", "fmox-best", "tiou")
    prompt = "box"
    layout = f"{ANNOTATIONS} and <subset>/imgs/<sequence>/"

    def scan(self) -> list[Entry]:
        file = find(self.root, self.options.annotations)
        clips = read_fmox(file) if file else {}
        return [Entry(name, subset, found) for (subset, name), found in clips.items() if found and name not in LEFT_OUT]

    def load(self, entry: Entry) -> Sequence:
        labelled: ClipBoxes = {Path(name).stem: found for name, found in entry.location.items()}
        stems = sorted(labelled, key=natural_key)
        folder = find(self.root, *(f"{entry.subset}/{middle}{entry.name}" for middle in ("imgs/", "FMOv2/", "")))
        images = images_in(folder)
        suffix = Path(next(iter(entry.location))).suffix
        frames = frames_for_names(images, stems if images else _with_gaps_filled(stems), self.options.rotation, suffix)
        frames = frames.select(range(frames.names.index(stems[0]), len(frames)))
        target = Target.unannotated(1, len(frames))
        for index, name in enumerate(frames.names):
            if name in labelled:
                *others, target.boxes[index] = labelled[name]
                target.annotated[index] = True
                if others:
                    target.other_boxes[index] = others
        # Some of TbD's names end in the number of high-speed frames that an exposure spans.
        samples = 12 if "-12" in entry.name else EXPOSURE_SAMPLES
        return Sequence(entry.name, frames, [target], "boxes", entry.subset, exposure_samples=samples)

    def download(self) -> None:
        url = self.options.address(ANNOTATIONS_URL)
        fetch(url, self.root / ANNOTATIONS, lambda path: sha256(path) == ANNOTATIONS_SHA256)
        entries = self.scan()
        archives = []
        for subset, file in ARCHIVES.items():
            if names := {plain_name(entry.name) for entry in entries if entry.subset == subset}:
                archives.append(Archive(self.options.address(ARCHIVES_URL + file), partial(_place, subset, names)))
        install(archives, self.root)


def _with_gaps_filled(stems: list[str]) -> list[str]:
    """Without frames on disk, numbered names still say which frames lie between the labelled ones."""
    if not all(stem.isdecimal() and len(stem) == len(stems[0]) for stem in stems):
        return stems
    numbers = range(int(stems[0]), int(stems[-1]) + 1)
    return [str(n).zfill(len(stems[0])) for n in numbers] if len(numbers) <= limits.SEQUENCE_FRAMES else stems


def _place(subset: str, names: set[str], parts: tuple[str, ...]) -> tuple[str, ...] | None:
    """Only the input frames: `imgs_gt` holds high-speed frames under the same sequence names."""
    is_frame = len(parts) > 2 and parts[-3] in ("imgs", "FMOv2") and parts[-1].lower().endswith(IMAGE_SUFFIXES)
    return (subset, "imgs", *parts[-2:]) if is_frame and parts[-2] in names else None
