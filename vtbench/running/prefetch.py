"""Decodes and prepares frames on threads, a bounded number ahead of the trackers."""

import time
from collections import deque
from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.frames import Frames, dimensions
from vtbench.running.rereading import open_in_order
from vtbench.support.errors import InputError


@dataclass
class Decoded:
    index: int
    size: Size
    inputs: dict[Hashable, Any]
    """By encoder key: what `prepare` returned, or the exception that it raised."""
    seconds: dict[Hashable, float]
    """By encoder key: decoding and preparing."""


def decode_ahead(
    frames: Frames,
    order: Sequence[int],
    size: Size | None,
    preparers: Mapping[Hashable, Callable[[np.ndarray], Any]],
    threads: int,
) -> Generator[Decoded, None, None]:
    """Each frame of `order`, decoded once and prepared once for each key. All must have `size`, if that is known."""
    with (
        open_in_order(frames, order) as read,
        ThreadPoolExecutor(1 if frames.sequential else threads) as decoding,
        ThreadPoolExecutor(threads) as preparing,
    ):

        def decode(index: int) -> tuple[np.ndarray, float]:
            began = time.perf_counter()
            return read(index), time.perf_counter() - began

        def prepare(index: int, future: Future[tuple[np.ndarray, float]]) -> Decoded:
            frame, seconds = future.result()
            decoded = Decoded(index, frame.shape[:2], {}, {})
            for key, preparer in preparers.items():
                began = time.perf_counter()
                try:
                    decoded.inputs[key] = preparer(frame)
                except Exception as error:  # Fails the trackers of this key only.
                    decoded.inputs[key] = error
                decoded.seconds[key] = seconds + time.perf_counter() - began
            return decoded

        waiting = deque(order)
        pending: deque[Future[Decoded]] = deque()
        whose = "its labels are"
        while waiting or pending:
            while waiting and len(pending) < 2 * threads:
                index = waiting.popleft()
                pending.append(preparing.submit(prepare, index, decoding.submit(decode, index)))
            decoded = pending.popleft().result()
            if size is not None and decoded.size != size and not frames.sizes_vary:
                where = frames.where(decoded.index)
                raise InputError(f"{where}: the size is {dimensions(decoded.size)}, but {whose} {dimensions(size)}")
            size, whose = decoded.size, "the frames before it are"
            yield decoded
