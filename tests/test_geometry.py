import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco

from vtbench.data import boxes
from vtbench.data.masks import Region

masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12))
whole_boxes = st.tuples(*[st.integers(0, 20)] * 2, *[st.integers(1, 20)] * 2).map(
    lambda r: boxes.from_xywh(np.array(r, float))
)


@given(masks)
def test_run_lengths_are_cocos_and_decode_to_the_mask(mask):
    code = Region.of(mask).encode()
    assert code == coco.encode(np.asfortranarray(mask.view(np.uint8)))["counts"]
    assert (Region.decode(code, mask.shape).full() == mask).all()


@given(masks)
def test_a_masks_box_is_half_open(mask):
    rows, columns = np.nonzero(mask)
    expected = (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) if mask.any() else None
    assert Region.of(mask).box == expected


@given(whole_boxes, whole_boxes)
def test_box_iou_is_symmetric_and_that_of_the_pixels(a, b):
    first, second = (Region.of_box(box, (40, 40)).full() for box in (a, b))
    assert boxes.iou(a, b) == boxes.iou(b, a) == pytest.approx((first & second).sum() / (first | second).sum())


def test_a_miss_overlaps_nothing():
    assert boxes.iou(boxes.no_boxes(1), [0, 0, 4, 4]) == 0
