import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import vtbench
from tests import make
from vtbench.store.folder import locked

BRIGHT, FAULTY = make.tracker("Bright"), make.tracker("Faulty")
OTB = "--dataset", "otb", "--data-root", "boxes"


def test_the_main_job(cli, box_data):
    outcome = cli("run", "--tracker", "static", "--tracker", BRIGHT, *OTB)
    assert outcome.code == 0
    assert "success AUC" in outcome.out
    assert "results/otb/report/index.html" in outcome.err
    assert cli("report").code == 0
    sequences, summary, timing = (
        pd.read_csv(f"results/otb/report/{n}.csv") for n in ("sequences", "summary", "timing")
    )
    assert list(sequences)[:8] == ["tracker", "dataset", "subset", "sequence", "frames", "auc", "precision", "iou"]
    assert summary.set_index(["tracker", "metric"]).loc[("Bright", "auc"), "mean"] == pytest.approx(20 / 21)
    assert list(timing["frames"]) == [18, 18]
    assert list(timing["fps"]) == pytest.approx(list(18 / timing["seconds"]))


def test_running_again_does_only_what_is_missing(box_data):
    assert not make.run(BRIGHT, box_data, sequence="a").summary["complete"].any()
    before = make.stored("run")
    assert make.run(BRIGHT, box_data).summary["complete"].all()
    assert before.items() < make.stored("run").items()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise", "out of cheese"),
        ("nan", "NaN"),
        ("shape", "shape (5, 5)"),
        ("three", "four numbers"),
        ("xywh", "not (x, y, w, h)"),
        ("logits", "threshold"),
    ],
)
def test_a_failed_sequence_is_recorded_and_the_others_go_on(cli, box_data, fault, cause):
    Path("fault").write_text(fault)
    command = "run", "--tracker", FAULTY, "--tracker", "static", *OTB, "--no-report"
    outcome = cli(*command)
    assert outcome.code == 1
    assert cause in outcome.out
    assert "2/3, 1 failed" in outcome.out
    assert len(before := make.stored("results")) == 5
    Path("fault").unlink()
    assert cli(*command).code == 0
    assert before.items() < make.stored("results").items()


def test_a_run_in_which_everything_fails_still_reports(cli, box_data):
    Path("fault").write_text("raise")
    assert cli("run", "--tracker", FAULTY, *OTB, "--sequence", "b").code == 1
    assert "out of cheese" in Path("results/otb/report/index.html").read_text()


@pytest.mark.parametrize("change", ["prompt", "annotations", "adapter version", "frames"])
def test_changes_never_reuse_old_results(mask_data, change):
    shutil.copy(make.ROOT / "tests/trackers.py", "mine.py")
    make.run("mine.py:Bright", mask_data, "davis")
    before, options = make.stored("run"), {"prompt": "box"} if change == "prompt" else {}
    if change == "annotations":
        make.save(make.mask((1, 1, 5, 5)).astype("uint8"), mask_data / "Annotations/480p/a/00003.png", palette=True)
    if change == "adapter version":
        Path("mine.py").write_text(Path("mine.py").read_text() + "\n# edited\n")
    if change == "frames":
        shutil.copy(mask_data / "JPEGImages/480p/a/00005.jpg", mask_data / "JPEGImages/480p/a/00006.jpg")
    with pytest.raises(vtbench.InputError, match=f"{change}.*--overwrite"):
        make.run("mine.py:Bright", mask_data, "davis", **options)
    assert make.stored("run") == before
    assert make.run("mine.py:Bright", mask_data, "davis", overwrite=True, **options).summary["complete"].all()
    assert not before.items() & make.stored("run").items()


def test_other_weights_or_precision_never_reuse_old_results(box_data, seeded_weights):
    import torch

    shutil.copy(seeded_weights.rpartition("=")[2], "w.pt")
    spec = "sam2:model=tiny,image_size=64,checkpoint=w.pt"
    make.run(spec, box_data, sequence="a")
    with pytest.raises(vtbench.InputError, match="precision: float32 -> bfloat16"):
        make.run(spec, box_data, precision="bfloat16")
    contents = torch.load("w.pt")
    contents["model"]["no_obj_ptr"] += 1
    torch.save(contents, "w.pt")
    with pytest.raises(vtbench.InputError, match="weights: "):
        make.run(spec, box_data)


@pytest.mark.parametrize("name", ["*.parquet", "manifest.json"])
def test_a_truncated_file_is_named_and_made_again(cli, box_data, name):
    make.run("static", box_data)
    expected, path = make.predictions("run"), next(Path("run").rglob(name))
    path.write_bytes(path.read_bytes()[:50])
    outcome = cli("report", "run")
    assert outcome.code == 2
    assert f"{path}: " in outcome.err
    assert "truncated" in outcome.err
    make.run("static", box_data)
    assert make.predictions("run") == expected


def test_sweeps_and_experiment_files(cli, box_data):
    make.write(
        Path("plans/e.toml"),
        f'dataset = "otb"\ndata_root = "../boxes"\n'
        f'tracker = ["{BRIGHT}:shift=0|1", {{name = "{BRIGHT}", shift = [2, 3]}}]',
    )
    assert cli("run", "plans/e.toml", "--sequence", "a", "--out", "run").code == 0
    table = pd.read_csv("run/report/sequences.csv").set_index("tracker")["iou"]
    shifts = {"Bright": 0, "Bright:shift=1.0": 1, "Bright:shift=2.0": 2, "Bright:shift=3.0": 3}
    assert dict(table) == pytest.approx({label: (1 + 5 * (12 - s) / (12 + s)) / 6 for label, s in shifts.items()})


@pytest.mark.parametrize("name", ["fmox", "sam-pm"])
def test_the_papers_experiments_say_how_to_get_their_data(cli, name):
    outcome = cli("run", make.ROOT / "experiments" / f"{name}.toml")
    assert outcome.code == 2
    assert "Get it " in outcome.err


def test_repeats_are_seeded_and_count_as_one_sequence(box_data):
    tables = make.run("static", box_data, starts=3, jitter=0.2)
    assert list(tables.sequences["repeats"]) == [3, 3, 3]
    assert (tables.sequences["repeat_min"] < tables.sequences["repeat_max"]).all()
    assert set(tables.summary["sequences"]) == {3}
    make.run("static", box_data, starts=3, jitter=0.2, out="again")
    make.run("static", box_data, starts=3, jitter=0.2, seed=1, out="other")
    assert make.predictions("again") == make.predictions("run") != make.predictions("other")


def test_an_oracle_is_shown_as_one_and_wins_nothing(cli, box_data):
    outcome = cli("run", "--tracker", make.tracker("Oracle"), "--tracker", "static", *OTB, "--no-report")
    assert "Oracle (oracle)" in outcome.out
    assert "static has a mean" in outcome.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tracker", "sam9", *OTB], "there are: dam4sam, edgetam, efficienttam"),
        (["--tracker", "samurai:weight=1", *OTB], "motion_weight"),
        (["--tracker", "sam2", "--model", "huge", *OTB], "'base-plus'"),
        (["--tracker", "static", "--dataset", "mnist"], "there are: cad"),
        (["--tracker", "static", *OTB, "--sequence", "z*"], "there are: a, b, c"),
        (["--tracker", "static", *OTB, "--prompt", "mask"], "use --prompt box"),
        (["--tracker", "static", *OTB, "--shard", "4/3"], "i from 1 to n"),
        (["--tracker", "sam2", "--dataset", "fmox"], "vtbench datasets download fmox"),
        (["--tracker", "sam2:checkpoint=none.pt", *OTB], "none.pt: the checkpoint does not exist"),
        ([*OTB], "at least one --tracker"),
    ],
)
def test_wrong_calls(cli, box_data, arguments, message):
    outcome = cli("run", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_second_run_of_the_same_work_is_refused(box_data, monkeypatch):
    def second(*arguments, **options):
        with pytest.raises(vtbench.InputError, match="another run is doing the same work"):
            make.run("static", box_data)
        return real(*arguments, **options)

    from vtbench.commands.run import steps

    real = steps._execute
    monkeypatch.setattr(steps, "_execute", second)
    assert make.run("static", box_data).summary["complete"].all()
    with locked(Path("run"), "other", timeout=0):
        assert make.run("static", box_data).failed.empty


def test_only_networks_import_torch(box_data):
    code = (
        "import sys, vtbench as v; from vtbench.cli import main;"
        "v.run('static', 'otb', data_root='boxes', out='r'); v.compare('r', 'r'); v.trackers(); v.datasets();"
        "v.export('r', format='boxes', out='e');"
        "v.import_('e', format='boxes', tracker='t', dataset='otb', data_root='boxes');"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_nothing_of_the_environment_is_stored(box_data, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "s3cret")
    make.run("static", make.mask_dataset(Path("d")), "davis:mirror=http://me:s3cret@127.0.0.1", report=True)
    assert not [path for path in Path("run").rglob("*.*") if path.is_file() and b"s3cret" in path.read_bytes()]


def test_a_sequence_name_cannot_lead_outside():
    image = {"image_file_name": "1.png", "annotations": [{"bbox_xyxy": [0, 0, 2, 2]}]}
    clips = [{"subdb_name": "../../../../../x", "images": [image]}]
    path = make.write(
        Path("d/FMOX_All4.json"), json.dumps({"databases": [{"dataset_name": "..", "sub_datasets": clips}]})
    )
    vtbench.import_(path, format="fmox", tracker="../t", dataset="fmox", data_root="d", out="a/run", report=False)
    assert [len(path.parts) for path in make.stored("..") if Path.cwd() in path.resolve().parents] == [8]
    with pytest.raises(vtbench.InputError, match="cannot be used as a file name"):
        vtbench.export("a/run", format="boxes", out="a/out")
