"""Where and in what precision networks run. Torch is imported only once a network asks."""

import re
import sys
import time
import typing
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from vtbench.plugins.cuda import cuda_devices, exact_convolutions, has_bfloat16, missing_kernels
from vtbench.plugins.observer import current_folder
from vtbench.plugins.user_code import is_users
from vtbench.support.console import say
from vtbench.support.errors import InputError
from vtbench.support.machine import cpu_name

if TYPE_CHECKING:
    import torch

T = TypeVar("T")
PRECISIONS = ("auto", "float32", "bfloat16", "float16")


class Runtime:
    """A device and a precision, and the models loaded on them."""

    def __init__(self, device: str = "auto", precision: str = "auto", *, compiled: bool = False) -> None:
        if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
            raise InputError(f"unknown device {device!r}; use auto, cpu, cuda or cuda:N")
        if precision not in PRECISIONS:
            raise InputError(f"unknown precision {precision!r}; use {', '.join(PRECISIONS)}")
        self._device, self._precision = device, precision
        self.compiled = compiled
        self._shared: dict[Hashable, Any] = {}
        self._charges: list[Share] = []

    @cached_property
    def device(self) -> str:
        """`cpu` or `cuda:N`."""
        if self._device == "cpu":
            return "cpu"
        available = cuda_devices()
        if available and self._device in ("auto", "cuda"):
            return available[0]
        if self._device in available:
            return self._device
        unusable = "".join(f" {reason}." for reason in missing_kernels().values())
        if self._device != "auto":
            choices = ", ".join(["cpu", *available])
            raise InputError(f"device {self._device} is not available; there are: {choices}.{unusable}".rstrip("."))
        if unusable:
            say(f"Running on the CPU.{unusable}")
        return "cpu"

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    @cached_property
    def precision(self) -> str:
        if self._precision == "auto":
            return "bfloat16" if self.on_gpu and has_bfloat16(self.device) else "float32"
        if self._precision == "bfloat16" and self.on_gpu and not has_bfloat16(self.device):
            raise InputError(
                f"{self.device} ({self.hardware()}) is older than Ampere and has no kernels for attention in "
                "bfloat16; give --precision float16 or float32"
            )
        return self._precision

    @property
    def dtype(self) -> "torch.dtype":
        import torch

        return getattr(torch, self.precision)

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` returns, built once for all trackers of this runtime that give the same key.

        A key that a user's code gives counts only within its folder, as copies of a project may have other models.
        """
        key = self._scoped(key)
        if key not in self._shared:
            self._shared[key] = build()
        return self._shared[key]

    def forget(self, key: Hashable) -> None:
        """Let go of what `shared` has built. It is freed once no tracker holds it."""
        self._shared.pop(self._scoped(key), None)

    @staticmethod
    def _scoped(key: Hashable) -> Hashable:
        caller = sys._getframe(2).f_code.co_filename
        return key, current_folder() if is_users(caller) else None

    def charge(self, time: "Share") -> None:
        """Add to the time of the current call: for work that it has found done already, and would have done alone."""
        self._charges.append(time)

    def take_charges(self) -> "list[Share]":
        charges, self._charges = self._charges, []
        return charges

    @contextmanager
    def placed(self) -> Iterator[None]:
        """Make this runtime's GPU the current one, with float32 meaning float32 in convolutions too."""
        import torch

        with ExitStack() as stack:
            if self.on_gpu:
                stack.enter_context(torch.cuda.device(self.device))
                stack.enter_context(exact_convolutions())
            yield

    def autocast(self) -> "torch.autocast":
        import torch

        half = self.precision != "float32"
        return torch.autocast("cuda" if self.on_gpu else "cpu", self.dtype if half else None, enabled=half)

    @contextmanager
    def inference(self) -> Iterator[None]:
        import torch

        with self.placed(), torch.inference_mode(), self.autocast():
            yield

    def stage(self, tensor: "torch.Tensor") -> "torch.Tensor":
        """Pin a host tensor, so that `upload` does not wait. Safe on any thread."""
        if not self.on_gpu:
            return tensor
        import torch

        with torch.cuda.device(self.device):
            return tensor.pin_memory()

    def upload(self, tensor: "torch.Tensor") -> "torch.Tensor":
        """The tensor on the device, without waiting for the copy. One that is there already is returned as it is."""
        return self.stage(tensor).to(self.device, non_blocking=True) if tensor.is_cpu else tensor

    def wait(self) -> None:
        """Until the device is through with its work. Any error of that work is raised here."""
        if self.on_gpu:
            import torch

            torch.cuda.synchronize(self.device)

    def hardware(self) -> str:
        if not self.on_gpu:
            return cpu_name()
        import torch

        return torch.cuda.get_device_name(self.device)

    def peak_gpu_bytes(self) -> int | None:
        if not self.on_gpu:
            return None
        import torch

        return torch.cuda.max_memory_allocated(self.device)


class Stopwatch:
    """Times a block. On a GPU it uses events, so timing never makes the host wait for the device."""

    def __init__(self, *, on_gpu: bool) -> None:
        self._events: list[Any] = []
        self._on_gpu = on_gpu
        self._seconds = 0.0

    def _mark(self) -> None:
        if self._on_gpu:
            import torch

            self._events.append(torch.cuda.Event(enable_timing=True))
            self._events[-1].record()

    def __enter__(self) -> "Stopwatch":
        self._mark()
        self._seconds = -time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        self._seconds += time.perf_counter()
        self._mark()

    @property
    def seconds(self) -> float:
        if not self._events:
            return self._seconds
        start, end = self._events
        end.synchronize()
        return start.elapsed_time(end) / 1000


class Timed(typing.Protocol):
    """Work whose time can be read, which on a GPU waits for its end."""

    @property
    def seconds(self) -> float: ...


@dataclass(frozen=True)
class Share:
    """One member's part of the time of a batch."""

    whole: Timed
    members: int

    @property
    def seconds(self) -> float:
        return self.whole.seconds / self.members
