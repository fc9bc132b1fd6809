"""A stored result stands for exactly what made it, and stays until its replacement is stored."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import vtbench
from tests import make

TRACKER = """
import importlib, json, os, runpy, sys
from pathlib import Path
import vtbench
HERE = Path(__file__).parent
{top}

class Mine(vtbench.Tracker):
    def start(self, frame, prompt):
        self.box = prompt.box
        open(os.path.join(os.getcwd(), "starts"), "a").write("x")
        assert str(int(self.box[1])) not in os.environ.get("FAIL_ON_ROWS", "")

    def step(self, frame):
        {late}
        return self.box[0] + SHIFT, self.box[1], self.box[2] + SHIFT, self.box[3]
"""
MINE = "project/code/mine.py:Mine"
WAYS = {
    "at the top": ("code/helper.py", "from helper import SHIFT", ""),
    "late": ("code/helper.py", "", "from helper import SHIFT"),
    "by name": ("code/parts/helper.py", "", "SHIFT = importlib.import_module('parts.helper').SHIFT"),
    "from another folder": (
        "lib/helper.py",
        "sys.path.insert(0, str(HERE.parent / 'lib'))",
        "from helper import SHIFT",
    ),
    "by path": ("code/helper.py", "", "SHIFT = runpy.run_path(str(HERE / 'helper.py'))['SHIFT']"),
    "from a folder that it leaves again": (
        "lib/helper.py",
        "sys.path.append(str(HERE.parent / 'lib')); from helper import SHIFT; sys.path.pop()",
        "",
    ),
    "as settings": ("code/helper.json", "SHIFT = json.loads((HERE / 'helper.json').read_text()[8:])", ""),
}


def project(way="late", shift=0):
    helper, top, late = WAYS[way]
    make.write(Path("project/code/mine.py"), TRACKER.format(top=top, late=late))
    make.write(Path("project", helper), f"SHIFT = {shift}")


def tracked():
    """How many sequences were tracked since the last time that this was asked."""
    count = len(Path("starts").read_text()) if Path("starts").exists() else 0
    Path("starts").unlink(missing_ok=True)
    return count


def scores(tables=None):
    tables = vtbench.report("run") if tables is None else tables
    return dict(zip(tables.sequences["sequence"], tables.sequences["iou"].round(9), strict=True))


@pytest.mark.parametrize("way", WAYS)
def test_an_edited_helper_makes_results_stale(box_data, way):
    project(way)
    before = scores(make.run(MINE, box_data))
    vtbench.save_baseline("run", "baseline.json")
    make.run(MINE, box_data)
    assert tracked() == 3
    project(way, shift=-9)
    with pytest.raises(vtbench.InputError, match=r"helper\.\w+ has changed.*--update"):
        make.run(MINE, box_data)
    assert "stale" in vtbench.compare("baseline.json", "run").failed["detail"].item()
    assert scores(make.run(MINE, box_data, update=True))["a"] < before["a"]
    assert "helper." in " ".join(vtbench.compare("baseline.json", "run").settings["difference"])


def test_bytecode_of_the_same_second_is_not_trusted(box_data):
    project(shift=1)
    helper = Path("project/code/helper.py")
    subprocess.run([sys.executable, "-m", "compileall", "-q", helper], check=True)
    stamp = helper.stat()
    helper.write_text("SHIFT = 2")
    os.utime(helper, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    make.run(MINE, box_data, sequence="a")
    assert [boxes[-1][0] for boxes, _ in make.predictions("run").values()] == [6]


def test_an_optional_import_counts_once_it_is_there(box_data):
    late = "SHIFT = 0\n        try: from helper import SHIFT\n        except ImportError: pass"
    make.write(Path("project/code/mine.py"), TRACKER.format(top="", late=late))
    make.run(MINE, box_data)
    make.write(Path("project/code/helper.py"), "SHIFT = 3")
    with pytest.raises(vtbench.InputError, match=r"helper\.py has changed"):
        make.run(MINE, box_data)


def test_a_file_that_is_newly_used_at_import_counts(box_data):
    top = "SHIFT = sum(json.loads(path.read_text()) for path in HERE.glob('*.json'))"
    make.write(Path("project/code/mine.py"), TRACKER.format(top=top, late=""))
    make.run(MINE, box_data, sequence="a")
    make.write(Path("project/code/more.json"), "3")
    with pytest.raises(vtbench.InputError, match=r"more\.json has changed"):
        make.run(MINE, box_data, sequence="b")


def test_a_script_that_the_tracker_starts_counts(box_data):
    top = "import subprocess; SHIFT = int(subprocess.check_output([sys.executable, 'infer.py'], cwd=HERE))"
    make.write(Path("project/code/mine.py"), TRACKER.format(top=top, late=""))
    make.write(Path("project/code/infer.py"), "print(1)")
    make.run(MINE, box_data, sequence="a")
    make.write(Path("project/code/infer.py"), "print(2)")
    with pytest.raises(vtbench.InputError, match=r"infer\.py has changed"):
        make.run(MINE, box_data, sequence="a")


NATIVE = "from safetensors.numpy import load_file; SHIFT = load_file(HERE / 'ck' / 'w.safetensors')['w'].item()"
FORKED = "import multiprocessing as m; SHIFT = m.get_context('fork').Pool(1).apply(eval, ['__import__(\"late\").X'])"


@pytest.mark.parametrize(
    ("name", "top", "late"),
    [
        ("ck/w.safetensors", NATIVE, ""),
        ("params", "SHIFT = int((HERE / 'params').read_text()[4:])", ""),
        ("late.py", "", FORKED),
        ("late.py", "os.system(f'cd {HERE} && {sys.executable} -m late'); SHIFT = 0", ""),
        (
            "saved.json",
            "text = (HERE / 'saved.json').read_text(); (HERE / 'saved.json').write_text(text); SHIFT = 0",
            "",
        ),
    ],
    ids=["by compiled code", "without a suffix", "in a forked process", "by a shell", "and saved as it was"],
)
def test_other_ways_to_use_a_file(box_data, name, top, late):
    def save(value):
        path = make.write(Path("project/code", name), f"X = {value}")
        if path.suffix == ".safetensors":
            save_file({"w": np.array([value])}, path)

    make.write(Path("project/code/mine.py"), TRACKER.format(top=top, late=late))
    save(1)
    for _ in range(2):
        make.run(MINE, box_data, sequence="a")
    assert tracked() == 1
    save(2)
    with pytest.raises(vtbench.InputError, match=f"{name} has changed"):
        make.run(MINE, box_data, sequence="a")


def test_a_file_that_the_tracker_keeps_changing_makes_nothing_stale(box_data):
    late = "SHIFT = 0; (HERE / 'count.json').write_text(str(COUNT + 1))"
    make.write(
        Path("project/code/mine.py"), TRACKER.format(top="COUNT = int((HERE / 'count.json').read_text())", late=late)
    )
    make.write(Path("project/code/count.json"), "0")
    make.run(MINE, box_data, sequence="a")
    assert (list(scores(make.run(MINE, box_data))), tracked()) == (["a", "b", "c"], 3)


def test_another_trackers_results_on_other_frames_stay_as_they_are(box_data):
    shutil.copytree(box_data, "dark")
    make.save(make.picture((0, 0, 0, 0)), Path("dark/a/img/0003.png"))
    make.run(make.tracker("Bright"), box_data)
    summary = make.run("static", "dark").summary
    assert (set(summary["dataset"]), summary["complete"].all()) == ({"otb", "otb [dark]"}, True)


def test_data_that_only_seems_to_have_moved_is_another_dataset(box_data):
    shutil.copytree(box_data, "night")
    make.save(make.picture((0, 0, 0, 0)), Path("night/a/img/0003.png"))
    make.run("static", box_data, sequence="a")
    summary = make.run("static", "night", sequence="b").summary
    assert (set(summary["dataset"]), set(summary["sequences"])) == ({"otb", "otb [night]"}, {1})


def test_a_plugin_and_a_library_that_are_installed_as_editable(box_data, monkeypatch):
    make.write(Path("src/plug/__init__.py"), TRACKER.format(top="", late="from lib.numbers import SHIFT"))
    make.write(Path("other/lib/numbers.py"), "SHIFT = 0")
    make.write(Path("site/plug-1.dist-info/METADATA"), "Name: plug\nVersion: 1\n")
    make.write(Path("site/plug-1.dist-info/entry_points.txt"), "[vtbench.trackers]\nplug = plug:Mine\n")
    monkeypatch.setenv("PYTHONPATH", "site:src:other", prepend=os.pathsep)

    def run(*more):
        command = [sys.executable, "-m", "vtbench", "run", box_data, "--tracker=plug", "--no-report", *more]
        return subprocess.run(command, capture_output=True, text=True, check=False).stderr

    run()
    assert "Reusing 3 of 3" in run()
    for name in ("other/lib/numbers.py", "src/plug/__init__.py"):
        Path(name).write_text(Path(name).read_text() + "\nSHIFT = 1")
        assert f"{name.partition('/')[2]} has changed" in run()
        run("--update")
    assert tracked() == 9


def test_a_copy_of_the_project_and_the_data_is_the_same(box_data):
    project("from another folder")
    make.run(MINE, box_data)
    shutil.copytree("project", "copy", copy_function=shutil.copyfile)
    shutil.copytree(box_data, "moved", copy_function=shutil.copyfile)
    shutil.rmtree(box_data)
    assert set(make.run("copy/code/mine.py:Mine", "moved").summary["dataset"]) == {"otb"}
    assert tracked() == 3
    assert len(vtbench.show("run", sequence="a", out="a.png").shown) == 1
    Path("copy/lib/helper.py").write_text("SHIFT = 1")
    with pytest.raises(vtbench.InputError, match=r"helper\.py has changed"):
        make.run("copy/code/mine.py:Mine", "moved")


def test_a_broken_import_fails_the_gate(box_data):
    project("at the top")
    make.run(MINE, box_data)
    project("at the top", shift="")
    with pytest.raises(vtbench.InputError, match="SyntaxError"):
        make.run(MINE, box_data, update=True)
    assert not vtbench.compare("run", "run").failed.empty
    project("at the top")
    make.run(MINE, box_data)
    assert vtbench.compare("run", "run").failed.empty


@pytest.mark.parametrize("root", ["boxes", "other"])
def test_one_changed_frame_makes_its_sequence_stale(box_data, root):
    project()
    make.run([MINE, "static"] if root == "boxes" else MINE, box_data)
    shutil.copytree(box_data, "other")
    frame = Path(root, "b/img/0003.png")
    stamp, size = frame.stat(), frame.stat().st_size
    make.save(make.picture((0, 0, 0, 0)), frame)
    os.truncate(frame, size)  # Neither its size nor its time shows the change.
    os.utime(frame, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    with pytest.raises(vtbench.InputError, match=r"the frames of b have changed.*--update"):
        make.run(MINE, root)
    tables = make.run(MINE, root, update=True)
    assert tracked() == 3 + 1
    assert tables.failures[["tracker", "sequence"]].to_numpy().tolist() == (
        [["static", "all/b"]] if root == "boxes" else []
    )


@pytest.mark.parametrize("redo", ["update", "overwrite"])
def test_nothing_goes_before_its_replacement_and_versions_never_mix(box_data, monkeypatch, redo):
    project()
    old = scores(make.run(MINE, box_data))
    files = make.stored("run")
    project(shift=1)
    monkeypatch.setenv("FAIL_ON_ROWS", "6 7")
    tables = make.run(MINE, box_data, sequence=["a", "b"], **{redo: True})
    assert (len(tables.failed), scores(tables), make.stored("run")) == (2, old, files)
    assert not tables.summary["complete"].any()
    assert not vtbench.compare("run", "run").failed.empty
    monkeypatch.setenv("FAIL_ON_ROWS", "7")
    new = scores(make.run(MINE, box_data, sequence=["a", "b"], **{redo: True}))
    assert (list(new), new["a"] != old["a"]) == (["a"], True)
    assert len(make.stored("run").items() & files.items()) == 2
    project()
    monkeypatch.delenv("FAIL_ON_ROWS")
    tracked()
    tables = make.run(MINE, box_data, update=True)
    assert (scores(tables), tracked(), tables.summary["complete"].all()) == (old, 1, True)


def test_a_failure_on_new_labels_leaves_the_old_result_out(box_data, monkeypatch):
    project()
    make.run(MINE, box_data)
    make.write(box_data / "b/groundtruth_rect.txt", make.lines([make.square(0, 1)] * 6))
    monkeypatch.setenv("FAIL_ON_ROWS", "7")
    assert list(scores(make.run(MINE, box_data, update=True))) == ["a", "c"]
    assert len(make.stored("run")) == 3


@pytest.mark.parametrize("names", ["cd", "ab"])
def test_two_data_folders_are_two_datasets(cli, names):
    make.box_dataset(Path("train"), "ab")
    make.box_dataset(Path("test"), names, frames=9)
    for root in ("train", "test", "train"):
        outcome = cli("run", root, "--tracker", "static", "--no-report")
        assert (outcome.code, outcome.out.count("Scores ("), "2 of 2 sequences" in outcome.out) == (0, 1, True)
    assert "Reusing 2 of 2" in outcome.err
    summary = vtbench.report().summary.query("metric == 'auc'")
    assert list(summary["dataset"]) == ["folder", "folder [test]"]
    assert summary["mean"].nunique() == 2


def test_several_datasets_in_one_call(cli, box_data):
    shutil.copytree(box_data, "copy")
    datasets = ["--dataset=otb", "--data-root=boxes", "--dataset=demo:frames=2", "--dataset=otb", "--data-root=copy"]
    assert cli("run", "--tracker=static", *datasets, "--out=run", "--no-report").code == 0
    assert set(vtbench.report("run").summary["dataset"]) == {"otb [boxes]", "otb [copy]", "demo:frames=2"}


def test_a_deleted_sequence_leaves_every_trackers_mean(box_data):
    make.run(["static", make.tracker("Bright")], box_data)
    shutil.move(box_data / "b", "aside")
    summary = make.run("static", box_data).summary
    assert summary[["sequences", "listed", "complete"]].drop_duplicates().to_numpy().tolist() == [[2, 2, True]]
    shutil.move("aside", box_data / "b")
    files = make.stored("run")
    assert set(make.run("static", box_data).summary["sequences"]) == {3}
    assert make.stored("run") == files


def test_eager_times_do_not_pass_for_compiled_ones(box_data):
    make.run("static", box_data)
    with pytest.raises(vtbench.InputError, match="compiled: false -> true"):
        make.run("static", box_data, compile=True)


def test_a_second_import_does_not_mix_with_the_first(box_data):
    def import_(names, shift, **options):
        for name in names:
            make.write(Path(f"theirs{shift}/{name}.txt"), make.lines([(4 + shift, 6, 12, 10)] * 6))
        where = {"dataset": "otb", "data_root": box_data, "out": "run", "report": False}
        return scores(vtbench.import_(f"theirs{shift}", format="boxes", tracker="t", **where, **options))

    import_("ab", 0)
    assert list(import_("c", 1)) == ["a", "b", "c"]
    assert list(import_("a", 2, overwrite=True)) == ["a"]
    assert len(make.stored("run")) == 3


def test_a_duplicate_label_is_named(cli, box_data):
    make.run("static", box_data)
    shutil.copytree("run/predictions/otb/static", "run/predictions/otb/static copy")
    for command in (["report", "run"], ["compare", "run", "run"]):
        outcome = cli(*command)
        assert (outcome.code, "static copy both hold results labelled 'static'" in outcome.err) == (2, True)


def test_results_of_an_old_default_say_so(box_data, seeded_weights):
    make.run(f"dam4sam:{seeded_weights},resize=bicubic", box_data, sequence="a")
    manifest = next(Path("run").rglob("manifest.json"))
    manifest.write_text(manifest.read_text().replace(",resize=bicubic", ""))
    vtbench.report("run")
    assert "Today it would be called dam4sam" in Path("run/report/report.md").read_text()
