"""The code that resizes frames on a GPU, here on CPU tensors."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import functional as transforms

from vtbench.plugins.runtime import Runtime
from vtbench_adapters.resizing import Resizer

LIKE_A_GPU = Mock(on_gpu=True, stage=lambda tensor: tensor, upload=lambda tensor: tensor)
SIZES = st.tuples(st.integers(2, 150), st.integers(2, 150))


def resized(frame, size, method, runtime=LIKE_A_GPU):
    resizer = Resizer(method, runtime)
    return resizer.finish(resizer.prepare(frame, size), size).numpy()


def noise(size, seed=0, levels=256):
    """With two levels it is black and white, where the bicubic filter overshoots most."""
    return np.random.default_rng(seed).integers(0, levels, (*size, 3), np.uint8) * np.uint8(255 // (levels - 1))


@given(SIZES, SIZES, st.sampled_from(["bicubic", "bilinear"]), st.integers(0, 99), st.sampled_from([2, 256]))
def test_the_device_gives_pillows_bytes(source, size, method, seed, levels):
    frame = noise(source, seed, levels)
    expected = np.asarray(Image.fromarray(frame).resize(size[::-1], Image.Resampling[method.upper()]))
    assert np.array_equal(resized(frame, size, method), expected)
    assert np.array_equal(resized(frame, size, method, Runtime("cpu")), expected)


@pytest.mark.parametrize("source", [(1080, 1920), (2048, 512)], ids=["1080p", "many exact halves"])
def test_whole_frames(source):
    frame = noise(source)
    assert np.array_equal(resized(frame, (1024, 1024), "bicubic"), Image.fromarray(frame).resize((1024, 1024)))


def test_the_unrounded_filter_is_torchvisions():
    frame = noise((150, 50))
    expected = transforms.resize(torch.from_numpy(frame).permute(2, 0, 1).float(), [64, 64], antialias=True)
    assert np.abs(resized(frame, (64, 64), "unrounded bilinear") - expected.permute(1, 2, 0).numpy()).max() < 1e-3


@pytest.mark.filterwarnings("error")
def test_for_a_gpu_the_host_only_hands_the_frame_over():
    frame = noise((20, 30))
    frame.setflags(write=False)
    for given_frame in (frame, frame[..., ::-1]):
        assert np.array_equal(Resizer("bicubic", LIKE_A_GPU).prepare(given_frame, (8, 8)), given_frame)
