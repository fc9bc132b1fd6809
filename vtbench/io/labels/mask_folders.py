"""SA-V's layout: a folder of masks for each object, named by its id, so that objects can overlap."""

from pathlib import Path

from PIL import Image

from vtbench.data.masks import Region, slices
from vtbench.io.finding import subfolders
from vtbench.io.labels.label_images import read_values, values_in
from vtbench.support.errors import InputError


def object_folders(video: Path) -> dict[int, Path]:
    """The folders in a video's folder whose names are numbers, by those. SA-V's begin at 000."""
    found: dict[int, Path] = {}
    for folder in subfolders(video):
        if folder.name.isdecimal() and found.setdefault(int(folder.name), folder) != folder:
            raise InputError(f"{found[int(folder.name)]} and {folder} are both object {int(folder.name)}; remove one")
    return found


def read_object_mask(path: Path) -> Region:
    """Every pixel that is not 0. As in SA-V's evaluator, a file with several such values is refused."""
    values = read_values(path)
    region = Region.of(values != 0)
    if region and len(values_in(values[slices(region.window)])) > 1:
        raise InputError(f"{path}: has several values besides 0, but one object's mask has hard edges and one value")
    return region


def write_object_mask(video: Path, object_id: int, name: str, region: Region) -> None:
    """With one bit a pixel, which is the quickest to write and to read."""
    folder = video / f"{object_id:03d}"
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(region.full()).save(folder / f"{name}.png", "PNG", compress_level=3)
