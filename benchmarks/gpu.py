"""`make gpu-check`: agreement and speed on a GPU, with seeded weights and generated frames. Exits 1 on disagreement."""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.clips import KINDS, Clip
from benchmarks.contenders import Task, measure
from tests.seeded import save_engine_weights
from vtbench.plugins.runtime import Runtime
from vtbench.reporting.tables import Display, Number
from vtbench.support.machine import cores

FRAMES = 300


def main(scratch: Path, checkpoint: Path | None, *, compiled: bool) -> None:
    weights = checkpoint or save_engine_weights(scratch / "tiny.pt", "tiny")
    # Stock fills no holes without its CUDA extension.
    tracker = (f"sam2:model=tiny,checkpoint={weights},max_hole_area=0",)
    with ThreadPoolExecutor() as pool:
        folders = list(pool.map(lambda kind: Clip(kind, 1, FRAMES).write(scratch), KINDS))
    loaders = {"": {}, ", frames loaded on a thread": {"async_loading_frames": True}}
    contenders = {
        "vtbench": {"": {}, " --batch-size 1": {"batch_size": 1}}
        | ({" --compile": {"compile": True}} if compiled else {}),
        "stock": loaders,
        **({"stock-vos": loaders} if compiled else {}),
    }
    rows, ours = [], {}
    for contender, variants in contenders.items():
        cases = [(kind, folder, name) for name in variants for kind, folder in zip(KINDS, folders, strict=True)]
        tasks = [Task(contender, tracker, folder, "cuda", options=variants[name]) for _, folder, name in cases]
        for (kind, _, name), result in zip(cases, measure(*tasks), strict=True):
            base = ours.setdefault(kind, result)
            ratio, agreement = result.seconds_a_frame / base.seconds_a_frame, base.agreement(result)
            rows.append(
                [
                    kind,
                    contender + name,
                    Number(1000 * result.seconds_a_frame, ".1f"),
                    Number(ratio, ".2f"),
                    Number(agreement, ".4f"),
                ]
            )
            print(*rows[-1], f"(ready after {result.ready:.0f} s)", flush=True)
    runtime = Runtime("cuda")
    note = f"{runtime.hardware()}, {cores()} cores, {runtime.precision}, SAM 2.1 tiny at 1024 px, {FRAMES} frames."
    head = ["frames", "contender", "ms a frame", "against vtbench", "mask IoU with vtbench"]
    print(Display("gpu", "From files to stored masks", head, sorted(rows, key=lambda row: row[0]), [note]).markdown())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, help="weights of SAM 2.1 tiny, instead of seeded ones")
    parser.add_argument(
        "--no-compile", action="store_true", help="leave out the contenders that take minutes to compile"
    )
    parser.add_argument("--no-tests", action="store_true", help="leave out the tests of agreement")
    arguments = parser.parse_args()
    print(Runtime("cuda").hardware())
    failed = (
        not arguments.no_tests
        and subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/adapters/test_gpu.py"]).returncode
    )
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), arguments.checkpoint, compiled=not arguments.no_compile)
    sys.exit(int(bool(failed)))
