"""The host's CPU time to feed one frame to a tracker, and how many frames a second four cores can therefore feed."""

import argparse
import tempfile
import time
from collections import deque
from functools import partial
from pathlib import Path
from typing import get_args

import torch

from benchmarks.clips import KINDS, Clip
from vtbench.data.frames import ImageFrames
from vtbench.io.finding import images_in
from vtbench.plugins.runtime import Runtime
from vtbench.reporting.tables import Display, Number
from vtbench.running.prefetch import decode_ahead
from vtbench.support.machine import cpu_name, reuse_freed_memory
from vtbench_adapters.resizing import Filter, Resizer

CORES = 4
READS = 48
SQUARE = 1024, 1024


class _HostOfGpu(Runtime):
    """Does the host's work for a GPU without one. Pinning a tensor is a copy into memory that torch reuses."""

    on_gpu = True

    def stage(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.clone()


def cpu_seconds(folder: Path, resizer: Resizer) -> float:
    """For a frame, on all threads together."""
    images = images_in(folder)
    frames = ImageFrames(list(images), list(images.values()))
    order = [index % len(frames) for index in range(READS)]
    began = time.process_time()
    deque(decode_ahead(frames, order, None, {"": partial(resizer.prepare, size=SQUARE)}, CORES), maxlen=0)
    return (time.process_time() - began) / READS


def main(folders: dict[str, Path]) -> None:
    reuse_freed_memory()  # As a worker does.
    resizers = {"for a GPU, any filter": Resizer("bicubic", _HostOfGpu())}
    resizers |= {f"for the CPU, {method}": Resizer(method, Runtime("cpu")) for method in get_args(Filter)}
    rows = []
    for kind, folder in folders.items():
        for name, resizer in resizers.items():
            seconds = cpu_seconds(folder, resizer)
            rows.append([kind, name, Number(1000 * seconds, ".1f"), Number(CORES / seconds, ".0f")])
    head = ["frames", "fed", "CPU ms a frame", f"frames a second on {CORES} cores"]
    print(Display("feeding", "From files to the encoder's input", head, rows, [cpu_name()]).markdown())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="of images, instead of generated ones")
    given = {str(folder): folder for folder in parser.parse_args().folders}
    with tempfile.TemporaryDirectory() as scratch:
        main(given or {kind: Clip(kind, 1, 4).write(Path(scratch)) / "clip/frames" for kind in KINDS})
