"""A folder of PNG files for each sequence: palette images, binary masks or grey maps."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.frames import dimensions
from vtbench.data.masks import Region
from vtbench.data.sequence import Sequence
from vtbench.exchange.base import ResultReader, answered_frames, frame_size, masks_to_boxes, placed, size_of
from vtbench.io.finding import find
from vtbench.io.labels.label_images import VOID, read_binary, read_grey_map, read_labels, write_labels
from vtbench.io.labels.mask_image import mask_files
from vtbench.io.labels.mask_sequences import MaskSequence
from vtbench.io.labels.soft_edges import several_soft_objects
from vtbench.io.names import pair_by_name, plain_name
from vtbench.plugins.tracker import Prediction
from vtbench.store.record import Record, Track
from vtbench.store.results import TrackerResults
from vtbench.support.errors import InputError
from vtbench.support.machine import cores


class MaskReader(ResultReader):
    def has(self, subset: str, name: str) -> bool:
        return self.find(subset, name) is not None

    def fill(self, sequence: Sequence, tracks: list[Track]) -> Size | None:
        folder = self.find(sequence.subset, sequence.name)
        files = mask_files(find(folder, "Pred") or folder)
        paired = pair_by_name(sequence.frames.names, files)
        if not paired:
            raise InputError(f"{folder}: holds no mask image with the name or number of a frame of {sequence.name}")
        size = size_of(sequence) or read_binary(next(iter(paired.values())), soft=False).size
        has_grey_maps = self.soft and len(tracks) == 1
        masks = None if has_grey_maps else _surveyed([paired[frame] for frame in sorted(paired)], size, len(tracks))

        def put(frame: int, path: Path) -> None:
            if masks is None:
                regions = {tracks[0].object: _thresholded_map(path, tracks[0], frame, size)}
            elif len(tracks) == 1:
                regions = {tracks[0].object: masks.single_result(path, size)}
            else:
                regions = _objects(path, [track.object for track in tracks])
            for track in tracks:
                if (row := track.row(frame)) is not None and track.object in regions:
                    track.put(row, Prediction(mask=regions[track.object]))

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(put, paired, paired.values()))
        for track in tracks:
            track.given[:] = np.isin(track.frames, list(paired))
        masks_to_boxes(sequence, tracks)
        return size


def _surveyed(paths: list[Path], size: Size, objects: int) -> MaskSequence:
    masks = MaskSequence(paths)
    for path, own_size in zip(paths, masks.sizes, strict=True):
        if own_size != size:
            raise InputError(f"{path}: the size is {dimensions(own_size)}, but the frames' is {dimensions(size)}")
    # A palette image is scored as it is, however ragged the tracker's answer.
    if objects > 1 and masks.soft_file and not masks.has_palette:
        raise several_soft_objects(masks.soft_file, f"the sequence has {objects} objects")
    return masks


def _thresholded_map(path: Path, track: Track, frame: int, size: Size) -> Region:
    """What is stored of a grey map. The track keeps the file's path, so that the map itself is scored."""
    found = read_grey_map(path, size)
    if isinstance(found, Region):
        return found
    if (row := track.row(frame)) is not None:
        track.maps[row] = path
    return Region.of(found > 127)


def _objects(path: Path, ids: list[int]) -> dict[int, Region]:
    regions, _ = read_labels(path)
    unknown = regions.keys() - set(ids)
    if len(regions) > 1:
        unknown.discard(VOID)
    if unknown:
        raise InputError(f"{path}: has the value {min(unknown)}, but the objects' ids are {', '.join(map(str, ids))}")
    return regions


def write_masks(results: TrackerResults, out: Path) -> None:
    with ThreadPoolExecutor(cores()) as pool:
        for record, parent, name in placed(results, out):
            (parent / name).mkdir(parents=True)
            names = answered_frames(record)
            list(pool.map(partial(_write_frame, record, parent / name), names, names.values()))


def _write_frame(record: Record, folder: Path, frame: int, name: str) -> None:
    size = frame_size(record)
    regions = {t.object: t.region(row, size) for t in record.tracks if (row := t.row(frame)) is not None}
    write_labels(folder / f"{plain_name(name)}.png", regions, size)


def write_annotations(results: TrackerResults, out: Path) -> None:
    """YouTube-VOS's server wants the sequences in a folder `Annotations`."""
    write_masks(results, out / "Annotations")
