"""`make bench`: vtbench beside the stock predictors on the CPU, in float32, with real weights and a full memory."""

import argparse
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.clips import Clip
from benchmarks.contenders import Result, Task, measure
from tests.seeded import save_engine_weights
from vtbench.plugins.runtime import Runtime
from vtbench.reporting.tables import Display, Number
from vtbench.support.machine import cpu_name
from vtbench_adapters.kernels import SkipInitialisation, linear
from vtbench_adapters.sam2_family.architectures import build
from vtbench_adapters.sam2_family.attention import Bank
from vtbench_adapters.sam2_family.network import Network

FILLING, TIMED = 7, 3
"""Frames before the memory is full, and after."""
PROJECTED = 1000
FMOX_WITH_TAILS = 4586 / (4586 - 626)
# With a stride of 1, DAM4SAM's memory is full as soon as the others' is.
OPTIONS = {"dam4sam": ",stride=1"}


class Contestant(NamedTuple):
    name: str
    model: str
    resize: str = "bicubic"
    """Trackers share an encoder pass if they have the same model and resize."""


PAPER = [
    Contestant("sam2", "large"),
    Contestant("samurai", "base-plus"),
    Contestant("dam4sam", "large", "bilinear"),
    Contestant("efficienttam", "s"),
]
"""The FMOX paper's four with their defaults, by which no two share an encoder pass."""
SHARING = [Contestant(name, "large", "bicubic") for name in ("sam2", "samurai", "dam4sam")]


def seconds_a_frame(result: Result) -> float:
    return float(np.median(np.diff(result.done)[-TIMED:])) + result.loading / len(result.done)


def projected(result: Result, frames: float = PROJECTED) -> float:
    return result.ready + frames * seconds_a_frame(result)


def product_rate() -> float:
    """The best float32 matrix-product rate, in FLOP/s, of torch's default library and of oneDNN."""
    a, b, best = torch.randn(4096, 2048), torch.randn(2048, 2048), np.inf
    with torch.no_grad():
        for product in [partial(torch.mm, a, b), partial(linear, a, b, None)] * 10:
            began = time.perf_counter()
            product()
            best = min(best, time.perf_counter() - began)
    return 2 * a.numel() * len(b) / best


class Operations(NamedTuple):
    encoding: float
    tracking: float


def full_bank(size: int, pointers: int = 10) -> Bank:
    ones = torch.ones(1, FILLING + pointers)
    return Bank(
        memories=torch.rand(1, FILLING, (size // 16) ** 2, 64).bfloat16(),
        rows=torch.arange(FILLING)[None],
        pointers=torch.rand(1, pointers, 256),
        distances=torch.rand(1, pointers),
        weights=ones,
        counts=ones,
    )


@cache
def operations(model: str, size: int) -> Operations:
    """The floating-point operations of a frame's matrix products: once for the encoder, and once for each track."""
    runtime = Runtime("cpu", "float32")
    runtime.device = "meta"
    with SkipInitialisation():
        modules = build(model, size)
    with patch.object(Runtime, "on_gpu", new=False), torch.no_grad():
        network = Network(modules, None, runtime)
    with torch.device("meta"), torch.no_grad(), FlopCounterMode(display=False) as counter:
        flags, bank = torch.ones(1, dtype=torch.bool), full_bank(size)
        _, attended, for_memory, *details = network.encode(torch.ones(1, size, size, 3))
        encoding = counter.get_total_flops()
        logits, *_ = network.segment(attended, *bank, *details, padded=False, pooled=False)
        network.memorise(for_memory, logits[:, 0], flags, flags)
        return Operations(encoding=encoding, tracking=counter.get_total_flops() - encoding)


def main(scratch: Path, size: int, wanted: list[str]) -> None:
    seeded, rate = save_engine_weights(scratch / "efficienttam.pt", "s"), product_rate()

    def spec(name: str, model: str, resize: str = "bicubic") -> str:
        weights = f",checkpoint={seeded}" if model == "s" else ""
        return f"{name}:model={model},image_size={size},resize={resize}{OPTIONS.get(name, '')}{weights}"

    @cache
    def stock(model: str, clip: Clip, contender: str = "stock") -> Result:
        return measure(Task(contender, (spec("efficienttam" if model == "s" else "sam2", model),), clip.write(scratch)))

    plain, tiny = Clip("480p JPEG", 1, FILLING + TIMED), [Contestant("sam2", "tiny")]
    cases = {
        "paper": (PAPER, plain),
        "large": (SHARING, plain),
        "tiny": (tiny, plain),
        "tiny-png": (tiny, Clip("1080p PNG", 1, FILLING + TIMED)),
        "tiny-seven": (tiny, Clip("480p JPEG", 7, FILLING + TIMED)),
    }
    rows, notes = (
        [],
        [f"{cpu_name()}, {rate / 1e9:.0f} GFLOP/s. Ratios are for {PROJECTED} frames and one start-up a run."],
    )
    for name in wanted or cases:
        trackers, clip = cases[name]
        ours = measure(Task("vtbench", tuple(spec(*tracker) for tracker in trackers), clip.write(scratch)))
        theirs = [stock(tracker.model, clip) for tracker in trackers]
        assert ours.memories == FILLING, f"a memory holds only {ours.memories} frames"
        encoder_passes = {(tracker.model, tracker.resize) for tracker in trackers}
        encoding = sum(operations(model, size).encoding for model, _ in encoder_passes)
        tracking = clip.objects * sum(operations(tracker.model, size).tracking for tracker in trackers)
        work = encoding + tracking
        times = [Number(sum(map(seconds_a_frame, theirs)), ".2f"), Number(seconds_a_frame(ours), ".2f")]
        ratio, share = sum(map(projected, theirs)) / projected(ours), work / seconds_a_frame(ours) / rate
        peaks = [Number(max(r.peak_host_bytes for r in side) / 1e9, ".1f") for side in (theirs, [ours])]
        rows.append(
            [name, *times, Number(ratio, ".2f"), Number(ours.agreement(theirs[0]), ".4f"), *peaks, Number(share, ".0%")]
        )
        print(*rows[-1], flush=True)
        if name == "large":
            notes.append("large: DAM4SAM has resize=bicubic, so that the three trackers share one encoder pass.")
        if name == "paper":
            notes.append(f"paper: the trackers' defaults make {len(encoder_passes)} encoder passes.")
            with_tails = sum(projected(result, PROJECTED * FMOX_WITH_TAILS) for result in theirs) / projected(ours)
            notes.append(f"paper, if stock also tracks FMOX's unannotated tails: {with_tails:.2f}x.")
        if name == "tiny" and size == 1024:
            other = stock("tiny", clip, "transformers")
            notes.append(
                f"tiny against transformers' Sam2VideoModel ({seconds_a_frame(other):.2f} s a frame): "
                f"{projected(other) / projected(ours):.2f}x, mask IoU {ours.agreement(other):.4f}."
            )
            longer = Clip("480p JPEG", 1, 3 * (FILLING + TIMED))
            ours_longer = measure(Task("vtbench", (spec("sam2", "tiny"),), longer.write(scratch)))
            short, long = (stock("tiny", c).peak_host_bytes for c in (clip, longer))
            peak = short + (long - short) * (PROJECTED - clip.frames) / (longer.frames - clip.frames)
            notes.append(
                f"Peak memory with tiny on {clip.frames} and {longer.frames} frames: stock {short / 1e9:.2f} and "
                f"{long / 1e9:.2f} GB, so {peak / 1e9:.1f} on {PROJECTED}; vtbench {ours.peak_host_bytes / 1e9:.2f} "
                f"and {ours_longer.peak_host_bytes / 1e9:.2f} GB, {ours_longer.peak_host_bytes / peak:.2f} of that."
            )
    head = ["case", "stock s", "vtbench s", "ratio", "mask IoU", "stock GB", "vtbench GB", "share of peak FLOP/s"]
    print(Display("cpu", f"Seconds a frame at {size} px", head, rows, notes).markdown())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="paper, large, tiny, tiny-png or tiny-seven; by default all")
    parser.add_argument("--image-size", type=int, default=1024)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), arguments.image_size, arguments.cases)
