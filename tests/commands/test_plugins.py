import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import vtbench
from tests import make


@pytest.mark.parametrize(
    ("name", "failed"),
    [("Bright", []), ("Oracle", []), ("Leaky", ["leaks"]), ("Random", ["repeatability", "leaks"])],
)
def test_trackers_check(cli, name, failed):
    assert list(vtbench.check_tracker(make.tracker(name)).failed["check"]) == failed
    assert cli("trackers", "check", make.tracker(name)).code == bool(failed)


def test_the_lists_and_the_doctor(cli, monkeypatch):
    make.box_dataset(Path("datasets/otb"))
    assert "motion_weight" in cli("trackers").out
    assert "fmox: " in cli("datasets").out
    assert "learning_rate" in cli("train").out
    findings = cli("doctor").out
    assert "3 of 3 sequences" in findings
    assert "precision" in findings
    assert "broken" not in findings
    assert cli("datasets", "check", "otb").code == 0
    assert cli("--version").out == f"vtbench {vtbench.__version__}\n"


def test_completion_and_plain_output():
    def output(*arguments, **variables):
        command = [Path(sys.executable).with_name("vtbench"), *arguments]
        return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True).stdout

    words = {"_VTBENCH_COMPLETE": "complete_bash", "COMP_WORDS": "vtbench run --tracker samu", "COMP_CWORD": "3"}
    assert output(**words).split() == ["samurai"]
    assert "\x1b" in output("datasets", FORCE_COLOR="1", NO_COLOR="", TERM="xterm")
    assert "\x1b" not in output("datasets") + output("datasets", FORCE_COLOR="1", NO_COLOR="1") + output("--help")


def test_an_installed_package_and_a_broken_one(box_data, seeded_weights):
    shutil.copytree(make.ROOT / "examples/plugin", "plugin")
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-index",
        "--no-build-isolation",
        "--target",
        "site",
        "./plugin",
    ]
    subprocess.run(install, check=True)
    make.write(Path("site/broken-1.dist-info/METADATA"), "Name: broken\nVersion: 1\n")
    make.write(Path("site/broken-1.dist-info/entry_points.txt"), "[vtbench.trackers]\nbroken = nowhere:Tracker\n")

    def cli(*arguments):
        command = [sys.executable, "-m", "vtbench", *arguments]
        return subprocess.run(
            command, env=os.environ | {"PYTHONPATH": "site"}, capture_output=True, text=True, check=False
        )

    listing = cli("trackers").stdout
    assert "min_iou" in listing
    assert "No module named 'nowhere'" in listing
    assert cli("run", "--tracker", "broken", "--dataset", "demo").returncode == 2
    assert cli("trackers", "check", "template").returncode == 0
    shutil.copytree("boxes/a/img", "own/a")
    shutil.copy("boxes/a/groundtruth_rect.txt", "own/a/boxes.txt")
    assert (
        "1 of 1 sequences" in cli("run", "--tracker=static", "--dataset=clips", "--data-root=own", "--no-report").stdout
    )
    restarted = "--tracker=gap-filling", "--protocol=restarts:every=3", "--out=restarted", "--no-report"
    assert cli("run", "boxes", *restarted).returncode == 0
    assert "protocol restarts:every=3" in cli("compare", "restarted", "restarted").stdout
    trackers = ["--tracker", f"confident:{seeded_weights},min_iou=0|2", "--tracker", f"sam2:{seeded_weights}"]
    assert (
        cli("run", *trackers, "--dataset", "otb", "--data-root", "boxes", "--sequence", "a", "--no-report").returncode
        == 0
    )
    always, never, plain = make.predictions("results/otb").values()
    assert always == plain != never


@pytest.mark.parametrize(
    ("name", "limit", "page"),
    [
        ("template_tracker.py", 20, "plugins.md"),
        ("gap_filling_tracker.py", 30, "plugins.md"),
        ("restart_protocol.py", 30, "plugins.md"),
        ("clip_dataset.py", 20, "plugins.md"),
        ("confident_policy.py", 40, "policies.md"),
    ],
)
def test_the_examples_are_short_and_stand_in_the_docs(name, limit, page):
    code = (make.ROOT / "examples/plugin" / name).read_text()
    assert len(code.splitlines()) < limit
    assert code in (make.ROOT / "docs" / page).read_text()
