"""VOT's protocols against the toolkit, which scores seeded results and our export of them under its own stacks."""

import re
import shlex
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import vtbench
from tests import make

pytestmark = pytest.mark.official
SIZE = HEIGHT, WIDTH = 48, 64


@pytest.fixture(autouse=True)
def toolkit():
    pytest.importorskip("vot")
    from vot.dataset import _cached_loader

    _cached_loader.cache_clear()


def region(box, kind, random):
    from vot.region import Mask, Polygon, Rectangle

    x, y, w, h = box
    if kind == "boxes":
        return Rectangle(*np.round(box, 1))
    if kind == "polygons":
        return Polygon([(x + w / 3, y), (x + w, y + h / 4), (x + w / 2, y + h), (x, y + h / 2)])
    pixels = np.zeros(SIZE, np.uint8)
    cv2.ellipse(
        pixels, (int(x + w / 2), int(y + h / 2)), (int(w / 2), int(h / 2)), random.uniform(0, 180), 0, 360, 1, -1
    )
    return Mask(pixels, optimize=True)


def nothing(kind):
    from vot.region import Mask, Rectangle

    return Mask(np.zeros((0, 0), np.uint8)) if kind == "masks" else Rectangle(0, 0, 0, 0)


def stretches(random, length, chance):
    """Flags that come in runs of up to 16, and never on the first frame."""
    flags = np.zeros(length, bool)
    for first in np.flatnonzero(random.random(length) < chance):
        flags[first : first + random.integers(1, 17)] = True
    flags[0] = False
    return flags


def true_boxes(random, length):
    return random.uniform([-4, -4, 10, 10], [WIDTH - 14, HEIGHT - 14, 24, 24], (length, 4))


def answers(random, truth, kind):
    """A tracker's, which drifts for a while, misses, and now and then gives a sliver."""
    from vot.region import Mask, Special

    found = truth + random.normal(0, 1.5, truth.shape)
    drifting, missing = stretches(random, len(truth), 0.02), stretches(random, len(truth), 0.015)
    found[drifting, :2] = (found[drifting, :2] + 30) % 40
    regions = [nothing(kind) if miss else region(box, kind, random) for box, miss in zip(found, missing, strict=True)]
    for frame in np.flatnonzero(random.random(len(truth)) < 0.04) if kind == "masks" else []:
        corner = np.clip(truth[frame, :2] + 5, 0, 40).astype(int).tolist()
        regions[frame] = Mask(np.ones(random.permutation([1, 5]), np.uint8), offset=tuple(corner))
    return [Special(1), *regions[1:]]


def save(path, regions):
    from vot.region.io import write_trajectory

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_trajectory(str(path), regions)


def workspace(stack, lengths):
    make.write(Path("w/config.yaml"), f"registry:\n- ./trackers.ini\nstack: {stack}\n")
    make.write(Path("w/trackers.ini"), "".join(f"[{name}]\ncommand = x\nprotocol = trax\n" for name in ("theirs", "t")))
    make.write(Path("w/sequences/list.txt"), "\n".join(lengths))
    make.save(np.zeros(SIZE, np.uint8), Path("frame.jpg"))
    for name, length in lengths.items():
        make.write(Path(f"w/sequences/{name}/sequence"), "channels.color=color/%08d.jpg\nfps=30\n")
        Path(f"w/sequences/{name}/color").mkdir()
        for frame in range(length):
            Path(f"w/sequences/{name}/color/{frame + 1:08d}.jpg").hardlink_to("frame.jpg")


def official(experiment, tracker):
    """The first results of each of the stack's analyses, by its class."""
    from vot.analysis import AnalysisProcessor
    from vot.workspace import Workspace

    place = Workspace.load("w")
    experiment = place.stack[experiment]
    analyses = [analysis for analysis in experiment.analyses if not type(analysis).__name__.endswith(("Curve", "Plot"))]
    trackers, sequences = [place.registry[tracker]], experiment.transform(list(place.dataset))
    with ThreadPoolExecutor(1) as executor, AnalysisProcessor(executor, {}):  # The default one remembers other tests'.
        return {type(analysis).__name__: analysis.run(experiment, trackers, sequences)[0, 0] for analysis in analyses}


def means(tables):
    return dict(zip(tables.summary["metric"], tables.summary["mean"], strict=True))


def imported_and_exported(dataset, source):
    tables = vtbench.import_(source, format="vot", tracker="t", dataset=dataset, data_root="w", out="run", report=False)
    vtbench.export("run", format="vot", out="w/results")
    return means(tables)


def anchored_workspace(random, kind, lengths):
    from vot.region import Special

    workspace("vot2022/shortterm", lengths)
    for name, length in lengths.items():
        truth, gone, anchors = true_boxes(random, length), stretches(random, length, 0.01), np.zeros(length)
        for frame in [*range(0, length, 50), length - 1]:
            anchors[frame], gone[frame] = 1 if frame < length / 2 else -1, False
            followed = truth[frame:] if anchors[frame] > 0 else truth[frame::-1]
            for experiment in ("baseline", "realtime"):
                path = f"w/results/theirs/{experiment}/{name}/{name}_{frame:08d}.{'bin' if frame else 'txt'}"
                save(path, answers(random, followed, kind))
        absent = [nothing(kind), Special(0)]
        labels = [absent[frame % 2] if gone[frame] else region(truth[frame], kind, random) for frame in range(length)]
        save(f"w/sequences/{name}/groundtruth.txt", labels)
        make.write(Path(f"w/sequences/{name}/anchor.value"), make.lines(anchors[:, None]))


def official_anchor_scores(tracker):
    theirs = official("baseline", tracker)
    accuracy, robustness, *_ = theirs["AverageAccuracyRobustness"]
    return {"eao": theirs["EAOScore"][0], "accuracy": accuracy, "robustness": robustness}


@pytest.mark.parametrize(("seed", "kind"), [(0, "masks"), (1, "boxes"), (2, "polygons")])
def test_anchors(seed, kind):
    anchored_workspace(np.random.default_rng(seed), kind, {"a": 150, "b-1": 121, "c": 30})
    ours = imported_and_exported("vot", "w/results/theirs")
    assert 0 < ours["eao"] < ours["accuracy"] and ours["robustness"] < 1
    for tracker in ("theirs", "t"):
        assert ours == pytest.approx(official_anchor_scores(tracker), abs=1e-9)


def test_a_run_from_anchors_and_in_one_pass_is_read_under_the_stacks_experiments():
    anchored_workspace(np.random.default_rng(3), "masks", {"a": 130, "b": 20})
    make.write(Path("w/trackers.ini"), "[static]\ncommand = x\nprotocol = trax\n")
    ours = means(make.run("static", "w", "vot", protocol="vot-anchors", debug=True))
    vtbench.export("run", format="vot", out="w/results")
    assert ours == pytest.approx(official_anchor_scores("static"), abs=1e-9)

    before = {path: path.read_bytes() for path in Path("w/results/static/baseline").rglob("*.*")}
    tracks = make.run("static", "w", "vot", out="pass", debug=True).sequences
    vtbench.export("pass", format="vot", out="w/results")
    assert before == {path: path.read_bytes() for path in Path("w/results/static/baseline").rglob("*.*")}
    # That stack leaves out the prompt frame, and weights sequences by their length.
    without_prompt = tracks["quality"] * tracks["frames"] / (tracks["frames"] - 1)
    expected = np.average(without_prompt, weights=tracks["sequence"].map({"a": 130, "b": 20}))
    assert official("unsupervised", "static")["AverageAccuracy"][0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("seed", "absent"), [(0, "nan,nan,nan,nan"), (1, "0,0,0,0"), (2, "1")])
def test_long_term(seed, absent):
    random, lengths = np.random.default_rng(seed), {"a": 170, "b": 90, "c": 12}
    workspace("vot2022/longterm", lengths)
    for name, length in lengths.items():
        truth, gone = true_boxes(random, length), stretches(random, length, 0.03)
        gone[-3:] = True
        lines = [absent if away else str(region(box, "boxes", random)) for box, away in zip(truth, gone, strict=True)]
        make.write(Path(f"w/sequences/{name}/groundtruth.txt"), "\n".join(lines))
        stem = f"w/results/theirs/longterm/{name}/{name}_001"
        save(f"{stem}.bin", answers(random, truth, "boxes"))
        confidences = [f"{value:.2f}" for value in random.normal(1 - gone, 0.4)]
        confidences[0], confidences[5] = ("", "nan") if seed else ("nan", "")
        make.write(Path(f"{stem}_confidence.value"), "\n".join(confidences) + "\n")
    ours = imported_and_exported("vot-lt", "w/results/theirs")
    for tracker in ("theirs", "t"):
        expected = official("longterm", tracker)["PrecisionRecall"]
        assert (ours["precision"], ours["recall"], ours["f_score"]) == pytest.approx(expected, abs=1e-9)
    vtbench.import_(
        "w/results/theirs", format="vot", tracker="t", dataset="vot", data_root="w", out="as-vot", report=False
    )
    assert means(vtbench.report("as-vot", protocol="long-term")) == ours


def vots_workspace(random, stack, lengths, *, tagged):
    from vot.region import Special

    workspace(stack, lengths)
    for count, (name, length) in enumerate(lengths.items(), 1):
        folder = Path("w/sequences", name)
        for number in range(count):
            truth, gone = true_boxes(random, length), stretches(random, length, 0.03 * number)
            first = 7 if number == 2 else 0
            gone[first] = False
            labels = [
                nothing("masks") if away else region(box, "masks", random)
                for box, away in zip(truth, gone, strict=True)
            ]
            save(folder / f"groundtruth_obj{2 * number + 1}.txt", [Special(0)] * first + labels[first:])
            stem = f"{name}_obj{2 * number + 1}" if count > 1 else name
            found = [Special(0)] * first + answers(random, truth[first:], "masks")
            save(f"w/results/theirs/baseline/{name}/{stem}_001.bin", found)
        if tagged:
            ignored = [region(box, "masks", random) for box in true_boxes(random, length)]
            save(
                folder / "groundtruth__ignore.txt", [nothing("masks") if random.random() < 0.3 else r for r in ignored]
            )
            make.write(folder / "evaluation.tag", make.lines([int(frame % 2 == count % 2)] for frame in range(length)))


@pytest.mark.parametrize(("seed", "stack"), [(0, "tests/multiobject"), (1, "vots2024/votstval")])
def test_vots(seed, stack):
    vots_workspace(np.random.default_rng(seed), stack, {"a": 30, "b-2": 120, "c": 91}, tagged="votst" in stack)
    ours = imported_and_exported("vots", "w/results/theirs")
    for tracker in ("theirs", "t"):
        theirs = official("baseline", tracker)
        expected = [*theirs["AverageAccuracy"], *theirs["AccuracyRobustness"][:2], *theirs["AverageQualityAuxiliary"]]
        assert list(ours.values()) == pytest.approx(expected, abs=1e-9)


def test_a_vots_submission_has_the_files_that_the_toolkit_packs():
    from vot.region import Mask
    from vot.region.io import read_trajectory
    from vot.utilities.cli import do_pack

    vots_workspace(np.random.default_rng(0), "vots2023", {"a": 5, "b-2": 9}, tagged=False)
    for path in Path("w/sequences").glob("*/groundtruth_*.txt"):
        path.write_text(path.read_text().splitlines()[0])
    make.write(Path("w/trackers.ini"), "[static]\ncommand = x\nprotocol = trax\n")
    make.run("static", "w", "vots", debug=True)
    vtbench.export("run", format="vot", out="w/results")
    vtbench.export("run", format="vots", out="ours.zip")
    do_pack(SimpleNamespace(workspace="w", tracker="static"))
    (packed,) = Path("w").glob("static_*.zip")
    with zipfile.ZipFile(packed) as theirs, zipfile.ZipFile("ours.zip") as ours:
        assert sorted(theirs.namelist()) == sorted(name for name in ours.namelist() if not name.endswith("/"))
        assert b'identifier: "static"' in ours.read("manifest.yml")
    regions = read_trajectory("w/results/static/baseline/b-2/b-2_obj3_001.txt")
    assert len(regions) == 9 and isinstance(regions[-1], Mask)


@pytest.mark.parametrize("kind", ["rectangle", "mask"])
def test_a_trax_tracker_is_asked_and_answers_as_under_the_toolkit(kind, monkeypatch):
    pytest.importorskip("trax")
    monkeypatch.setenv("LINE_END", "\n")
    from vot.region import Mask
    from vot.tracker import ObjectStatus
    from vot.workspace import Workspace

    workspace("vot2022/shortterm", {"a": 5})
    for frame in range(5):
        (path := Path(f"w/sequences/a/color/{frame + 1:08d}.jpg")).unlink()
        make.save(make.picture(make.square(frame)), path)
    masks = [make.mask(make.square(frame)).astype(np.uint8) for frame in range(5)]
    save("w/sequences/a/groundtruth.txt", [Mask(mask, optimize=True) for mask in masks])
    command = shlex.join([sys.executable, str(make.ROOT / "tests/trax_wrapper.py"), kind])
    make.write(Path("w/trackers.ini"), f"[t]\ncommand = {command}\nprotocol = trax\n")
    place = Workspace.load("w")
    sequence = place.dataset["a"]
    with place.registry["t"].runtime() as runtime:
        runtime.initialize(sequence.frame(0), [ObjectStatus(sequence.groundtruth(0), {})])
        theirs = [runtime.update(sequence.frame(frame), [])[0][0].region.bounds() for frame in range(1, 5)]
        (prompted,) = re.findall("prompted with .*", str(runtime._output))

    make.run(f"trax:command={command}", "w", "vot", debug=True)
    ((ours, _),) = make.predictions("run").values()
    last_pixel_included = kind == "mask"
    assert ours[1:] == [[x0, y0, x1 + last_pixel_included, y1 + last_pixel_included] for x0, y0, x1, y1 in theirs]
    assert prompted in next(Path("run").rglob("*.log")).read_text()
