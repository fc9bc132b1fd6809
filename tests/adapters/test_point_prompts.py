"""A point gives what it gives in the `sam2` package's own predictor."""

from pathlib import Path

import numpy as np
import pytest
import torch
from sam2.build_sam import build_sam2_video_predictor

import vtbench
from tests import make
from vtbench_adapters.sam2_family.checkpoints import read_tensors


@pytest.mark.filterwarnings("ignore:cannot import name '_C'")
def test_a_point_gives_the_packages_masks(seeded_weights):
    paths = [Path("frames", f"{frame}.jpg") for frame in range(3)]
    for frame, path in enumerate(paths):
        make.save(make.picture(make.square(frame)), path)
    tracker = vtbench.load_tracker(f"sam2:{seeded_weights},max_hole_area=0", device="cpu")
    overrides = ["++model.image_size=64"]
    predictor = build_sam2_video_predictor("configs/sam2.1/sam2.1_hiera_t.yaml", None, "cpu", "eval", overrides)
    predictor.load_state_dict(read_tensors(tracker.weights()[0]))
    predictor.fill_hole_area = 0
    state = predictor.init_state("frames")
    predictor.add_new_points_or_box(state, 0, 1, points=[(9.5, 11)], labels=[1])
    expected = np.array([(logits[0, 0] > 0).numpy() for *_, logits in predictor.propagate_in_video(state)])
    point = torch.tensor([[9.5, 11]], requires_grad=True)
    found = np.array([prediction.mask for prediction in vtbench.track(tracker, iter(paths), point=point)])
    assert 0.01 < expected.mean() < 0.99
    assert (found != expected).mean() < 1e-3
