"""Checkpoints as users have them: of SAM 2.0, from training scripts, and without their size being given."""

import argparse
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import vtbench
from tests import make
from tests.seeded import seeded_tensors
from tests.seeded_trackers import fit_to_compare
from vtbench.plugins.registry import Origin, label_today
from vtbench_adapters.sam2_family.checkpoints import read_tensors
from vtbench_adapters.sam2_family.sizes import HIERA


def skeleton(size, prefix=""):
    """As much of a checkpoint as tells its size."""
    names = [f"blocks.{index}.norm1.bias" for index in range(sum(HIERA[size]["stages"]))] + ["pos_embed_window"]
    return {f"{prefix}image_encoder.trunk.{name}": torch.zeros(1) for name in names}


def options(name, **values):
    return Origin.of(name).load_class(None).Options.parse(name, values)


def as_sam2s_trainer(tensors):
    layer = torch.nn.Linear(1, 1)
    state = {"optimizer": torch.optim.AdamW(layer.parameters()).state_dict(), "epoch": 3, "loss": {}}
    return {"model": tensors, **state, "steps": {"train": 9}, "time_elapsed": 1.5, "best_meter_values": {}}


LAYOUTS = {
    "sam2's trainer": lambda: torch.save(as_sam2s_trainer(skeleton("small")), "w.pt"),
    "bare": lambda: torch.save(skeleton("small", "module."), "w.pt"),
    "compiled": lambda: torch.save({"model": skeleton("small", "module._orig_mod.")}, "w.pt"),
    "lightning": lambda: torch.save({"state_dict": skeleton("small", "model.")}, "w.pt"),
    "script": lambda: torch.save(
        {
            "model": "small",
            "model_state_dict": skeleton("small"),
            "args": argparse.Namespace(out=Path("a")),
            "iou": np.float64(0.5),
        },
        "w.pt",
    ),
    "old format": lambda: torch.save(skeleton("small"), "w.pt", _use_new_zipfile_serialization=False),
    "safetensors": lambda: save_file(skeleton("small", "module."), "w.safetensors"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    LAYOUTS[layout]()
    (file,) = Path().glob("w.*")
    assert read_tensors(file).keys() == skeleton("small").keys()
    assert options("sam2", checkpoint=str(file)).model == "small"


@pytest.mark.parametrize("name", ["sam2", "samurai", "dam4sam", "sam2long"])
@pytest.mark.parametrize("size", HIERA)
def test_the_files_size_counts_as_if_it_were_given(name, size):
    torch.save({"model": skeleton(size)}, "w.pt")
    found, given = options(name, checkpoint="w.pt"), options(name, checkpoint="w.pt", model=size)
    assert found == given
    assert options(name, checkpoint="w.pt", model="tiny").model == "tiny"
    Path("w.pt").unlink()
    label = f"{name}:checkpoint=w.pt" if size == options(name).model else f"{name}:model={size},checkpoint=w.pt"
    assert found.label(name) == label_today(name, found.model_dump(mode="json")) == label


@pytest.mark.filterwarnings("ignore:cannot import name '_C'")
def test_sam2_0_gives_the_masks_of_the_sam2_package():
    from sam2.build_sam import build_sam2_video_predictor

    stock = build_sam2_video_predictor(
        "configs/sam2/sam2_hiera_t.yaml", device="cpu", hydra_overrides_extra=["++model.image_size=64"]
    )
    tensors = fit_to_compare(seeded_tensors({name: tensor.shape for name, tensor in stock.state_dict().items()}))
    tensors["sam_mask_decoder.pred_obj_score_head.layers.2.bias"] += 10
    stock.load_state_dict(tensors)
    torch.save(as_sam2s_trainer({f"module.{name}": tensor for name, tensor in tensors.items()}), "w.pt")
    for index, frame in enumerate(np.random.default_rng(0).integers(0, 256, (18, *make.SIZE, 3), np.uint8)):
        make.save(frame, Path(f"frames/{index:02}.jpg"))
    box, state = (9, 8, 30, 25), stock.init_state("frames")
    stock.add_new_points_or_box(state, 0, 1, box=np.array(box, np.float32))
    with vtbench.load_tracker("sam2:checkpoint=w.pt,image_size=64,max_hole_area=0", device="cpu") as tracker:
        predictions = list(vtbench.track(tracker, "frames", box=box))
    for prediction, (_, _, logits) in zip(predictions, stock.propagate_in_video(state), strict=True):
        x0, y0, x1, y1 = prediction.region.window
        expected = logits[0, 0].numpy()
        tolerance = 1e-3 * np.ptp(expected)
        assert (prediction.mask == (expected > 0))[abs(expected) > tolerance].all()
        np.testing.assert_allclose(prediction.logits, expected[y0:y1, x0:x1], atol=tolerance)
