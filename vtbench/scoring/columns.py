"""Per-frame values that protocols are defined on: derived from the stored boxes, or measured and stored."""

from collections.abc import Callable

import numpy as np

from vtbench.data import boxes
from vtbench.scoring import sav, vot_frames
from vtbench.scoring.measures import MEASURES
from vtbench.scoring.toolkit_columns import TOOLKIT_COLUMNS
from vtbench.scoring.trajectory import trajectory_iou
from vtbench.store.record import Info, Track


def _clipped_iou(track: Track, info: Info) -> np.ndarray:
    """GOT-10k's: the corner is moved into the image first, and only then are the sides cut."""
    limit = np.array(info.size[::-1] if info.size else np.inf)

    def clipped(given: np.ndarray) -> np.ndarray:
        corner = np.clip(given[:, :2], 0, limit)
        return np.concatenate([corner, corner + np.clip(boxes.extents(given), 0, limit - corner)], 1)

    return boxes.iou(clipped(track.boxes), clipped(track.truth))


def _centre_error(track: Track, scale: np.ndarray | float = 1.0) -> np.ndarray:
    offsets = (boxes.centres(track.boxes) - boxes.centres(track.truth)) / scale
    return np.nan_to_num(np.sqrt((offsets**2).sum(1)), nan=np.inf)


def _dice(iou: np.ndarray) -> np.ndarray:
    return 2 * iou / (1 + iou)


def _trajectory(track: Track, info: Info) -> np.ndarray:
    values, visible = np.zeros(len(track.frames)), boxes.present(track.truth)
    values[visible] = trajectory_iou(track.boxes[visible], track.truth[visible], info.exposure_samples)
    return values


_DERIVED: dict[str, Callable[[Track, Info], np.ndarray]] = {
    "box_iou": lambda track, _: boxes.iou(track.boxes, track.truth),
    "box_dice": lambda track, _: _dice(boxes.iou(track.boxes, track.truth)),
    "best_dice": lambda track, _: _dice(track.measures["best_iou"]),
    "clipped_iou": _clipped_iou,
    "centre_error": lambda track, _: _centre_error(track),
    "relative_centre_error": lambda track, _: _centre_error(track, boxes.extents(track.truth)),
    **TOOLKIT_COLUMNS,
    "trajectory_iou": _trajectory,
    "jf": lambda track, _: (track.measures["j"] + track.measures["f"]) / 2,
    "mose_jf": lambda track, _: (track.measures["mose_j"] + track.measures["mose_f"]) / 2,
    "mose_jf_new": lambda track, _: (track.measures["mose_j"] + track.measures["mose_f_new"]) / 2,
    "sav_scored": sav.scored_rows,
    "overlap": vot_frames.overlaps_with_unknown,
    "outcome": vot_frames.outcomes,
    "visible_overlap": lambda track, _: np.where(boxes.present(track.truth), track.measures["overlap"], np.nan),
}


_DERIVED_FROM = {
    "best_dice": "best_iou",
    "jf": "j",
    "mose_jf": "mose_j",
    "mose_jf_new": "mose_j",
    "visible_overlap": "overlap",
    "outcome": "overlap",
}
"""The derived columns that need a measured one."""
COLUMNS = {*_DERIVED, *(name for measure in MEASURES.values() for name in measure.columns)}


def measure_of(name: str) -> str | None:
    """The stored measure that a column needs, if any."""
    measured = _DERIVED_FROM.get(name, name)
    return next((key for key, measure in MEASURES.items() if measured in measure.columns), None)


def column(name: str, track: Track, info: Info) -> np.ndarray:
    """A new array with a value for each row of the track."""
    return _DERIVED[name](track, info) if name in _DERIVED else track.measures[name].astype(float)
