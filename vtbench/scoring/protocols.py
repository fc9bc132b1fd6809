"""The protocols: named sets of scoring rules, as data over shared per-frame values."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from vtbench.data import boxes
from vtbench.data.sequence import TruthKind
from vtbench.scoring.columns import column
from vtbench.scoring.measures import MEASURES
from vtbench.store.record import Info, Track
from vtbench.support.errors import InputError


@dataclass(frozen=True)
class Curve:
    """The share of frames that pass each threshold: overlaps must be above it, errors at or below."""

    title: str
    axis: str
    column: str
    thresholds: np.ndarray
    errors: bool = False

    def __call__(self, values: np.ndarray) -> np.ndarray:
        at_or_below = np.searchsorted(np.sort(values), self.thresholds, side="right") / len(values)
        return at_or_below if self.errors else 1 - at_or_below


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    column: str
    reduce: Callable[[np.ndarray], float] = np.mean
    """From the column's values on the scored frames to the score."""
    lower_is_better: bool = False


@dataclass(frozen=True)
class Protocol:
    name: str
    summary: str
    metrics: tuple[Metric, ...]
    """The first ranks the trackers."""
    overlap: str
    """The column that plots show frame by frame."""
    measure: str | None = None
    """The stored measure that its columns need."""
    first: Literal["dropped", "counted", "truth", "zero"] = "dropped"
    """The prompt frame: not scored, scored as it is, replaced by the truth, or counted with zeros."""
    absent: Literal["dropped", "counted"] = "dropped"
    last: int = 0
    """How many frames at the sequence's end are not scored."""
    last_by_dataset: dict[str, int] = field(default_factory=dict)
    pooled: bool = False
    """Whether the dataset's mean is over all frames, not over sequences."""
    curves: tuple[Curve, ...] = ()

    def metric(self, name: str | None) -> Metric:
        found = next((metric for metric in self.metrics if name in (None, metric.name)), None)
        if found is None:
            names = ", ".join(metric.name for metric in self.metrics)
            raise InputError(f"the protocol {self.name} has no metric {name!r}; it has: {names}")
        return found

    def counts(self, track: Track, info: Info, dataset: str) -> np.ndarray:
        """Which of the track's rows the rules count."""
        counted = track.annotated & (boxes.present(track.truth) if self.absent == "dropped" else True)
        counted &= track.frames < info.length - self.last_by_dataset.get(dataset, self.last)
        counted[0] &= self.first != "dropped"
        return counted & (info.truth != "none")

    def answered(self, track: Track) -> np.ndarray:
        """Which rows have a prediction, or need none."""
        return np.append(track.given[0] or self.first in ("truth", "zero"), track.given[1:])

    def values(self, name: str, track: Track, info: Info) -> np.ndarray:
        if self.first == "truth":
            track = replace(track, boxes=np.concatenate([track.truth[:1], track.boxes[1:]]))
        values = column(name, track, info)
        if self.first == "zero":
            values[0] = 0
        return values


def _share(passes: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], float]:
    return lambda values: float(passes(values).mean())


def _accuracy(overlaps: np.ndarray) -> float:
    """Over the frames with any overlap and, as the toolkit has it, the first frame's zero."""
    return float(np.nansum(overlaps) / (np.count_nonzero(overlaps > 0) + 1))


def _robustness(overlaps: np.ndarray) -> float:
    return float((overlaps[~np.isnan(overlaps)] > 0).mean())


def _camouflage(suffix: str) -> tuple[Metric, ...]:
    return (
        Metric("s_measure", "S-measure", "s_measure"),
        Metric("weighted_f", "weighted F", "weighted_f"),
        Metric("e_measure", "E-measure", "e_measure" + suffix),
        Metric("mae", "MAE", "mae", lower_is_better=True),
        Metric("dice", "mDice", "dice" + suffix),
        Metric("iou", "mIoU", "iou" + suffix),
    )


_SUCCESS = Curve("Success", "overlap threshold", "box_iou", np.linspace(0, 1, 21))
_PRECISION = Curve("Precision", "centre error threshold (pixels)", "centre_error", np.arange(51.0), errors=True)
_NORMALISED = Curve(
    "Normalised precision",
    "centre error threshold (box sides)",
    "relative_centre_error",
    np.arange(51) / 100,
    errors=True,
)
_AUC = Metric("auc", "success AUC", "box_iou", lambda values: float(_SUCCESS(values).mean()))
_AT_20 = Metric("precision", "precision", "centre_error", _share(lambda errors: errors <= 20))
_MEAN_IOU = Metric("iou", "mIoU", "box_iou")

PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol(
            "fmox",
            "Box IoU and Dice on each annotated frame after the prompt, against its last box. A miss scores 0.",
            (_MEAN_IOU, Metric("dice", "mDice", "box_dice")),
            overlap="box_iou",
        ),
        Protocol(
            "fmox-best",
            "As fmox, but against the best-fitting box of a frame that has several.",
            (Metric("iou", "mIoU", "best_iou"), Metric("dice", "mDice", "best_dice")),
            overlap="best_iou",
            measure="best_box",
        ),
        Protocol(
            "tiou",
            "Trajectory IoU of discs along the box centres, on every annotated frame, as the FMOX repository has it.",
            (Metric("tiou", "TIoU", "trajectory_iou"),),
            overlap="trajectory_iou",
            first="counted",
        ),
        Protocol(
            "vcod",
            "Six mask metrics on each annotated frame after the prompt. Frames with an empty true mask are left out.",
            _camouflage(""),
            overlap="iou",
            measure="camouflage",
        ),
        Protocol(
            "sltnet",
            "SLT-Net's script: a zero for the first frame, means over 256 thresholds, no last two frames on MoCA-Mask.",
            _camouflage("_256"),
            overlap="iou",
            measure="camouflage",
            first="zero",
            last_by_dataset={"moca-mask": 2},
        ),
        Protocol(
            "davis",
            "Region J and boundary F for each object, without its first and the last frame. Both empty scores 1.",
            (Metric("jf", "J&F", "jf"), Metric("j", "J", "j"), Metric("f", "F", "f")),
            overlap="j",
            measure="davis",
            absent="counted",
            last=1,
        ),
        Protocol(
            "otb",
            "Success AUC over 21 thresholds, precision at 20 px and mean IoU. The first frame counts as the truth.",
            (_AUC, _AT_20, _MEAN_IOU),
            overlap="box_iou",
            first="truth",
            absent="counted",
            curves=(_SUCCESS, _PRECISION),
        ),
        Protocol(
            "lasot",
            "As otb, with normalised precision at 0.2. A frame without the target counts as a failure.",
            (
                _AUC,
                _AT_20,
                Metric("norm_precision", "norm. precision", "relative_centre_error", _share(lambda e: e <= 0.2)),
                _MEAN_IOU,
            ),
            overlap="box_iou",
            first="truth",
            absent="counted",
            curves=(_SUCCESS, _PRECISION, _NORMALISED),
        ),
        Protocol(
            "got10k",
            "Average overlap and success rates of boxes clipped to the image, over all visible frames pooled.",
            (
                Metric("iou", "AO", "clipped_iou"),
                Metric("sr_50", "SR 0.5", "clipped_iou", _share(lambda overlaps: overlaps > 0.5)),
                Metric("sr_75", "SR 0.75", "clipped_iou", _share(lambda overlaps: overlaps > 0.75)),
            ),
            overlap="clipped_iou",
            pooled=True,
            curves=(replace(_SUCCESS, column="clipped_iou", thresholds=np.linspace(0, 1, 101)),),
        ),
        Protocol(
            "vot",
            "Quality, accuracy and robustness on rasterised regions. The first frame scores 0, and both empty 1.",
            (
                Metric("quality", "quality", "overlap"),
                Metric("accuracy", "accuracy", "visible_overlap", _accuracy),
                Metric("robustness", "robustness", "visible_overlap", _robustness),
            ),
            overlap="overlap",
            measure="vot",
            first="zero",
            absent="counted",
        ),
    )
}


def applicable(names: tuple[str, ...], truths: Collection[TruthKind]) -> list[Protocol]:
    """Those of a dataset's protocols that can score sequences with these kinds of labels. If none can, all."""
    protocols = [get_protocol(name) for name in names]
    on_boxes = [protocol for protocol in protocols if not (protocol.measure and MEASURES[protocol.measure].needs_masks)]
    return on_boxes if "boxes" in truths and on_boxes else protocols


def get_protocol(name: str) -> Protocol:
    if name.lower() not in PROTOCOLS:
        raise InputError(f"unknown protocol {name!r}; there are: {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name.lower()]
