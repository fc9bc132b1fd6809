"""What torch can do on this machine's GPUs, and what its errors mean. Torch is imported only when it is needed."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from vtbench.support.errors import TrackerError

_AMPERE = 8
"""Its major compute capability."""
_OUT_OF_MEMORY = re.compile(r"(CUDA|CUDA driver) error: out of memory|CU[A-Z]+_STATUS_\w*ALLOC\w*_FAILED")
"""From CUDA and its libraries, which allocate outside torch's cache and so raise no `OutOfMemoryError`."""
_DEVICE_ERROR = re.compile(r"(CUDA|CUDA driver|cuDNN) error|Triton Error \[CUDA\]|CU[A-Z]+_STATUS_EXECUTION_FAILED")


def cuda_devices() -> list[str]:
    """The GPUs that this torch can use."""
    unusable = missing_kernels()
    return [device for device in _visible_devices() if device not in unusable]


def _visible_devices() -> list[str]:
    import torch

    return [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []


def missing_kernels() -> dict[str, str]:
    """The GPUs that this torch was not built for, each with a sentence that says so."""
    import torch

    # Such as sm_86, or compute_90. A build for ROCm names none of these, and is taken on trust.
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    reasons = {}
    for device in _visible_devices() if targets else []:
        card = torch.cuda.get_device_capability(device)
        if not any(_runs_on(kind, (int(major), int(minor)), card) for kind, major, minor in targets):
            reasons[device] = (
                f"Torch {torch.__version__} has no kernels for {device} ({torch.cuda.get_device_name(device)}, compute "
                f"capability {card[0]}.{card[1]}); install a build of torch that has"
            )
    return reasons


def _runs_on(kind: str, target: tuple[int, int], card: tuple[int, int]) -> bool:
    """Machine code (`sm`) runs on later cards of its own generation only, and PTX (`compute`) on all later ones."""
    return card >= target and (kind == "compute" or card[0] == target[0])


def has_bfloat16(device: str) -> bool:
    """Not `torch.cuda.is_bf16_supported`, which also counts emulation."""
    import torch

    return torch.cuda.get_device_capability(device)[0] >= _AMPERE


@contextmanager
def exact_convolutions() -> Iterator[None]:
    """Have cuDNN use float32 and not TF32, and choose its kernels without timing them, so that runs repeat.

    Torch has an old switch for TF32, `allow_tf32`, and new ones, `fp32_precision`. Reading the old one, as
    `cudnn.flags` and the compiler do, raises unless they all agree. So all are set, and all are put back.
    """
    import torch

    cudnn: Any = torch.backends.cudnn
    before = cudnn.benchmark, cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision
    try:
        allowed_tf32 = cudnn.allow_tf32
    except RuntimeError:  # The caller uses the new switches, so the old one is at torch's default.
        allowed_tf32 = True
    cudnn.allow_tf32 = False  # It comes first, since it overwrites the new ones.
    cudnn.benchmark, cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = False, "ieee", "ieee"
    try:
        yield
    finally:
        cudnn.allow_tf32 = allowed_tf32
        cudnn.benchmark, cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = before


def is_out_of_memory(error: BaseException) -> bool:
    """Whether this process has run out of memory, on the host or on a GPU."""
    torch = sys.modules.get("torch")
    if isinstance(error, MemoryError) or (torch is not None and isinstance(error, torch.OutOfMemoryError)):
        return True
    return _says(error, _OUT_OF_MEMORY)


def breaks_device(error: BaseException) -> bool:
    """Whether every later use of the GPU in this process may fail too, as it does after an index out of bounds."""
    return _says(error, _DEVICE_ERROR) and not is_out_of_memory(error)


def _says(error: BaseException | None, pattern: re.Pattern[str]) -> bool:
    """Whether torch's message matches, in the error or in its causes. A `TrackerError` may quote another process."""
    while error is not None and not isinstance(error, TrackerError):
        if isinstance(error, RuntimeError) and pattern.search(str(error)):
            return True
        error = error.__cause__
    return False


def release_cached_memory() -> None:
    """Hand back the GPU memory that torch keeps for reuse, where CUDA's libraries cannot get at it."""
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
