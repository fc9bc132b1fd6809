"""What it costs to run trackers in other processes: whole commands beside `--debug`, which runs them in its own."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests import make
from vtbench.reporting.tables import Display, Number

ROUNDS = 3
SHORT, LONG = 2, 1002
"""Frames. The first gives the cost of a run, and the difference that of a frame."""
TRACKER = """
import vtbench

class Still(vtbench.Tracker):
    def start(self, frame, prompt):
        self.box = prompt.box

    def step(self, frame):
        return self.box
"""


def clip(size: tuple[int, int], frames: int) -> Path:
    height, width = size
    root = Path(f"{height}p-{frames}")
    blocks = np.random.default_rng(0).integers(0, 255, (height // 8, width // 8, 3), np.uint8)
    make.save(blocks.repeat(8, 0).repeat(8, 1), first := root / "clip/0.jpg")
    for frame in range(1, frames):
        first.with_stem(str(frame)).hardlink_to(first)
    make.write(root / "clip/groundtruth.txt", "4,4,8,8\n" * frames)
    return root


def seconds(root: Path, trackers: list[str], *options: str) -> float:
    command = [sys.executable, "-m", "vtbench", "run", root, "--no-report", *options]
    command += [f"--tracker={tracker}" for tracker in trackers]
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        subprocess.run([*command, f"--out={time.time_ns()}"], check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return min(times)


def main() -> None:
    make.write(Path("still.py"), TRACKER)
    rows = []
    for size in ((48, 64), (480, 848), (1080, 1920)):
        short, long = clip(size, SHORT), clip(size, LONG)
        for trackers in (["static"], ["static", "still.py:Still"]):
            cells = []
            for options in (["--debug"], []):
                whole = seconds(short, trackers, *options)
                each = (seconds(long, trackers, *options) - whole) / (LONG - SHORT)
                cells += [Number(whole, ".2f"), Number(1000 * each, ".2f")]
            rows.append([f"{size[0]}p", " and ".join(trackers), *cells])
            print(*rows[-1], flush=True)
    head = ["frames", "trackers", "--debug, s a run", "ms a frame", "protected, s a run", "ms a frame"]
    print(Display("protection", f"The best of {ROUNDS} runs", head, rows).markdown())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
