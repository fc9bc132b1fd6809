"""The arithmetic and the file layouts of EfficientTAM and SAM-PM, against the authors' programs on seeded weights."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import vtbench
from tests.seeded import save_engine_weights, seeded_tensors
from vtbench_adapters.sam2_family import engine
from vtbench_adapters.sam_pm import propagation

pytestmark = pytest.mark.reference


def assert_close(found, expected, share):
    assert np.abs(np.asarray(found) - expected).max() <= share * np.ptp(expected)


@pytest.mark.parametrize("variant", ["s", "ti_1", "ti_2", "ti_512x512"])
def test_efficienttam(variant, reference, tmp_path, monkeypatch):
    seeded = reference / "reference" / "seeded"
    shapes = json.loads((seeded / f"efficienttam_{variant.split('_')[0]}.tensors.json").read_text())
    path = save_engine_weights(tmp_path / "weights.pt", variant, shapes)
    logits, real = [], engine.predict
    monkeypatch.setattr(engine, "predict", lambda values, *rest: logits.append(values[::4, ::4]) or real(values, *rest))
    tracker = vtbench.load_tracker(f"efficienttam:model={variant},checkpoint={path},max_hole_area=0", device="cpu")
    frames = [reference / f"data/vot2017/ball1/color/{number:08d}.jpg" for number in (1, 4, 7, 10)]
    predictions = list(vtbench.track(tracker, frames, box=(496, 419, 536, 461)))
    expected = np.load(seeded / f"efficienttam_{variant}.npz")
    assert_close(logits, expected["logits"], 1e-3)
    assert [p.confidence for p in predictions[1:]] == pytest.approx(expected["predicted_ious"].max(1), abs=1e-3)


@pytest.mark.weights
def test_sam_pm(reference, tmp_path, monkeypatch):
    seeded = reference / "reference" / "seeded"
    tensors = seeded_tensors(json.loads((seeded / "sam_pm.tensors.json").read_text()))
    torch.save({"model_state_dict": tensors}, tmp_path / "pm.pth")
    logits, real = [], propagation.to_frame
    monkeypatch.setattr(propagation, "to_frame", lambda low, *rest: logits.append(low[::4, ::4]) or real(low, *rest))
    tracker = vtbench.load_tracker(f"sam-pm:model=base,checkpoint={tmp_path / 'pm.pth'}", device="cpu")
    clip = reference / "data/moca-mask-derived/MoCA_Video/TestDataset_per_sq/hedgehog_3"
    mask = np.asarray(Image.open(clip / "GT/00000.png")) > 0
    predictions = list(vtbench.track(tracker, sorted((clip / "Imgs").iterdir())[:4], mask=mask))
    expected = np.load(seeded / "sam_pm.npz")
    assert_close(logits, expected["logits"], 1e-2)
    assert [p.confidence for p in predictions[1:]] == pytest.approx(expected["predicted_iou"], abs=1e-2)
