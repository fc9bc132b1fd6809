"""Kills, signals and full disks, in real processes. VTBENCH_KILLS sets how many kills are tried."""

import os
import resource
import signal
import struct
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

from tests import make
from tests.kills import kill_at_random_moments

COMMAND = [sys.executable, "-m", "vtbench", "run", "--dataset=otb", "--data-root=boxes", "--out=run"]
SLOW = make.tracker("Bright", "sleep=0.02,masks=true")


@pytest.fixture
def expected():
    make.run(SLOW, make.box_dataset(Path("boxes"), list("abcdefgh")), out="whole")
    return make.predictions("whole")


def test_a_run_that_is_killed_at_random_moments(expected):
    kept = {}

    def nothing_is_lost_or_redone():
        now = make.stored("run")
        assert kept.items() <= now.items()
        kept.update(now)

    def finished():
        nothing_is_lost_or_redone()
        assert make.predictions("run") == expected
        kept.clear()

    kill_at_random_moments(make.run, (SLOW, "boxes"), Path("run"), 0.5, nothing_is_lost_or_redone, finished)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("options", [[], ["--device=cpu,cpu"]])
def test_an_interrupted_run_goes_on(expected, number, options):
    process = subprocess.Popen(
        [*COMMAND, f"--tracker={SLOW}", *options], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    while not make.stored("run") and process.poll() is None:
        time.sleep(0.01)
    os.killpg(process.pid, number)
    error = process.communicate()[1]
    assert (process.returncode, "Interrupted" in error, "Traceback" in error) == (128 + number, True, False), error
    before = make.stored("run")
    make.run(SLOW, "boxes")
    assert before.items() <= make.stored("run").items()
    assert make.predictions("run") == expected


def test_two_runs_on_one_folder(expected):
    runs = [subprocess.Popen([*COMMAND, f"--tracker={SLOW}", *more]) for more in ([], ["--tracker=static"])]
    assert [process.wait() for process in runs] == [0, 0]
    assert len(found := make.predictions("run")) == 16
    assert expected.items() < found.items()


@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_a_folder_that_cannot_be_written(box_data, fault):
    make.run("static", box_data, sequence="a")
    before, command, folders = (
        make.stored("run"),
        [*COMMAND, "--tracker=static"],
        [Path("run"), *Path("run").rglob("*/")],
    )
    limit = 2000 if fault == "full" else resource.RLIM_INFINITY
    if fault == "read-only":
        command = ["setpriv", "--bounding-set=-all"] * (os.getuid() == 0) + command
    for folder in folders * (fault == "read-only"):
        folder.chmod(0o555)
    process = subprocess.run(
        command,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    for folder in folders:
        folder.chmod(0o755)
    assert (process.returncode, "cannot be written" in process.stderr, "Traceback" in process.stderr) == (
        2,
        True,
        False,
    )
    assert make.stored("run") == before
    assert not list(Path("run").rglob(".*.parquet"))
    assert make.run("static", box_data).summary["complete"].all()


@pytest.mark.parametrize("kind", ["image", "json", "archive"])
def test_input_past_a_limit_is_refused_under_a_memory_cap(box_data, kind):
    if kind == "image":
        path, format = Path("theirs/a/0002.bmp"), "masks"
        make.save(make.picture((0, 0, 1, 1)), path)
        path.write_bytes(path.read_bytes()[:18] + struct.pack("<ii", 40_000, 40_000) + path.read_bytes()[26:])
    elif kind == "json":
        path, format = make.write(Path("theirs.json"), "{"), "fmox"
        os.truncate(path, 4 * 2**30)
    else:
        path, format = Path("theirs.zip"), "boxes"
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.txt", "1")
            archive.filelist[0].file_size = 2**40
    options = f"import {path.parts[0]} --format={format} --tracker=t --dataset=otb --data-root=boxes"
    process = subprocess.run(
        [sys.executable, "-m", "vtbench", *options.split()],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
    )
    assert (process.returncode, f"{path}: " in process.stderr, "the limit of" in process.stderr) == (2, True, True), (
        process.stderr
    )
