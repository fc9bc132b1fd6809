"""TNL2K's and TrackingNet's programs, and the readers of other box toolkits, on our exports.

TNL2K_TOOLKIT and TRACKINGNET_DEVKIT name checkouts. Without them, tests/scoring/test_box_protocols.py still holds the
protocols to the figures that these programs gave.
"""

import os
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

import vtbench
from tests import make
from tests.box_benchmarks import NAMES, frames, imported, means, seeded, with_tnl2k_oddities, write_cases

pytestmark = pytest.mark.official
CASES = pytest.mark.parametrize(("seed", "whole"), [(0, True), (1, False), (2, True)])


def checkout(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return make.ROOT / os.environ[variable]


def tnl2k_curves(toolkit, names, annos, results, normalised):
    """Mean curves of success and precision. The toolkit's plots take them over the sequences that are not all 0."""
    sequences = ",".join(f"'{name}'" for name in names)
    call = f"eval_tracker({{{sequences}}}, {{struct('name','t')}}, 'OPE', {{'t'}}, 'mat/', '{annos}/', '{results}/'"
    script = f"addpath('{toolkit}/utils'); save_default_options('-v7'); {call}, {int(normalised)})"
    subprocess.run(["octave-cli", "--eval", script], check=True, capture_output=True)
    files = (f"mat/aveSuccessRatePlot_1alg_{kind}_OPE.mat" for kind in ("overlap", "error"))
    curves = (loadmat(file)["ave_success_rate_plot"][0] for file in files)
    return [by_sequence[by_sequence.any(1)].mean(0) for by_sequence in curves]


def tnl2k_scores(*arguments):
    success, precision = tnl2k_curves(*arguments, normalised=False)
    _, normalised = tnl2k_curves(*arguments, normalised=True)
    return {
        "auc": success.mean(),
        "precision": precision[20],
        "norm_precision": normalised[20],
        "norm_precision_auc": normalised.mean(),
    }


@CASES
def test_tnl2k(seed, whole):
    toolkit = checkout("TNL2K_TOOLKIT")
    write_cases("tnl2k", with_tnl2k_oddities(seeded(seed, whole=whole)))
    ours = means(imported("tnl2k"))
    vtbench.export("run", format="tnl2k", out="exported/t_tracking_result")
    shutil.copytree("theirs", "original/t_tracking_result")
    for results in ("original", "exported"):
        assert ours == pytest.approx(tnl2k_scores(toolkit, NAMES, "data/annos", results), abs=1e-12)


@pytest.fixture
def trackingnet(monkeypatch):
    return trackingnet_evaluate(checkout("TRACKINGNET_DEVKIT"), monkeypatch)


def trackingnet_evaluate(devkit, monkeypatch):
    """The devkit's `evaluate`, with three things that numpy and pandas have removed since."""
    evaluate = runpy.run_path(devkit / "metrics.py")["evaluate"]
    numpy_sum = np.sum
    monkeypatch.setattr(np, "sum", lambda a, **k: np.int64(sum(a)) if hasattr(a, "send") else numpy_sum(a, **k))
    monkeypatch.setattr(np, "trapz", np.trapezoid, raising=False)
    monkeypatch.setattr(pd.DataFrame, "append", lambda a, b: pd.concat([a, b]), raising=False)
    return evaluate


@CASES
def test_trackingnet(trackingnet, seed, whole):
    write_cases("trackingnet", seeded(seed, whole=whole))
    ours = means(imported("trackingnet"))
    vtbench.export("run", format="trackingnet", out="submission.zip")
    truth = shutil.make_archive("truth", "zip", "data/TRAIN_0/anno")
    for submission in (shutil.make_archive("original", "zip", "theirs"), "submission.zip"):
        _, *percent = trackingnet(truth, submission)
        assert list(ours.values()) == pytest.approx(np.array(percent) / 100, abs=1e-12)


def test_trackingnets_own_sample(trackingnet):
    devkit = checkout("TRACKINGNET_DEVKIT")
    shutil.unpack_archive(devkit / "dummy_GT.zip", "data/TRAIN_0/anno")
    for name in ("a8v0k4Bz_QA_0", "a9jgDU5THOU_0"):  # The submission has one cut short, and lacks the other.
        Path(f"data/TRAIN_0/anno/{name}.txt").unlink()
    _, *percent = trackingnet(shutil.make_archive("truth", "zip", "data/TRAIN_0/anno"), devkit / "dummy_subm.zip")
    ours = means(imported("trackingnet", "trackingnet", devkit / "dummy_subm.zip"))
    assert list(ours.values()) == pytest.approx(np.array(percent) / 100, abs=1e-12)


@pytest.mark.parametrize("repeats", [(3, 3, 3, 3), (1, 3, 2, 1)])
def test_got10k_pools_repeats(repeats):
    official = pytest.importorskip("got10k.experiments").ExperimentGOT10k
    random = np.random.default_rng(0)
    for (name, (truth, found, absent)), count in zip(seeded(0, whole=False).items(), repeats, strict=True):
        folder = Path("data/val", name)
        frames(folder, len(truth))
        make.save(np.zeros((30, 40), np.uint8), folder / f"{len(truth):08d}.jpg")
        make.write(folder / "groundtruth.txt", make.lines(truth))
        make.write(folder / "meta_info.ini", "[METAINFO]\nresolution: (64, 48)")
        for label, flags in (("cover", 8 * ~absent), ("absence", 1 * absent), ("cut_by_image", 0 * absent)):
            make.write(folder / f"{label}.label", make.lines(flags[:, None]))
        for repeat in range(count):
            moved = found + random.normal(0, 2, found.shape) * [1, 1, 0, 0]
            make.write(Path(f"theirs/{name}/{name}_{repeat + 1:03d}.txt"), make.lines(moved))
    make.write(Path("data/val/list.txt"), "\n".join(NAMES))
    ours = means(imported("got10k", "got10k"))
    vtbench.export("run", format="got10k", out="submission.zip")
    shutil.unpack_archive("submission.zip", "results/GOT-10k/t")
    assert len(list(Path("results").rglob("*_00?.txt"))) == sum(repeats)
    experiment = official("data")
    experiment.plot_curves = lambda *_: None
    theirs = experiment.report(["t"])["t"]["overall"]
    assert list(ours.values()) == pytest.approx([theirs["ao"], theirs["sr"], theirs["succ_curve"][75]])
