"""A folder of PNG files for each sequence: palette images, binary masks, grey maps, or a folder for each object."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frames import dimensions
from vtbench.data.masks import Region
from vtbench.data.sequence import Sequence
from vtbench.exchange.base import ResultReader, answered_frames, frame_size, masks_to_boxes, placed, size_of
from vtbench.io.finding import files_by_stem, find
from vtbench.io.labels.label_images import MASK_SUFFIXES, VOID, read_binary, read_grey_map, write_labels
from vtbench.io.labels.mask_folders import object_folders, read_object_mask, write_object_mask
from vtbench.io.labels.mask_image import mask_files
from vtbench.io.labels.mask_sequences import MaskSequence
from vtbench.io.labels.soft_edges import several_soft_objects
from vtbench.io.names import last_number, natural_key, pair_by_name, plain_name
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
        if folder and not files and object_folders(folder):
            return _fill_from_object_folders(folder, sequence, tracks)
        if len(tracks) > 1 and any(track.object == 0 for track in tracks):
            raise InputError(f"{folder}: {sequence.name} needs a folder of masks for each object, such as 000")
        paired = _paired(sequence, files)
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
                regions = masks.labelled_result(path, size)
                _check_values(path, regions, [track.object for track in tracks])
            for track in tracks:
                if (row := track.row(frame)) is not None and track.object in regions:
                    track.put(row, Prediction(mask=regions[track.object]))

        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(put, paired, paired.values()))
        for track in tracks:
            track.given[:] = np.isin(track.frames, list(paired))
        masks_to_boxes(sequence, tracks)
        return size


def _paired(sequence: Sequence, files: dict[str, Path]) -> dict[int, Path]:
    """The files by the index of their frame. Refuses those that count from 1 where the frames count from 0, or back.

    Most protocols drop the first and the last frame, so nothing else would show that every mask is one frame off.
    """
    names = sequence.frames.names
    numbered = {number: path for stem, path in files.items() if (number := last_number(stem)) is not None}
    first, last = last_number(names[0]), last_number(names[-1])
    if numbered and not sequence.partial and first is not None and last == first + len(names) - 1:
        one_late = max(numbered) - 1 == last and first not in numbered
        one_early = min(numbered) + 1 == first and last not in numbered
        if one_late or one_early:
            surplus = numbered[max(numbered) if one_late else min(numbered)]
            raise InputError(
                f"{surplus}: the frames of {sequence.name} are {names[0]} to {names[-1]}, so the masks' numbers are "
                f"one too {'high' if one_late else 'low'}. Name each mask after its frame"
            )
    return pair_by_name(names, files)


def _fill_from_object_folders(video: Path, sequence: Sequence, tracks: list[Track]) -> Size | None:
    """SA-V's layout, as SAM 2's `vos_inference.py --per_obj_png_file` writes it."""
    folders, size = object_folders(video), size_of(sequence)
    targets = {target.id: target for target in sequence.targets}
    for place, track in enumerate(tracks):
        paired = _paired(sequence, files_by_stem(folders.get(track.object), MASK_SUFFIXES))
        if not paired:
            raise InputError(f"{video}: has no folder {track.object:03d} with masks of that object's frames")
        size = size or read_object_mask(next(iter(paired.values()))).size
        # An answer before the object enters is wrong, and the evaluator counts it. So the track must hold it.
        target = targets[track.object]
        whole = Track.blank(sequence, target, range(int(target.annotated.argmax()), track.followed.stop))
        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(partial(_put_object_mask, whole, size), paired, paired.values()))
        whole.given[:] = np.isin(whole.frames, list(paired))
        early = len(whole.frames) - len(track.frames)
        if (whole.annotated & boxes.present(whole.boxes))[:early].any():
            tracks[place] = whole
        else:
            track.boxes, track.masks, track.given = whole.boxes[early:], whole.masks[early:], whole.given[early:]
    masks_to_boxes(sequence, tracks)
    return size


def _put_object_mask(track: Track, size: Size, frame: int, path: Path) -> None:
    if (row := track.row(frame)) is not None:
        region = read_object_mask(path)
        _check_size(path, region.size, size)
        track.put(row, Prediction(mask=region))


def _check_size(path: Path, own_size: Size, size: Size) -> None:
    if own_size != size:
        raise InputError(f"{path}: the size is {dimensions(own_size)}, but the frames' is {dimensions(size)}")


def _surveyed(paths: list[Path], size: Size, objects: int) -> MaskSequence:
    masks = MaskSequence(paths)
    for path, own_size in zip(paths, masks.sizes, strict=True):
        _check_size(path, own_size, size)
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


def _check_values(path: Path, regions: dict[int, Region], ids: list[int]) -> None:
    unknown = regions.keys() - set(ids)
    if len(regions) > 1:
        unknown.discard(VOID)
    if unknown:
        raise InputError(f"{path}: has the value {min(unknown)}, but the objects' ids are {', '.join(map(str, ids))}")


def write_masks(results: TrackerResults, out: Path) -> None:
    """On every tracked frame, as the servers of DAVIS and MOSE want them. No label image can hold SA-V's objects."""
    if _is_sav(results):
        write_object_folders(results, out)
    else:
        _write_label_images(results, out, only_requested=False)


def write_annotations(results: TrackerResults, out: Path) -> None:
    """YouTube-VOS's server wants the sequences in a folder `Annotations`, on the frames that `meta.json` lists."""
    if _is_sav(results):
        raise InputError(f"{results.manifest.dataset}: its objects overlap, so give --format sa-v")
    _write_label_images(results, out / "Annotations", only_requested=True)


def _is_sav(results: TrackerResults) -> bool:
    return "sa-v" in results.manifest.protocols


def _write_label_images(results: TrackerResults, out: Path, *, only_requested: bool) -> None:
    with ThreadPoolExecutor(cores()) as pool:
        for record, parent, name in placed(results, out):
            (parent / name).mkdir(parents=True)
            frames: dict[str, int | None] = {stem: frame for frame, stem in answered_frames(record).items()}
            if only_requested and record.info.requested:
                requested = {stem for stems in record.info.requested.values() for stem in stems}
                first = min(record.tracks, key=lambda track: track.frames[0])
                frames = {stem: frame for stem, frame in frames.items() if stem in requested}
                frames |= dict.fromkeys(_before(first, requested))
            list(pool.map(partial(_write_frame, record, parent / name), frames, frames.values()))


def _write_frame(record: Record, folder: Path, name: str, frame: int | None) -> None:
    """Without a `frame`, the image is empty."""
    size = frame_size(record)
    tracks = [] if frame is None else [(track, track.row(frame)) for track in record.tracks]
    regions = {track.object: track.region(row, size) for track, row in tracks if row is not None}
    write_labels(folder / f"{plain_name(name)}.png", regions, size)


def _before(track: Track, names: Iterable[str]) -> list[str]:
    """Those of the frames that come before the track's first. The official programs want a file for them too."""
    first = natural_key(str(track.names[0]))
    return [name for name in names if natural_key(name) < first]


def write_object_folders(results: TrackerResults, out: Path) -> None:
    """SA-V's layout, on every tracked frame."""
    with ThreadPoolExecutor(cores()) as pool:
        for record, parent, name in placed(results, out):
            for track in record.tracks:
                rows: dict[str, int | None] = {str(track.names[row]): int(row) for row in np.flatnonzero(track.given)}
                rows |= dict.fromkeys(_before(track, record.info.requested.get(track.object, ())))
                list(pool.map(partial(_write_object, track, frame_size(record), parent / name), rows, rows.values()))


def _write_object(track: Track, size: Size, video: Path, name: str, row: int | None) -> None:
    """Without a `row`, the mask is empty."""
    region = Region.empty(size) if row is None else track.region(row, size)
    write_object_mask(video, track.object, plain_name(name), region)
