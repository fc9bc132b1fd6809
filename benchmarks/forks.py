"""What pathways and sweeps cost beside one `sam2`, from files to stored masks, with real weights on the CPU."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.clips import Clip
from benchmarks.contenders import Task, measure
from vtbench.reporting.tables import Display, Number

FRAMES = 16
CASES = {
    "sam2": ["sam2:"],
    "sam2long, certain on every frame": ["sam2long:certainty=0,"],
    "sam2long, uncertain on every frame": ["sam2long:certainty=99,"],
    "five variants of samurai that choose alike": [f"samurai:motion_weight=0.{n}," for n in range(1, 6)],
}


def main(scratch: Path, size: int) -> None:
    folder, seconds = Clip("480p JPEG", 1, FRAMES).write(scratch), {}
    for name, trackers in CASES.items():
        specs = tuple(f"{tracker}model=tiny,image_size={size}" for tracker in trackers)
        result = measure(Task("vtbench", specs, folder))
        seconds[name] = result.seconds_a_frame
    rows = [[name, Number(value, ".2f"), Number(value / seconds["sam2"], ".2f")] for name, value in seconds.items()]
    print(Display("forks", f"Tiny at {size} px", ["run", "s a frame", "times sam2"], rows).markdown())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image-size", type=int, default=1024)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().image_size)
