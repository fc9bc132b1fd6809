"""The two programs that `benchmarks.bridge` runs: a TraX tracker that does nothing, and the barest client for it.

python trax_parts.py             the tracker
python trax_parts.py SOURCE      the client, on a folder of JPEG files or a video
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import av
import trax
from trax.client import Client

TRACKER_SECONDS = Path("tracker-seconds.txt")
"""Where the tracker leaves its own CPU time, which is not the client's cost."""


def tracker() -> None:
    server = trax.Server(["rectangle"], ["path"])
    objects = server.wait().objects
    server.status(objects)
    while server.wait().type == "frame":
        server.status(objects)
    TRACKER_SECONDS.write_text(str(time.process_time()))


def frame_files(source: Path) -> Iterator[Path]:
    """Yield a file for each frame. A video's frames go to PPM files, which need no encoding."""
    if source.is_dir():
        yield from sorted(source.glob("*.jpg"))
        return
    with av.open(source) as video, tempfile.TemporaryDirectory() as scratch:
        for number, frame in enumerate(video.decode(video=0)):
            path = Path(scratch, f"{number}.ppm")
            with path.open("wb") as file:
                file.write(f"P6 {frame.width} {frame.height} 255\n".encode())
                file.write(frame.to_ndarray(format="rgb24").data)
            yield path
            path.unlink()


def client(source: Path) -> None:
    with subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        # The library fails without a function to log to.
        session = Client((process.stdin.fileno(), process.stdout.fileno()), log=lambda text: None)
        images = ({"color": trax.FileImage.create(str(path))} for path in frame_files(source))
        session.initialize(next(images), [(trax.Rectangle.create(4, 4, 8, 8), {})], {})
        for image in images:
            session.frame(image, {}, [])
        session.quit()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        client(Path(sys.argv[1]))
    else:
        tracker()
