"""Whole `vtbench run` commands on a short clip, from launch to exit, beside the authors' programs run likewise."""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from benchmarks.clips import Clip, copy_clip
from benchmarks.contenders import Masks, Task, mean_iou, measure, stored_masks
from tests.seeded import save_engine_weights
from vtbench.reporting.tables import Display, Number
from vtbench.support.machine import cpu_name

CASES = "one", "three", "bfloat16", "efficienttam"


class Process(NamedTuple):
    seconds: float
    masks: Masks
    size: tuple[int, int]


@cache
def command(folder: Path, *trackers: str, precision: str = "float32") -> Process:
    """The command as users give it, with its worker, its scores and its report."""
    out = folder / f"run-{time.time_ns()}"
    named = [word for tracker in trackers for word in ("--tracker", tracker)]
    options = ["--prompt", "box", "--device", "cpu", "--precision", precision, "--out", str(out)]
    began = time.perf_counter()
    arguments = [sys.executable, "-m", "vtbench", "run", *named, "--data-root", str(folder / "clip"), *options]
    subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - began
    record, masks = stored_masks(out, trackers[0])
    return Process(seconds, masks, record.info.size)


@cache
def authors(folder: Path, contender: str, tracker: str) -> Process:
    began = time.perf_counter()
    result = measure(Task(contender, (tracker,), folder))
    return Process(time.perf_counter() - began, result.masks, result.size)


def compare(case: str, folder: Path, size: int) -> tuple[Process, Process]:
    """The baseline, and vtbench."""
    tiny = f"model=tiny,image_size={size}"
    sam2 = f"sam2:{tiny}"
    if case == "one":
        return authors(folder, "stock", sam2), command(folder, sam2)
    if case == "three":
        stock = authors(folder, "stock", sam2)
        # With a stride of 1, DAM4SAM's memory is as full as stock's, whose time stands for each tracker's.
        shared = command(folder, sam2, f"samurai:{tiny}", f"dam4sam:{tiny},resize=bicubic,stride=1")
        return stock._replace(seconds=3 * stock.seconds), shared
    if case == "bfloat16":
        return command(folder, sam2), command(folder, sam2, precision="bfloat16")
    model = "s" if size == 1024 else "s_512x512"
    # Without their CUDA extension, the authors fill no holes.
    tracker = (
        f"efficienttam:model={model},max_hole_area=0,checkpoint={save_engine_weights(folder / 'seeded.pt', model)}"
    )
    return authors(folder, "efficienttam", tracker), command(folder, tracker)


def main(folder: Path, size: int, cases: list[str]) -> None:
    rows, notes = [], [f"{cpu_name()}. The baseline of bfloat16 is vtbench in float32."]
    for case in cases:
        if case == "efficienttam" and not find_spec("efficient_track_anything"):
            notes.append("efficienttam is left out: put a checkout of yformer/EfficientTAM on PYTHONPATH.")
            continue
        theirs, ours = compare(case, folder, size)
        seconds = [Number(process.seconds, ".1f") for process in (theirs, ours)]
        agreement = mean_iou(theirs.masks, ours.masks, ours.size)
        rows.append([case, *seconds, Number(theirs.seconds / ours.seconds, ".2f"), Number(agreement, ".4f")])
        print(*rows[-1], flush=True)
    head = ["case", "baseline s", "vtbench s", "ratio", "mask IoU"]
    print(Display("whole", f"Whole processes at {size} px", head, rows, notes).markdown())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"{', '.join(CASES)}; by default all")
    parser.add_argument("--frames", type=int, default=16)
    parser.add_argument("--image-size", type=int, choices=[512, 1024], default=1024)
    parser.add_argument(
        "--clip", type=Path, nargs=2, metavar=("JPEG_FOLDER", "FIRST_MASK"), help="instead of a generated one"
    )
    given = parser.parse_args()
    if unknown := set(given.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if given.clip:
            clip = copy_clip(given.clip[0], given.clip[1], given.frames, scratch)
        else:
            clip = Clip("480p JPEG", 1, given.frames).write(scratch)
        main(clip, given.image_size, given.cases or list(CASES))
