"""Time and peak memory of whole commands, at the usual sizes and far beyond them.

`--no-tracking` leaves out the runs of networks, which take most of the time.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import vtbench
from tests import make
from vtbench.reporting.tables import Display, Number

rows: list[list[Any]] = []


def timed(name: str, *arguments: object) -> None:
    # Started by a small process, since a child's peak memory begins at its parent's.
    launcher = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL);"
    launcher += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-S", "-c", launcher, sys.executable, "-m", "vtbench", *map(str, arguments)]
    began = time.perf_counter()
    kibibytes = int(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    rows.append([name, Number(time.perf_counter() - began, ".2f"), Number(kibibytes * 1024 / 1e9, ".2f")])
    print(*rows[-1], flush=True)


def results(name: str, sequences: int, frames: int, trackers: int, seed: int = 0) -> None:
    """Labels in LaSOT's layout, frames for the first sequence, and a run of imported boxes that drift off and back."""
    labels, random = np.random.default_rng(9), np.random.default_rng(seed)
    for number in range(sequences):
        truth = np.abs(np.array([200, 150, 60, 40]) + labels.normal(0, 1, (frames, 4)).cumsum(0)).round() + 1
        sequence = f"class{number // 4}-{number % 4}"
        make.write(
            Path(name, f"class{number // 4}", sequence, "groundtruth.txt"), make.lines(truth.astype(int).tolist())
        )
        for tracker in range(trackers):
            drift = (
                random.normal(0, 3, (frames, 1)) + 30 * np.sin(np.arange(frames)[:, None] / random.uniform(5, 300)) ** 5
            )
            make.write(
                Path(f"{name}-{tracker}/{sequence}.txt"), make.lines((truth + drift * [1, 1, 0, 0]).round(1).tolist())
            )
    make.save(np.zeros((360, 640), np.uint8), first := Path(name, "class0/class0-0/img/00000001.jpg"))
    for frame in range(2, frames + 1) if not seed else ():
        first.with_stem(f"{frame:08d}").hardlink_to(first)
    for tracker in range(trackers):
        where = {"data_root": name, "out": f"{name}-run{seed}", "report": False}
        vtbench.import_(f"{name}-{tracker}", format="boxes", tracker=f"tracker {tracker}", dataset="lasot", **where)


def main() -> None:
    timed("--help", "--help")
    for name, (sequences, frames, trackers) in {
        "FMOX's size": (46, 67, 4),
        "ten times that": (460, 67, 4),
        "5,000 sequences": (5000, 67, 4),
        "60 trackers": (46, 67, 60),
        "LaSOT's size": (280, 2465, 5),
    }.items():
        root = f"data{sequences}x{trackers}"
        results(root, sequences, frames, trackers)
        timed(f"report, {name}", "report", f"{root}-run0")
        results(root, sequences, frames, trackers, seed=1)
        timed(f"compare, {name}", "compare", f"{root}-run0", f"{root}-run1", "--max-drop=1", "--max-sequence-drop=1")
        print(f"The page has {Path(f'{root}-run0/report/index.html').stat().st_size / 1e6:.1f} MB")
    timed(
        "import one tracker, LaSOT's size",
        *f"import {root}-0 --format boxes --tracker t --dataset lasot --data-root {root} --no-report".split(),
    )
    began = time.perf_counter()
    start = "from vtbench.running.inputs import *;"
    start += "trackable(open_dataset('lasot', sys.argv[1]), ['class0-0'], allow_partial=False)"
    subprocess.run([sys.executable, "-c", f"import sys; {start}", root], check=True)
    rows.append(["list LaSOT's size and read one sequence", Number(time.perf_counter() - began, ".2f"), Number(np.nan)])
    for tracker in ("sam2", "samurai", "dam4sam") if "--no-tracking" not in sys.argv else ():
        for frames in (200, 2000):
            options = f"--dataset demo:frames={frames} --sequence hidden --model tiny --image-size 128 --device cpu"
            timed(
                f"run {tracker} at 128 px, {frames} frames",
                "run",
                "--tracker",
                tracker,
                *options.split(),
                "--out",
                f"{tracker}{frames}",
            )
    print(Display("scale", "Whole commands", ["command", "seconds", "peak GB"], rows).markdown())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
