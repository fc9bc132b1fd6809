"""Trackers that are other programs, and OpenCV's."""

import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

import vtbench
from tests import make
from tests.datasets.test_users_files import ROWS, video
from vtbench.data.frames import ImageFrames
from vtbench.store.results import read_results

pytest.importorskip("trax")


def wrapper(*arguments):
    if not Path("their code").exists():
        Path("their code").mkdir()
        shutil.copy(make.ROOT / "tests/trax_wrapper.py", "their code/wrapper.py")
    return f"trax:folder=their code,command={shlex.join([sys.executable, 'wrapper.py', *arguments])}"


def assert_ended():
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    pids, deadline = Path("their code/pids").read_text().split(), time.monotonic() + 10
    while any(is_running(int(pid)) for pid in pids):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("kind", ["rectangle", "polygon", "mask"])
def test_it_reads_the_frames_own_files(box_data, monkeypatch, kind):
    monkeypatch.setattr(ImageFrames, "_read", None)
    monkeypatch.setenv("PYTHONPATH", "ours")
    assert list(make.run(wrapper(kind), box_data, sequence="a", debug=True).sequences["iou"]) == [1]
    (results,) = read_results([Path("run")])
    assert list(results.records["all/a"].tracks[0].confidence[1:]) == [0.5] * 5
    (log,) = Path("run").rglob("*.log")
    assert "loading, with the path None" in log.read_text() and "prompted with" in log.read_text()


def test_a_videos_frames_are_written_for_it_beside_other_trackers():
    video(Path("data/a.mp4"))
    make.write(Path("data/a.txt"), make.lines(ROWS))
    make.run([wrapper("rectangle"), make.tracker("Bright")], "data", "folder", debug=True)
    ours, theirs = (boxes for boxes, _ in make.predictions("run").values())
    assert ours == theirs


@pytest.mark.parametrize(
    ("fault", "cause"), [("crash", "crashed: Aborted"), ("raise", "ZeroDivisionError"), ("hang", "timed out")]
)
def test_a_fault_costs_one_sequence_and_leaves_its_output(box_data, fault, cause):
    tables = make.run([wrapper("rectangle", fault), "static"], box_data, timeout=6 if fault == "hang" else None)
    assert list(tables.failed["sequence"]) == ["all/b"] and cause in tables.failed["cause"][0]
    assert len(tables.sequences) == 5
    assert sum(f"about to {fault}" in log.read_text() for log in Path("run").rglob("*.log")) == 1
    assert_ended()


def test_a_hanging_program_ends_when_we_are_killed(box_data):
    call = f"import vtbench; vtbench.run({wrapper('rectangle', 'hang')!r}, 'otb', data_root={str(box_data)!r}, "
    ours = subprocess.Popen([sys.executable, "-c", call + "sequence='b', debug=True)"])
    while not (Path("their code/pids").exists() and Path("their code/pids").read_text()):
        assert ours.poll() is None
        time.sleep(0.05)
    ours.kill()
    ours.wait()
    assert_ended()


def test_an_edit_of_its_code_makes_its_results_stale(box_data):
    make.run(tracker := wrapper("rectangle"), box_data, sequence="a", debug=True)
    make.write(Path("their code/notes.txt"), "not code")
    make.run(tracker, box_data, sequence="a", debug=True)
    make.write(Path("their code/lib/model.py"), "THRESHOLD = 1")
    with pytest.raises(vtbench.InputError, match="stale"):
        make.run(tracker, box_data, sequence="a", debug=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("command=nowhere/python x.py", "is not a program"),
        ("command=sh 'x", "cannot be read"),
        ("command=sh,folder=x", "folder does not exist"),
    ],
)
def test_a_wrong_command_is_refused(box_data, options, cause):
    with pytest.raises(vtbench.InputError, match=cause):
        make.run(f"trax:{options}", box_data, debug=True)


def panning(frame):
    coarse = np.random.default_rng(0).integers(0, 255, (12, 16), np.uint8)
    grey = np.roll(cv2.resize(coarse, (128, 96), interpolation=cv2.INTER_CUBIC), 2 * frame, axis=1)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def mil_boxes(box, frames=8):
    with vtbench.load_tracker("mil") as tracker:
        return [answer.box for answer in vtbench.track(tracker, map(panning, range(frames)), box=box)]


def test_mil_follows_an_object_and_repeats_itself():
    first = mil_boxes((20, 30, 44, 54))
    assert first[-1] == pytest.approx((34, 30, 58, 54), abs=4)
    assert mil_boxes((20, 30, 44, 54)) == first


@pytest.mark.parametrize("box", [(0, 0, 128, 96), (5, 5, 6, 6), (120, 90, 140, 110), (-5, 40, 3, 42), (0, 0, 128, 2)])
def test_mil_takes_any_box(box):
    assert len(mil_boxes(box, frames=2)) == 2
