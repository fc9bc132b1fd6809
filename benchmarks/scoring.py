"""Scoring beside its peers, on one core and the same inputs. Needs `make peers`.

The mask metrics are timed here. Given two folders of mask files, true and predicted, it times those too. Without them,
it goes on to the `displays()` of every module `benchmarks/scoring_*.py`, each of which also runs alone.
"""

import sys
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import py_sod_metrics as sod
from PIL import Image
from vos_benchmark.evaluator import Evaluator

from vtbench.data.masks import Region
from vtbench.reporting.tables import Display, Number
from vtbench.scoring import camouflage
from vtbench.scoring.davis import boundary_f

Pairs = list[tuple[np.ndarray, np.ndarray]]


def generated(size: tuple[int, int], share: float) -> Pairs:
    """Ragged blobs that cover `share` of the frame, and predictions a little off."""
    random, pairs = np.random.default_rng(0), []
    height, width = size
    y, x = np.mgrid[:height, :width] / height
    for _ in range(20):
        field = np.hypot(y - random.uniform(0.35, 0.65), x - random.uniform(0.5, 1.2))
        for cells in (6, 40):
            field += (
                cv2.resize(random.normal(size=(cells, cells)), size[::-1], interpolation=cv2.INTER_CUBIC) * 0.25 / cells
            )
        found = field + cv2.resize(random.normal(size=(30, 30)), size[::-1]) * 0.015
        pairs.append((found < np.quantile(field, share), field < np.quantile(field, share)))
    return pairs


def from_files(true: Path, predicted: Path) -> Pairs:
    paths = [(predicted / path.relative_to(true), path) for path in sorted(true.rglob("*.png"))]
    return [(np.asarray(Image.open(a)) > 0, np.asarray(Image.open(b)) > 0) for a, b in paths if a.exists()][::4]


def milliseconds(score: Callable[..., Any], pairs: list[Any]) -> float:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        for pair in pairs:
            score(*pair)
        times.append(time.perf_counter() - began)
    return 1000 * min(times) / len(pairs)


def row(name: str, pairs: Pairs) -> list[Any]:
    """Everyone starts from whole bool frames, so our times include finding the objects."""

    def our_davis(found: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
        a, b = Region.of(found), Region.of(truth)
        return a.iou(b), boundary_f(a, b)

    as_bytes = [(found * np.uint8(255), truth * np.uint8(255)) for found, truth in pairs]
    peers = [milliseconds(Evaluator().feed_frame, as_bytes)]
    if find_spec("davis2017"):
        from davis2017.metrics import db_eval_boundary, db_eval_iou

        peers.append(milliseconds(lambda a, b: (db_eval_iou(b, a), db_eval_boundary(b, a)), pairs))
    four = sod.Smeasure(), sod.WeightedFmeasure(), sod.Emeasure(), sod.MAE()
    times = [
        (min(peers), milliseconds(our_davis, pairs)),
        (
            milliseconds(lambda a, b: [metric.step(a, b) for metric in four], as_bytes[::3]),
            milliseconds(
                lambda a, b: camouflage.score(Region.of(a), Region.of(b)),
                [(found, truth) for found, truth in pairs[::3] if truth.any()],
            ),
        ),
    ]
    return [name, *(Number(value, ".2f") for theirs, ours in times for value in (theirs, ours, theirs / ours))]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    sizes = {"480p": (480, 854), "1080p": (1080, 1920)}
    rows = [
        row(f"{name}, object {share:.0%}", generated(size, share))
        for name, size in sizes.items()
        for share in (0.02, 0.15)
    ]
    rows += [row("files", from_files(*map(Path, sys.argv[1:3])))] if len(sys.argv) > 2 else []
    head = ["frames", "J and F: fastest peer", "vtbench", "ratio", "PySODMetrics' four", "vtbench's six", "ratio"]
    print(Display("scoring", "Milliseconds a frame", head, rows).markdown())
    if len(sys.argv) == 1:
        for module in sorted(Path(__file__).parent.glob("scoring_*.py")):
            for display in import_module(f"benchmarks.{module.stem}").displays():
                print(display.markdown())
