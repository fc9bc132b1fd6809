import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import vtbench
from tests import make
from vtbench.store.record import FORMAT_VERSION, Record

VERSION_1 = Path(__file__).parent / "version-1"
in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def test_a_run_of_format_version_1_opens_whole():
    shutil.copytree(VERSION_1 / "run", "run")
    tables = vtbench.report("run")
    expected = pd.read_csv(VERSION_1 / "sequences.csv")
    pd.testing.assert_frame_equal(tables.sequences[list(expected)], expected, check_dtype=False)
    assert list(tables.failures["cause"]) == ["RuntimeError: out of cheese"]
    assert list(tables.timing["frames"]) == [6, 12]
    assert vtbench.compare(VERSION_1 / "baseline.json", "run:static", max_drop=0).failed.empty
    vtbench.export("run", format="masks", tracker="static", out="out")
    again = vtbench.import_("out", format="masks", tracker="t", dataset="davis", data_root=make.mask_dataset(Path("d")))
    assert list(again.sequences["jf"]) == pytest.approx(list(expected.query("tracker == 'static'")["jf"]))


@pytest.mark.parametrize("version", [2, 3])
def test_a_run_of_a_later_format_version_opens_whole(version):
    stored = VERSION_1.with_name(f"version-{version}")
    shutil.copytree(stored / "run", "run")
    expected = pd.read_csv(stored / "sequences.csv")
    pd.testing.assert_frame_equal(vtbench.report("run").sequences[list(expected)], expected, check_dtype=False)
    assert vtbench.compare(stored / "baseline.json", "run", max_drop=0).failed.empty


def test_the_choices_of_format_version_3_explain_its_failures():
    shutil.copytree(VERSION_1.with_name("version-3") / "run", "run")
    tables = vtbench.explain("run", tracker="samurai", out="why.html")
    (failure,) = tables.failures.itertuples()
    assert (failure.good_candidate, failure.no_good_candidate) == (3, 4)
    assert (failure.remembered, failure.notes) == (["00000"], {"remembered": False})
    assert list(tables.candidates["area"]) == [2139, 1663, 1993]


def test_results_of_format_version_1_are_stale_where_their_frames_are_unknown():
    shutil.copytree(VERSION_1 / "run", "run")
    data = make.mask_dataset(Path("data"))
    with pytest.raises(vtbench.InputError, match=r"the frames of . may have changed"):
        make.run("static", data, "davis")
    tables = make.run("static", data, "davis", update=True)
    assert tables.sequences["tracker"].nunique() == 2


def test_a_newer_format_is_refused():
    shutil.copytree(VERSION_1 / "run", "run")
    path = Path("run/predictions/davis/static/manifest.json")
    path.write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(vtbench.InputError, match="from a newer vtbench"):
        vtbench.report("run")


def sample():
    return sorted(VERSION_1.glob("run/predictions/davis/static/*.parquet"))[1]


@in_one_folder
@given(arrays(float, (6, 4)), st.lists(st.none() | st.binary(max_size=9), min_size=6, max_size=6), st.text())
def test_a_record_reads_back_as_written(boxes, masks, name):
    record = Record.read(sample())
    record.tracks[1].boxes, record.tracks[1].masks, record.info.sequence = boxes, masks, name
    record.write(Path("r.parquet"))
    again = Record.read(Path("r.parquet"))
    np.testing.assert_array_equal(again.tracks[1].boxes, boxes)
    assert (again.info, again.tracks[1].masks, again.tracks[0].masks) == (record.info, masks, record.tracks[0].masks)


@in_one_folder
@given(st.floats(0, 0.999))
def test_a_record_cut_anywhere_is_refused(share):
    data = sample().read_bytes()
    Path("r.parquet").write_bytes(data[: int(share * len(data))])
    with pytest.raises(vtbench.InputError, match="truncated or damaged"):
        Record.read(Path("r.parquet"))
