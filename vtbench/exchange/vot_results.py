"""The VOT toolkit's results: `<tracker>/baseline/<sequence>/<sequence>_001.txt`."""

from pathlib import Path

import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.sequence import Sequence
from vtbench.exchange.base import (
    frame_size,
    object_name,
    placed,
    rows_for_lines,
    size_of,
    takes_only_boxes,
    write_lines,
)
from vtbench.exchange.box_files import LineReader, box_lines
from vtbench.io.labels.regions import FAILURE, INITIALISATION, UNKNOWN, format_mask, read_shapes
from vtbench.io.names import slug
from vtbench.scoring.measures import submits_masks
from vtbench.store.record import Track
from vtbench.store.results import TrackerResults


class VotReader(LineReader):
    """A code after the first line is a miss."""

    suffixes = (".txt", ".bin")

    def fill(self, sequence: Sequence, tracks: list[Track]) -> Size | None:
        size, only_boxes = size_of(sequence), takes_only_boxes(sequence)
        for track, path in self.files(sequence, tracks):
            shapes = read_shapes(path, size)
            self.saw_truth |= any(shape.code == FAILURE for shape in shapes)
            for row, frame in enumerate(rows_for_lines(track, sequence, len(shapes), path)):
                shape = shapes[frame]
                is_prompt = row == 0 and shape.code == INITIALISATION
                track.boxes[row] = track.truth[row] if is_prompt else (shape.box or np.nan)
                if shape.region and not (shape.is_mask and only_boxes):
                    track.masks[row] = shape.region.encode()
        return size


def write_vot(results: TrackerResults, out: Path) -> None:
    for record, parent, sequence in placed(results, out / slug(results.label).replace(".", "-") / "baseline"):
        for track in record.tracks:
            lines = box_lines(track)
            for row, code in enumerate(track.masks):
                if code and submits_masks(record.info):
                    lines[row] = format_mask(track.region(row, frame_size(record)))
            stem = f"{object_name(sequence, track, record.tracks)}_001"
            write_lines(parent / sequence / f"{stem}.txt", track, str(UNKNOWN), [str(INITIALISATION), *lines[1:]])
            for name, values in (("time", track.seconds), ("confidence", track.confidence)):
                if not np.isnan(values).all():
                    texts = ("" if np.isnan(value) else f"{value:.6g}" for value in values)
                    write_lines(parent / sequence / f"{stem}_{name}.value", track, "", texts)
