"""`show` on a video that has not been tracked yet: a frame with coordinates, to read a box from."""

from pathlib import Path

from vtbench.data.frames import Frames, ImageFrames, dimensions
from vtbench.io.finding import IMAGE_SUFFIXES, subfolders
from vtbench.io.frame_numbers import frame_index
from vtbench.io.video import VideoFrames
from vtbench.io.writing import atomic
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import open_dataset
from vtbench.reporting.showing.coordinates import with_coordinates
from vtbench.store.folder import RESULTS, tracker_folders
from vtbench.support.console import say
from vtbench.support.errors import InputError

_IMAGES = (".png", ".jpg", ".jpeg")
_ANY_BOX = "0,0,1,1"
"""With a box, the dataset `folder` lists a sequence's frames without asking for labels."""


def holds_frames(source: Path) -> bool:
    """Whether `source` is to be taken for frames, and not for a run folder."""
    if not source.exists():
        raise InputError(f"{source}: does not exist")
    is_of_runs = (source / "predictions").is_dir() or any(map(tracker_folders, subfolders(source)))
    return not is_of_runs


def show_frames(source: Path, at: list[str], dataset: str | None, out: Path | None) -> list[tuple[str, int, str]]:
    """Returns the sequence, the number of frames and the file, for each file."""
    if out and (out.suffix.lower() not in _IMAGES or len(at) > 1):
        raise InputError(f"{out}: a frame of {source} goes into a .png or .jpg of its own; give one, or no --out")
    name, frames = _frames(source, Spec.parse(dataset or "folder"))
    if out and out.exists() and any(out.samefile(file) for file in frames.files()):
        raise InputError(f"{out}: is a frame of {source}, and would be lost; give another --out")
    indices = sorted({frame_index(frames.names, frame, str(source)) for frame in at}) or [0]
    shown = []
    with frames.open() as read:
        for index in indices:
            pixels = read(index)
            # Not in the working folder, where it could be taken for one of the frames.
            target = out or RESULTS / "show" / f"{name}-{frames.names[index]}.png"
            with atomic(target) as scratch:
                with_coordinates(pixels).save(scratch)
            shown.append((name, 1, str(target)))
    first = f" --at {frames.names[indices[0]]}" if indices[0] else ""
    say(
        f"The frames of {source} are {dimensions(pixels.shape)}, and the last is {frames.names[-1]}. "
        "Read off the object's top left and bottom right corners, with x to the right and y downwards, "
        f"and give `vtbench run` --box X0,Y0,X1,Y1{first}"
    )
    return shown


def _frames(source: Path, spec: Spec) -> tuple[str, Frames]:
    """The sequence's name and its frames, as `run` reads them."""
    if source.is_file() and source.suffix.lower() in IMAGE_SUFFIXES:
        return source.stem, ImageFrames([source.stem], [source], spec.values.get("rotation", "refuse"))
    if source.is_file():
        return source.stem, VideoFrames.of(source)
    try:
        with open_dataset(Spec(spec.name, spec.values | {"box": _ANY_BOX}), source) as dataset:
            sequence = dataset.read(dataset.select([])[0])
    except InputError as error:
        raise InputError(f"{source}: holds no results, nor the frames of one sequence") from error
    return sequence.name, sequence.frames
