"""Real annotation files, with each format's oddities."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

import vtbench
from tests import make
from vtbench.data import boxes
from vtbench.io.labels.box_forms import are_shares, corner_evidence
from vtbench.io.labels.text import read_rows

pytestmark = pytest.mark.reference


def sequences(spec, root):
    dataset = vtbench.open_dataset(spec, root)
    return {entry.name: dataset.read(entry) for entry in dataset.select([])}


def numbers(path, width):
    return np.array(re.findall(r"-?[\d.]+", path.read_text()), float).reshape(-1, width)


def test_otb(reference):
    root = reference / "data/formats/otb"
    found = sequences("otb", root)
    assert {"Jogging.1", "Jogging.2", "Skating2.1", "Skating2.2"} < found.keys()
    assert len(found) == 12
    for name, sequence in found.items():
        folder, _, number = name.partition(".")
        file_name = "groundtruth_rect.2.txt" if number == "2" else "groundtruth_rect.txt"
        expected = numbers(root / folder / file_name, 4)
        np.testing.assert_allclose(boxes.to_xywh(sequence.targets[0].boxes), expected)


def test_lasots_toolkit(reference):
    root = reference / "data/formats/lasot-toolkit"
    found = sequences("lasot", root)
    assert len(found) == 3
    for name, sequence in found.items():
        expected, absent = numbers(root / f"annos/{name}.txt", 4), numbers(root / f"annos/absent/{name}.txt", 1)[:, 0]
        expected[(absent > 0) | (expected[:, 2:] <= 0).any(1)] = np.nan
        np.testing.assert_allclose(boxes.to_xywh(sequence.targets[0].boxes), expected)
        assert sequence.attributes


def test_vot_2014(reference):
    root = reference / "data/formats/vot"
    (sequence,) = sequences("vot", root).values()
    corners = numbers(root / "vot2014-ball/groundtruth.txt", 8).reshape(-1, 4, 2)
    np.testing.assert_allclose(sequence.targets[0].boxes, np.concatenate([corners.min(1), corners.max(1)], 1))
    assert "camera_motion" in sequence.attributes


def test_davis_void_is_background(reference):
    root = reference / "data/formats/davis2017"
    for name, sequence in sequences("davis", root).items():
        for frame, stem in enumerate(sequence.frames.names):
            labels = np.asarray(Image.open(root / f"Annotations/480p/{name}/{stem}.png"))
            assert set(np.unique(labels)) - {0, 255} <= {target.id for target in sequence.targets} <= {1, 2, 3}
            assert all((t.region(frame, sequence.size).full() == (labels == t.id)).all() for t in sequence.targets)


def test_sa_v(reference):
    (sequence,) = sequences("folder", reference / "data/formats/sav").values()
    data = json.loads((reference / "data/formats/sav/sav_000001_manual.json").read_text())
    assert sequence.annotated_frames == list(range(0, 4 * len(data["masklet"]), 4))
    assert len(sequence.targets) == len(data["masklet_id"])
    for target, code in zip(sequence.targets, data["masklet"][5], strict=True):
        assert (target.region(20, sequence.size).full() == coco.decode(code)).all()


def test_static_runs_through_all_of_fmox(reference):
    Path("fmox").mkdir()
    Path("fmox/FMOX_All4.json").symlink_to(reference / "data/fmox/FMOX_All4.json")
    for subset in json.loads(Path("fmox/FMOX_All4.json").read_text())["databases"]:
        make.save(np.zeros((1080, 1920), bool), placeholder := Path(f"{subset['dataset_name']}.png"))
        for clip in subset["sub_datasets"]:
            (folder := Path("fmox", subset["dataset_name"], "imgs", clip["subdb_name"])).mkdir(parents=True)
            for number in range(max((int(image["image_file_name"][:8]) for image in clip["images"]), default=0) + 3):
                (folder / f"{number:08d}.png").hardlink_to(placeholder)
    tables = make.run("static", "fmox", "fmox")
    assert tables.failed.empty
    assert (len(tables.sequences), tables.sequences["frames"].sum()) == (46, 3051)


def test_no_real_box_file_is_taken_for_corners_or_shares(reference):
    for name in ("otb", "tnl2k"):
        shutil.unpack_archive(reference / f"data/whole/{name}-labels.tar.xz", "whole", filter="data")
    files = [*Path("whole").glob("otb100/*/groundtruth_rect.txt"), *Path("whole").glob("tnl2k/annos/gt_rect/*.txt")]
    assert len(files) > 700
    for file in files:
        values = np.array([row.numbers() for row in read_rows(file)[1]])
        assert not are_shares(values), file
        assert corner_evidence(values, lambda: None) is None, file
