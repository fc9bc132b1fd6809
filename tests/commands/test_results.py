"""`vtbench results`. A result that is tracked again has other times, and so other bytes."""

import shutil
from pathlib import Path

import pytest

import vtbench
from tests import make
from vtbench.store import housekeeping

MINE = """\
import vtbench

class Options(vtbench.Options):
    shift: float = 0

class Mine(vtbench.Tracker):
    Options = Options

    def start(self, frame, prompt):
        self.box = prompt.box

    def step(self, frame):
        return tuple(corner + self.options.shift for corner in self.box)
"""


@pytest.fixture
def track(box_data):
    make.write(Path("mine.py"), MINE)

    def call(tracker="mine.py:Mine:shift=0|1.5", data=box_data, **options):
        return vtbench.run(tracker, data_root=data, out="run", debug=True, report=False, **options)

    call()
    return call


def labels():
    return sorted(vtbench.results("run").results["tracker"])


def contents():
    return sorted(path.read_bytes() for path in Path("run/predictions").rglob("*.parquet"))


def test_the_list_counts_what_is_scored(cli, track):
    next(Path("run/predictions/folder").glob("mine-shift*/*.parquet")).write_bytes(b"cut")
    table = vtbench.results("run").results
    assert table[["sequences", "listed", "unscored"]].to_numpy().tolist() == [[3, 3, 0], [2, 3, 1]]
    shown = cli("results", "run", "--tracker", "mine:shift=1.50").out
    assert "2 of 3" in shown
    assert "3 of 3" not in shown


def test_what_is_removed_can_be_restored(cli, track):
    before = contents()
    assert cli("results", "remove", "run").code == 2
    assert cli("results", "remove", "run", "--tracker", "Mine:shift=2").code == 2
    assert cli("results", "remove", "run", "--tracker", "Mine").code == 0
    assert labels() == ["Mine:shift=1.5"]
    assert cli("results", "remove", "run", "--dataset", "folder").code == 0
    assert "removed" in cli("results", "run").err
    assert cli("results", "restore", "run").code == 0
    assert labels() == ["Mine:shift=1.5"]
    assert cli("results", "restore", "run").code == 0
    assert contents() == before


def test_restoring_replaces_nothing(track):
    vtbench.remove_results("run", tracker="Mine")
    track()
    before = contents()
    with pytest.raises(vtbench.InputError, match="has other results of Mine"):
        vtbench.restore_results("run")
    assert contents() == before


def test_a_renamed_result_is_reused_by_its_version_and_kept_from_others(cli, track):
    before = contents()
    assert cli("results", "rename", "run", "--tracker", "Mine:shift=1.5", "--to", "First try").code == 0
    assert set(track().summary["tracker"]) == {"Mine", "First try"}
    assert contents() == before
    track(data=make.box_dataset(Path("more"), ["z"]))
    assert labels() == ["First try", "First try", "Mine", "Mine"]

    kept = {path: path.read_bytes() for path in Path("run/predictions").glob("*/first-try*/*.*") if path.is_file()}
    make.write(Path("mine.py"), MINE.replace("corner +", "corner + 3 +"))
    summary = track(update=True).summary
    assert "Mine:shift=1.5" in set(summary["tracker"])
    assert kept == {path: path.read_bytes() for path in kept}
    assert len(kept) == 6
    assert set(vtbench.results("run", tracker="Mine:shift=1.5").results["tracker"]) == {"Mine:shift=1.5"}


def test_a_version_that_is_kept_under_a_name_is_not_in_the_next_ones_sweep(track):
    vtbench.rename_results("run", tracker="Mine:shift=1.5", to="First try")
    make.write(Path("mine.py"), MINE.replace("corner +", "corner + 3 +"))
    assert list(track(update=True).ablation["tracker"]) == ["Mine", "Mine:shift=1.5"]


@pytest.mark.parametrize("name", ["Mine", "mine", "static", "SAM 2", "Mine:shift=9", " ", "two\nlines"])
def test_a_name_that_is_anothers_is_refused(track, name):
    with pytest.raises(vtbench.InputError, match="name"):
        vtbench.rename_results("run", tracker="Mine:shift=1.5", to=name)
    assert labels() == ["Mine", "Mine:shift=1.5"]


def test_a_later_tracker_of_that_name_does_not_take_the_results(track):
    vtbench.rename_results("run", tracker="Mine", to="Other")
    before = contents()
    make.write(Path("other.py"), MINE.replace("Mine", "Other"))
    with pytest.raises(vtbench.InputError, match="were renamed to Other"):
        track("other.py:Other", overwrite=True)
    vtbench.rename_results("run", tracker="Other", to="Mine")
    assert (contents(), list(vtbench.results("run").results["renamed_from"])) == (before, ["", ""])


def test_a_rename_that_is_killed_is_finished_by_the_next_command(track, monkeypatch):
    before = contents()
    with monkeypatch.context() as patch:
        patch.setattr(housekeeping, "_move", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            vtbench.rename_results("run", tracker="Mine", to="ours")
    assert labels() == ["Mine:shift=1.5", "ours"]
    track()
    assert (contents(), Path("run/predictions/folder/ours").is_dir()) == (before, True)


def test_nothing_is_moved_under_a_run(cli, track):
    with housekeeping.adding_to(Path("run"), "work"):
        for words in (["remove", "run", "--tracker", "Mine"], ["rename", "run", "Mine", "Ours"]):
            assert "wait for it to end" in cli("results", *words).err
    assert labels() == ["Mine", "Mine:shift=1.5"]


def test_results_of_format_version_1_can_be_renamed():
    shutil.copytree(make.ROOT / "tests/store/version-1/run", "run")
    shutil.copytree("run", "before")
    vtbench.rename_results("run", tracker="static", to="Still")
    assert vtbench.compare("before:static", "run:Still", max_drop=0).checks["change"].tolist() == [0, 0, 0]
