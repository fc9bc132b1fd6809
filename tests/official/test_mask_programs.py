"""SA-V's, MOSEv2's and DAVIS's own programs on seeded results, and on our exports of them.

They are no packages. Put sam2's `sav_dataset`, MOSE-api's `MOSEv2/sam2_rcms/tools` and davis2017-evaluation on
PYTHONPATH.
"""

import json
import runpy
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as coco

import vtbench
from tests import make, seeded_masks

pytestmark = pytest.mark.official
seeded = pytest.mark.parametrize("seed", range(3))
SAV_LABELS = "data/sav_val/Annotations_6fps"


def assert_as_savs_evaluator(tables, results):
    official = pytest.importorskip("utils.sav_benchmark").benchmark
    (jf,), (j,), (f,), (videos,) = official([SAV_LABELS], [results], strict=True, num_processes=1, verbose=False)
    assert seeded_masks.means(tables) == pytest.approx({"jf": jf / 100, "j": j / 100, "f": f / 100}, abs=1e-9)
    for row in tables.sequences.itertuples():
        theirs = [scores[f"{row.object:03d}"] / 100 for scores in videos[row.sequence]]
        assert [row.j, row.f] == pytest.approx(theirs, abs=1e-9)


@seeded
def test_sav_import_and_export(seed):
    pytest.importorskip("utils.sav_benchmark")
    seeded_masks.sav(seed)
    tables = seeded_masks.imported("sa-v", format="sa-v")
    vtbench.export("run", format="sa-v", out="out")
    assert_as_savs_evaluator(tables, "theirs")
    assert_as_savs_evaluator(tables, "out")


@seeded
def test_sav_run(seed):
    pytest.importorskip("utils.sav_benchmark")
    seeded_masks.sav(seed)
    tables = make.run("static", "data", "sa-v", debug=True)
    vtbench.export("run", format="sa-v", out="out")
    assert_as_savs_evaluator(tables, "out")


@seeded
def test_mose2(seed, monkeypatch):
    official = pytest.importorskip("score")
    seeded_masks.mose(seed)
    seeded_masks.imported("mose:split=train")
    tables = vtbench.report("run", protocol="mose2")
    vtbench.export("run", format="mose", out="out.zip")
    shutil.unpack_archive("out.zip", "out")

    unrounded, merge = {}, official.merge_chunk_results
    monkeypatch.setattr(official, "merge_chunk_results", lambda *a: unrounded.setdefault(a[1:], merge(*a)))
    monkeypatch.setattr(official, "MAX_WORKERS", 1)
    for results in ("theirs", "out"):
        unrounded.clear()
        options = f"--meta data/meta_train.json --ann data/train/Annotations --pred {results} --output scores"
        monkeypatch.setattr(sys, "argv", ["score.py", *options.split()])
        official.main()
        printed = [float(line.split()[1]) for line in Path("scores/scores.txt").read_text().splitlines()[:7]]
        assert [round(100 * mean, 2) for mean in seeded_masks.means(tables).values()] == printed
        assert len(tables.sequences) == len(json.loads(Path("scores/metrics.json").read_text())) - 1
        for row in tables.sequences.itertuples():
            j, f_new, f, gone_j, gone_f, back_j, back_f = np.array(unrounded[row.sequence, row.object], float)
            ours = row.j, row.f_new, row.f, row.disappear_jf_new, row.reappear_jf_new
            theirs = j, f_new, f, (gone_j + gone_f) / 2, (back_j + back_f) / 2
            assert ours == pytest.approx(theirs, abs=1e-9, nan_ok=True)


@pytest.mark.reference
def test_sav_on_real_masklets(reference):
    """A training video's, in the validation set's layout. The answers are the labels of the frame before."""
    pytest.importorskip("utils.sav_benchmark")
    video = json.loads((reference / "data/formats/sav/sav_000001_manual.json").read_text())
    for number, codes in enumerate(video["masklet"]):
        for object_id, code in enumerate(codes):
            mask = coco.decode(code) > 0
            make.save(mask, Path(SAV_LABELS, f"v/{object_id:03d}/{4 * number:05d}.png"))
            make.save(mask, Path(f"theirs/v/{object_id:03d}/{4 * number + 4:05d}.png"))
    assert_as_savs_evaluator(seeded_masks.imported("sa-v"), "theirs")


def test_davis_test_dev_submission(monkeypatch):
    """The server's own script, on a run that has seen only the first frames' labels."""
    if not find_spec("evaluation_codalab"):
        pytest.skip("davis2017-evaluation is not on PYTHONPATH")
    for root in ("data", "input/ref"):
        lists = make.mask_dataset(Path(root)) / "ImageSets/2017"
        (lists / "val.txt").rename(lists / "test-dev.txt")
    for path in Path("data/Annotations").rglob("0000[1-9].png"):
        path.unlink()
    make.run("static", "data", "davis:split=test-dev", debug=True)
    vtbench.export("run", format="davis", out="out.zip")
    shutil.unpack_archive("out.zip", "input/res")
    Path("output").mkdir()
    monkeypatch.setattr(sys, "argv", ["evaluation_codalab.py", "input", "output"])
    runpy.run_module("evaluation_codalab")
    ours = seeded_masks.means(make.run("static", "input/ref", "davis:split=test-dev", out="scored", debug=True))
    assert f"GlobalMean: {ours['jf']:f}" in Path("output/scores.txt").read_text()
