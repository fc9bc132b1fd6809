"""The built-in protocols. They are registered through entry points, as anyone's are."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from vtbench.plugins.protocol import Curve, Metric, Protocol, TrackValues


def _share(passes: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], float]:
    return lambda values: float(passes(values).mean())


def _camouflage(suffix: str) -> tuple[Metric, ...]:
    return (
        Metric("s_measure", "S-measure", "s_measure"),
        Metric("weighted_f", "weighted F", "weighted_f"),
        Metric("e_measure", "E-measure", "e_measure" + suffix),
        Metric("mae", "MAE", "mae", lower_is_better=True),
        Metric("dice", "mDice", "dice" + suffix),
        Metric("iou", "mIoU", "iou" + suffix),
    )


SUCCESS = Curve("Success", "overlap threshold", "box_iou", np.linspace(0, 1, 21))
PRECISION = Curve("Precision", "centre error threshold (pixels)", "centre_error", np.arange(51.0), errors=True)
NORMALISED_PRECISION = Curve(
    "Normalised precision",
    "centre error threshold (box sides)",
    "relative_centre_error",
    np.arange(51) / 100,
    errors=True,
)
AUC = Metric("auc", "success AUC", "box_iou", lambda values: float(SUCCESS(values).mean()))
WITHIN_20_PIXELS = Metric("precision", "precision", "centre_error", _share(lambda errors: errors <= 20))
WITHIN_A_FIFTH = Metric(
    "norm_precision", "norm. precision", "relative_centre_error", _share(lambda errors: errors <= 0.2)
)
MEAN_IOU = Metric("iou", "mIoU", "box_iou")


class FmoxProtocol(Protocol):
    """Box IoU and Dice on each annotated frame after the prompt, against its last box. A miss scores 0."""

    metrics = (MEAN_IOU, Metric("dice", "mDice", "box_dice"))


class FmoxBestProtocol(Protocol):
    """As fmox, but against the best-fitting box of a frame that has several."""

    metrics = (Metric("iou", "mIoU", "best_iou"), Metric("dice", "mDice", "best_dice"))
    overlap = "best_iou"


class TrajectoryIouProtocol(Protocol):
    """Trajectory IoU of discs along the box centres, on every annotated frame, as the FMOX repository has it."""

    metrics = (Metric("tiou", "TIoU", "trajectory_iou"),)
    overlap = "trajectory_iou"
    first = "counted"


class VcodProtocol(Protocol):
    """Six mask metrics on each annotated frame after the prompt. Frames with an empty true mask are left out."""

    metrics = _camouflage("")
    overlap = "iou"


class SltNetProtocol(Protocol):
    """SLT-Net's script: a zero for the first frame, means over 256 thresholds, no last two frames on MoCA-Mask."""

    metrics = _camouflage("_256")
    overlap = "iou"
    first = "zero"
    last_by_dataset: ClassVar[Mapping[str, int]] = {"moca-mask": 2}


class DavisProtocol(Protocol):
    """Region J and boundary F for each object, without its first and the last frame. Both empty scores 1."""

    metrics = (Metric("jf", "J&F", "jf"), Metric("j", "J", "j"), Metric("f", "F", "f"))
    overlap = "j"
    absent = "counted"
    last = 1


class OtbProtocol(Protocol):
    """Success AUC over 21 thresholds, precision at 20 px and mean IoU. The first frame counts as the truth."""

    metrics = (AUC, WITHIN_20_PIXELS, MEAN_IOU)
    first = "truth"
    absent = "counted"
    curves = (SUCCESS, PRECISION)


class LasotProtocol(Protocol):
    """As otb, with normalised precision at 0.2. A frame without the target counts as a failure."""

    metrics = (AUC, WITHIN_20_PIXELS, WITHIN_A_FIFTH, MEAN_IOU)
    first = "truth"
    absent = "counted"
    curves = (SUCCESS, PRECISION, NORMALISED_PRECISION)


class Got10kProtocol(Protocol):
    """Average overlap and success rates of boxes clipped to the image, over all visible frames pooled."""

    metrics = (
        Metric("iou", "AO", "clipped_iou"),
        Metric("sr_50", "SR 0.5", "clipped_iou", _share(lambda overlaps: overlaps > 0.5)),
        Metric("sr_75", "SR 0.75", "clipped_iou", _share(lambda overlaps: overlaps > 0.75)),
    )
    overlap = "clipped_iou"
    weighted_by_frames = True
    curves = (replace(SUCCESS, column="clipped_iou", thresholds=np.linspace(0, 1, 101)),)

    def overall(self, metric: Metric, tracks: list[TrackValues]) -> float:
        """The toolkit pools the frames of all repeats. That is the mean, unless some sequences have more repeats."""
        repeats = Counter((track.sequence, track.object) for track in tracks)
        if len(set(repeats.values())) == 1:
            return np.nan
        return float(metric.reduce(np.concatenate([track.values for track in tracks])))
