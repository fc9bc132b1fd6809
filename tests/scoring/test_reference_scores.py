"""Other people's predictions, against the scores that their own tools give."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import vtbench
from vtbench.store.results import read_results

pytestmark = pytest.mark.reference


def imported(reference, path, format, dataset, root, **options):
    data = reference / "data"
    options |= {"data_root": data / root, "out": "run", "report": False}
    return vtbench.import_(data / "results" / path, format=format, tracker="theirs", dataset=dataset, **options)


def per_frame():
    (results,) = read_results([Path("run")])
    parts = [
        pd.DataFrame({"frame": t.names.astype(int), **t.measures}).assign(sequence=r.info.sequence)
        for r in results.records.values()
        for t in r.tracks
    ]
    return pd.concat(parts).set_index(["sequence", "frame"])


def test_efficienttam_on_fmox(reference):
    tables = imported(reference, "fmox/efficienttam_All4.json", "fmox", "fmox", "fmox")
    expected = pd.read_csv(reference / "reference/scores/fmox_efficienttam_rescored.csv", index_col="sequence")
    found = tables.sequences.set_index("sequence").loc[expected.index]
    np.testing.assert_allclose(found[["frames", "iou", "dice"]], expected[["frames", "iou", "dice"]], atol=1e-6)
    assert (len(tables.sequences), found["frames"].sum(), *tables.summary["mean"].round(3)) == (46, 3051, 0.438, 0.520)
    best = vtbench.report("run", protocol="fmox-best").sequences.set_index("sequence")
    np.testing.assert_allclose(best.loc[expected.index, "iou"], expected["iou_best_box"], atol=1e-6)
    theirs = pd.read_csv(reference / "data/results/fmox/EfficientTAM_averageTIoU.csv", index_col="Subsequence")
    theirs = theirs[theirs["Main Dataset"].isin(["Falling_Object", "TbD-3D"])]["Sequence Average TIoU"]
    trajectories = vtbench.report("run", protocol="tiou").sequences.set_index("sequence")
    np.testing.assert_allclose(trajectories.loc[theirs.index, "tiou"], theirs, atol=0.005)


def test_sam_pm_on_moca_mask(reference):
    mongoose = imported(reference, "moca/SAM-PM", "masks", "moca-mask", "moca-mask-derived").sequences.iloc[1]
    assert (mongoose["sequence"], round(mongoose["s_measure"], 4), round(mongoose["iou"], 4)) == (
        "mongoose",
        0.7604,
        0.4241,
    )
    expected = pd.read_csv(reference / "reference/scores/moca_sam_pm_frames.csv", index_col=["sequence", "frame"])
    found = per_frame().loc[expected.index]
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=5e-4 if name == "weighted_f" else 1e-6)
    sltnet = vtbench.report("run", protocol="sltnet").sequences.iloc[1]
    assert sltnet["iou"] == pytest.approx(expected.loc["mongoose", "iou_256"].iloc[:5].sum() / 6, abs=1e-6)


def test_osvos_on_davis(reference):
    imported(reference, "davis2017/osvos", "masks", "davis", "davis2016")
    expected = pd.read_csv(reference / "reference/scores/davis_osvos_frames.csv", index_col=["sequence", "frame"])
    np.testing.assert_allclose(per_frame().loc[expected.index, ["j", "f"]], expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("tracker", ["MEEM", "MUSTer"])
def test_otb(reference, tracker):
    published = json.loads((reference / f"data/results/otb/OPE/{tracker}/scores_tb100/ALL.json").read_text())
    expected = dict(zip(published["seqs"], published["overlapScores"], strict=True))
    found = imported(reference, f"otb/OPE/{tracker}", "boxes", "otb", "otb").sequences
    assert len(found) == 3
    np.testing.assert_allclose(found["iou"], found["sequence"].map(expected), rtol=0, atol=1e-6)


def test_a_vot_result_survives_a_round_trip(reference):
    first = imported(reference, "vot2017/VCTracker", "vot", "vot", "vot2017").sequences
    vtbench.export("run", format="vot", out="out")
    shutil.rmtree("run")
    pd.testing.assert_frame_equal(
        imported(reference, Path("out").resolve(), "vot", "vot", "vot2017").sequences, first.assign(oracle=False)
    )
    assert first["oracle"].item()  # It was reset after each failure.


def test_the_shipped_figures_are_the_papers(reference):
    expected = pd.read_csv(reference / "reference/scores/fmox_published.csv", index_col=["tracker", "sequence"])
    found = vtbench.report(published=True).sequences
    found.index = pd.MultiIndex.from_arrays([found["tracker"].str.removesuffix(" (published)"), found["sequence"]])
    assert len(found) == 184
    np.testing.assert_array_equal(found.loc[expected.index, ["iou", "dice"]], expected[["iou", "dice"]])
    assert Image.open("results/published/boxes-iou.png").width > 500
