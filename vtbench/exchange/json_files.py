"""One JSON file for all sequences: FMOX's, or COCO-style with run-length masks."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frames import dimensions
from vtbench.data.sequence import Sequence
from vtbench.exchange.base import ResultReader, answered_frames, frame_size, masks_to_boxes, normal, size_of, stored
from vtbench.io.labels.coco_json import Instance, Video, VisFile, instances_by_video, to_region, video_name
from vtbench.io.labels.fmox_json import ClipBoxes, read_fmox
from vtbench.io.names import pair_by_name
from vtbench.io.reading import read_json, validate
from vtbench.plugins.tracker import Prediction
from vtbench.store.record import Record, Track
from vtbench.store.results import TrackerResults
from vtbench.support.errors import InputError

Item = TypeVar("Item")


def _lookup(clips: dict[tuple[str, str], Item], reader: ResultReader, subset: str, name: str) -> Item | None:
    """The clip of that subset and name, else the only one of that name if the dataset has no other."""
    wanted = normal(name)
    named = {
        normal(own_subset): clip
        for (own_subset, own), clip in clips.items()
        if normal(own) == wanted and not reader.is_anothers(own, name)
    }
    only = next(iter(named.values())) if len(named) == 1 and wanted not in reader.namesakes else None
    return named.get(normal(subset), only)


class FmoxReader(ResultReader):
    """A frame without an entry is a miss."""

    @cached_property
    def _clips(self) -> dict[tuple[str, str], ClipBoxes]:
        return read_fmox(self.path)

    def has(self, subset: str, name: str) -> bool:
        return _lookup(self._clips, self, subset, name) is not None

    def fill(self, sequence: Sequence, tracks: list[Track]) -> Size | None:
        track, clip = (
            _only(tracks, sequence.name),
            _lookup(self._clips, self, sequence.subset, sequence.name) or {},
        )
        paired = pair_by_name(sequence.frames.names, {Path(name).stem: found for name, found in clip.items()})
        if clip and not paired:
            example = sequence.frames.file_names()[0]
            raise InputError(
                f"{self.path}: no image_file_name of {sequence.name} is that of a frame, such as {example}"
            )
        for frame, found in paired.items():
            if len(found) > 1:
                where = f"{sequence.name}, frame {sequence.frames.names[frame]}"
                raise InputError(f"{self.path}: {where} has {len(found)} boxes, but a prediction is one")
            if (row := track.row(frame)) is not None:
                track.boxes[row] = found[0]
        return size_of(sequence)


def _only(tracks: list[Track], sequence: str) -> Track:
    if len(tracks) > 1:
        raise InputError(f"{sequence} has {len(tracks)} objects, but FMOX's format holds one")
    return tracks[0]


def write_fmox(results: TrackerResults, out: Path) -> None:
    subsets: dict[str, list[Any]] = {}
    for record in stored(results):
        track, info = _only(record.tracks, record.info.sequence), record.info
        images = [
            {
                "img_index": int(track.frames[row]),
                "image_file_name": f"{track.names[row]}{info.frame_suffix}",
                "annotations": [_annotation(track.boxes[row])],
            }
            for row in np.flatnonzero(boxes.present(track.boxes))
        ]
        subsets.setdefault(info.subset, []).append({"subdb_name": info.sequence, "images": images})
    about = {"version": "1.0", "description": f"Predictions of {results.label}"}
    databases = [{"dataset_name": name, **about, "sub_datasets": clips} for name, clips in subsets.items()]
    out.write_text(json.dumps({"databases": databases}))


def _annotation(box: np.ndarray) -> dict[str, Any]:
    def plain(values: np.ndarray) -> list[float]:
        return [int(value) if value.is_integer() else value for value in values.tolist()]

    size = boxes.SIZE_CLASSES[np.searchsorted(boxes.SIZE_LIMITS, boxes.areas(box), side="right")]
    return {"bbox_xyxy": plain(box), "object_wh": plain(boxes.extents(box)), "size_category": size.replace(" ", "_")}


class CocoReader(ResultReader):
    @cached_property
    def _clips(self) -> dict[tuple[str, str], tuple[Video, dict[int, Instance]]]:
        data = read_json(self.path)
        if isinstance(data, list):
            raise InputError(
                f'{self.path}: a bare list names no videos; wrap it as {{"videos": ..., "annotations": ...}}'
            )
        vis = validate(VisFile, data, self.path)
        instances = instances_by_video(vis)
        return {(video.subset, video_name(video)): (video, instances.get(video.id, {})) for video in vis.videos}

    def has(self, subset: str, name: str) -> bool:
        return _lookup(self._clips, self, subset, name) is not None

    def fill(self, sequence: Sequence, tracks: list[Track]) -> Size | None:
        clip = _lookup(self._clips, self, sequence.subset, sequence.name)
        assert clip is not None
        (video, instances), where = clip, f"{self.path}: {sequence.name}"
        size = video.height, video.width
        if (own := size_of(sequence)) and own != size:
            raise InputError(f"{where}: the size is {dimensions(size)}, but the frames' is {dimensions(own)}")
        if unknown := instances.keys() - {track.object for track in tracks}:
            raise InputError(f"{where}: has the object {min(unknown)}, which the labels do not")
        places = pair_by_name(sequence.frames.names, {Path(name).stem: i for i, name in enumerate(video.file_names)})
        for track in tracks:
            track.given[:] = np.isin(track.frames, list(places)) & (track.object in instances)
            instance = instances.get(track.object)
            if instance and len(instance.segmentations or instance.bboxes or []) != len(video.file_names):
                raise InputError(f"{where}: object {track.object} does not have a mask or box for each file name")
            for row in np.flatnonzero(track.given).tolist() if instance else ():
                self._put(track, row, instance, places[track.frames[row]], size)
        masks_to_boxes(sequence, tracks)
        return size

    def _put(self, track: Track, row: int, instance: Any, place: int, size: Size) -> None:
        if instance.segmentations:
            track.put(row, Prediction(mask=to_region(instance.segmentations[place], size, self.path)))
        elif instance.bboxes[place]:
            track.boxes[row] = boxes.without_empty(boxes.from_xywh(np.array(instance.bboxes[place])))


def write_coco(results: TrackerResults, out: Path) -> None:
    """In the layout of YouTube-VIS's annotations, which the dataset `folder` reads too."""
    videos: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for record in stored(results):
        info, (height, width) = record.info, frame_size(record)
        names = answered_frames(record)
        files = [f"{info.sequence}/{names[frame]}{info.frame_suffix}" for frame in sorted(names)]
        video = {"name": info.sequence, "subset": info.subset, "width": width, "height": height, "file_names": files}
        videos.append({"id": len(videos) + 1, "length": len(files), **video})
        for track in record.tracks:
            head = {"id": len(annotations) + 1, "video_id": len(videos), "object_id": track.object, "category_id": 1}
            annotations.append(head | _instance(record, track, [track.row(frame) for frame in sorted(names)]))
    out.write_text(
        json.dumps({"videos": videos, "annotations": annotations, "categories": [{"id": 1, "name": "object"}]})
    )


def _instance(record: Record, track: Track, rows: list[int | None]) -> dict[str, Any]:
    sized, known = boxes.to_xywh(track.boxes), track.confidence[~np.isnan(track.confidence)]
    codes = [None if row is None else track.masks[row] for row in rows]
    masks = [{"size": record.info.size, "counts": code.decode()} if code else None for code in codes]
    return {
        "score": float(known.mean()) if len(known) else 1.0,
        "bboxes": [None if row is None or not boxes.present(sized[row]) else sized[row].tolist() for row in rows],
        "segmentations": masks if any(masks) else None,
    }
