"""A folder of PNG files for each sequence: palette images, binary masks or grey maps."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from vtbench.boxes import Size
from vtbench.errors import InputError
from vtbench.exchange.base import Reader, answered_frames, frame_size, placed, size_of
from vtbench.files import files_by_stem, find, pair_by_name, plain_name
from vtbench.formats.label_images import MASK_SUFFIXES, VOID, read_binary, read_grey_map, read_labels, write_labels
from vtbench.frames import dimensions
from vtbench.masks import Region
from vtbench.runtime import cores
from vtbench.sequence import Sequence
from vtbench.store.record import Record, Track
from vtbench.store.results import Results
from vtbench.tracker import Prediction


class MaskReader(Reader):
    def has(self, subset: str, name: str) -> bool:
        return self.find(subset, name) is not None

    def fill(self, sequence: Sequence, tracks: list[Track]) -> Size | None:
        folder = self.find(sequence.subset, sequence.name)
        files = files_by_stem(find(folder, "Pred") or folder, MASK_SUFFIXES)
        paired = pair_by_name(sequence.frames.names, files)
        if not paired:
            raise InputError(f"{folder}: holds no PNG file with the name or number of a frame of {sequence.name}")
        size = size_of(sequence) or read_binary(next(iter(paired.values())), soft=False).size

        def put(frame: int, path: Path) -> None:
            regions = self._regions(path, tracks, frame, size)
            for track in tracks:
                if (row := track.row(frame)) is not None and track.object in regions:
                    track.put(row, Prediction(mask=regions[track.object]))

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(put, paired, paired.values()))
        for track in tracks:
            track.given[:] = np.isin(track.frames, list(paired))
        return size

    def _regions(self, path: Path, tracks: list[Track], frame: int, size: Size) -> dict[int, Region]:
        """By object. With a single object, any value but 0 is it; a grey map is stored thresholded at half."""
        if len(tracks) > 1:
            regions, own_size = read_labels(path)
            if unknown := regions.keys() - {track.object for track in tracks} - ({VOID} if len(regions) > 1 else set()):
                ids = ", ".join(str(track.object) for track in tracks)
                raise InputError(f"{path}: has the value {min(unknown)}, but the objects' ids are {ids}")
        else:
            found = read_grey_map(path, size) if self.soft else read_binary(path, soft=False)
            if not isinstance(found, Region) and (row := tracks[0].row(frame)) is not None:
                tracks[0].maps[row] = path
            region = found if isinstance(found, Region) else Region.of(found > 127)
            regions, own_size = {tracks[0].object: region}, region.size
        if own_size != size:
            raise InputError(f"{path}: the size is {dimensions(own_size)}, but the frames' is {dimensions(size)}")
        return regions


def write_masks(results: Results, out: Path) -> None:
    with ThreadPoolExecutor(cores()) as pool:
        for record, parent, name in placed(results, out):
            (parent / name).mkdir(parents=True)
            names = answered_frames(record)
            list(pool.map(partial(_write_frame, record, parent / name), names, names.values()))


def _write_frame(record: Record, folder: Path, frame: int, name: str) -> None:
    size = frame_size(record)
    regions = {t.object: t.region(row, size) for t in record.tracks if (row := t.row(frame)) is not None}
    write_labels(folder / f"{plain_name(name)}.png", regions, size)


def write_annotations(results: Results, out: Path) -> None:
    """YouTube-VOS's server wants the sequences in a folder `Annotations`."""
    write_masks(results, out / "Annotations")
