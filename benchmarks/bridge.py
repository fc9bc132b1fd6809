"""What vtbench adds to each frame of a TraX tracker, in CPU time beside a bare client. It needs Linux."""

import argparse
import contextlib
import ctypes
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from benchmarks import trax_parts
from tests import make

HEIGHT, WIDTH = 720, 1280
SHORT = 25
LONG = {"JPEG files": 4025, "H.264 video": 825}
"""Frames. The difference between a long and a short run leaves out the cost of starting."""
PR_SET_CHILD_SUBREAPER = 36
PROGRAM = [sys.executable, trax_parts.__file__]


def scene(frame: int) -> np.ndarray:
    blocks = np.random.default_rng(0).integers(0, 255, (HEIGHT // 16, WIDTH // 16, 3), np.uint8)
    return np.roll(blocks.repeat(16, 0).repeat(16, 1), 2 * frame, axis=1)


def jpeg_files(frames: int) -> Path:
    folder = Path(f"files-{frames}/clip")
    make.save(scene(0), first := folder / "0.jpg")
    for frame in range(1, frames):
        first.with_stem(str(frame)).hardlink_to(first)
    make.write(folder / "groundtruth.txt", "4,4,8,8\n" * frames)
    return folder


def video(frames: int) -> Path:
    """Write a pan of `SHORT` frames, repeated without encoding it again."""
    path = Path(f"video-{frames}/clip.mp4")
    make.write(path.with_suffix(".txt"), "4,4,8,8\n" * frames)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"preset": "veryfast", "bf": "0"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        pan = [packet for frame in range(SHORT) for packet in stream.encode(av.VideoFrame.from_ndarray(scene(frame)))]
        pan += stream.encode()
        for frame in range(frames):
            original = pan[frame % SHORT]
            packet = av.Packet(bytes(original))
            packet.stream, packet.time_base, packet.is_keyframe = stream, original.time_base, original.is_keyframe
            packet.pts = packet.dts = frame
            container.mux(packet)
    return path


def cpu_seconds(command: list[str]) -> float:
    """Return the user and system time of the command and all its descendants, less the tracker's."""
    trax_parts.TRACKER_SECONDS.unlink(missing_ok=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, capture_output=True)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return total - float(trax_parts.TRACKER_SECONDS.read_text())


def bare(source: Path) -> list[str]:
    return [*PROGRAM, str(source)]


def ours(source: Path) -> list[str]:
    options = [f"--tracker=trax:command={shlex.join(PROGRAM)}", f"--out=run-{time.time_ns()}", "--no-report"]
    return [sys.executable, "-m", "vtbench", "run", str(source.parent), *options]


def main(rounds: int) -> None:
    # Orphans become our children, so that the time of a process that nobody waited for counts too.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for (name, frames), write in zip(LONG.items(), (jpeg_files, video), strict=True):
        short, long = write(SHORT), write(frames)
        milliseconds = []
        for command in (bare, ours):
            least = [min(cpu_seconds(command(source)) for _ in range(rounds)) for source in (short, long)]
            milliseconds.append(1000 * (least[1] - least[0]) / (frames - SHORT))
        theirs, mine = milliseconds
        print(f"{name}: bare client {theirs:.2f}, vtbench {mine:.2f}, added {mine - theirs:.2f} ms a frame", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=2, help="the least time of so many runs counts")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(parser.parse_args().rounds)
