"""Where the time of a frame goes on the CPU, and how near its matrix products are to the processor's peak."""

import argparse
import time
from collections import Counter
from collections.abc import Callable

import torch
from torch.profiler import profile

from benchmarks.cpu import full_bank, operations, product_rate
from vtbench.plugins.runtime import Runtime
from vtbench.reporting.tables import Display, Number
from vtbench.support.machine import cpu_name
from vtbench_adapters.sam2_family.sam2 import Sam2
from vtbench_adapters.sam2_family.stages import Stages
from vtbench_adapters.weights import hub_file

KINDS = {
    "products": ("mkldnn::_linear_pointwise", "aten::bmm", "aten::addmm", "aten::mm", "aten::mkldnn_convolution"),
    "packing": ("mkldnn::_reorder_linear_weight",),
    "softmax": ("aten::exp2_", "aten::sum", "aten::_softmax"),
    "windows": ("aten::_scaled_dot_product_flash_attention_for_cpu",),
}


def seconds_by_kind(work: Callable[[], object]) -> Counter[str]:
    """The total is the time of a run without the profiler, which gives only the shares."""
    work()
    began = time.perf_counter()
    work()
    total = time.perf_counter() - began
    with profile() as profiler:
        work()
    kind_of = {name: kind for kind, names in KINDS.items() for name in names}
    shares: Counter[str] = Counter()
    for event in profiler.key_averages():
        shares[kind_of.get(event.key, "other")] += event.self_cpu_time_total
    return Counter({kind: total * share / shares.total() for kind, share in shares.items()})


def main(model: str, size: int) -> None:
    runtime, rate = Runtime("cpu", "float32"), product_rate()
    network = Stages.load(model, size, hub_file(*Sam2.published(model)), runtime).network
    image, bank, flags = torch.rand(1, size, size, 3) * 255, full_bank(size), torch.zeros(1, dtype=torch.bool)
    with runtime.inference():
        _, attended, for_memory, *details = network.encode(image)

        def track() -> None:
            logits, *_ = network.segment(attended, *bank, *details, padded=False, pooled=False)
            network.memorise(for_memory, logits[:, 0], flags, flags)

        stages = {"encoder": seconds_by_kind(lambda: network.encode(image)), "one track": seconds_by_kind(track)}
    rows, kinds = [], [*KINDS, "other"]
    for (name, seconds), work in zip(stages.items(), operations(model, size), strict=True):
        times = [*(seconds[kind] for kind in kinds), seconds.total(), work / rate]
        rows.append([name, Number(work / 1e9, ".0f"), *(Number(value, ".2f") for value in times)])
    head, note = ["stage", "GFLOP", *kinds, "all", "at the peak"], f"{cpu_name()}, {rate / 1e9:.0f} GFLOP/s."
    print(Display("breakdown", f"Seconds a frame, {model} at {size} px", head, rows, [note]).markdown())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="tiny", choices=["tiny", "small", "base-plus", "large"])
    parser.add_argument("--image-size", type=int, default=1024)
    given = parser.parse_args()
    main(given.model, given.image_size)
