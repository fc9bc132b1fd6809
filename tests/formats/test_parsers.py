"""Any input gives a result or an `InputError`."""

import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests import make
from vtbench import InputError
from vtbench.data.masks import Region
from vtbench.io.labels.box_tables import read_table
from vtbench.io.labels.coco_json import RunLengths, to_region
from vtbench.io.labels.regions import format_mask, read_shapes
from vtbench.io.labels.row_runs import RowRuns, to_coco
from vtbench.io.labels.text import read_boxes, read_flags
from vtbench.io.names import slug
from vtbench.plugins.options import Spec

fuzz = settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
tokens = [
    "1",
    "25",
    "-3",
    "0",
    "1.5",
    "1e9",
    "1e999",
    "nan",
    "m",
    "x",
    "w",
    ",",
    ",",
    ",",
    ";",
    "\t",
    " ",
    "\n",
    '"',
    "#",
]
texts = st.lists(st.sampled_from(tokens), max_size=30).map("".join)


@fuzz
@given(texts)
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("parser", [read_boxes, read_table, read_flags, lambda path: read_shapes(path, (20, 30))])
def test_text_parsers(parser, text):
    with suppress(InputError):
        assert parser(make.write(Path("file.txt"), text)) is not None


@fuzz
@given(st.integers(0, 3), st.integers(0, 4), st.binary(max_size=40))
def test_binary_vot_results(count, kind, rest):
    Path("file.bin").write_bytes(struct.pack("<hIB", 1, count, kind) + rest)
    with suppress(InputError):
        assert len(read_shapes(Path("file.bin"), (20, 30))) == count


@fuzz
@given(st.text("0123456789:;<=>?@ABOPQao\x7f", max_size=8))
def test_run_length_codes(code):
    with suppress(InputError):
        assert to_region(RunLengths(size=(3, 4), counts=code), (3, 4), Path("x")).full().shape == (3, 4)


@fuzz
@given(st.text("ab:=,|. py", max_size=16))
def test_specs(text):
    with suppress(InputError):
        assert all(spec.name for spec in Spec.parse(text).variants())


@fuzz
@given(arrays(bool, (7, 9)))
def test_vot_masks_survive_a_round_trip(mask):
    path = make.write(Path("file.txt"), format_mask(Region.of(mask)))
    assert (Region.decode(read_shapes(path, mask.shape).rasters.get(0), mask.shape).full() == mask).all()


@given(st.text(), st.text())
def test_slugs_are_plain_and_distinct(a, b):
    assert Path(slug(a)).name == slug(a) != ".."
    assert (slug(a).casefold() == slug(b).casefold()) == (a == b)


def test_a_header_may_reorder_the_columns_or_name_corners():
    for text in ("w,h,x,y\n3,4,1,2\n", "frame,xmin,ymin,xmax,ymax\n0,1,2,4,6\n"):
        np.testing.assert_array_equal(read_boxes(make.write(Path("file.csv"), text))[0], [[1, 2, 4, 6]])


@fuzz
@given(st.lists(st.tuples(arrays(bool, (4, 5)), st.integers(-3, 4), st.integers(-3, 4)), min_size=1, max_size=3))
def test_row_runs_give_the_codes_of_their_pixels(masks):
    runs = [np.diff(np.flatnonzero(np.diff(mask.ravel(), prepend=False)), prepend=0, append=20) for mask, _, _ in masks]
    windows = np.array([(left, top, 5, 4) for _, left, top in masks])
    found, codes = to_coco(RowRuns(windows, np.concatenate(runs), np.array(list(map(len, runs)))), (3, 6))
    regions = [Region.of(mask, (3, 6), left, top) for mask, left, top in masks]
    assert codes == [region.encode() for region in regions]
    np.testing.assert_array_equal(found, [region.box or [np.nan] * 4 for region in regions])
