"""Each protocol against its official tool, which reads our export of seeded random results."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import vtbench
from tests import make
from vtbench.data.masks import Region
from vtbench.scoring import camouflage

pytestmark = [pytest.mark.official, pytest.mark.parametrize("seed", range(3))]
SIZE = HEIGHT, WIDTH = 120, 160
NAMES, FRAMES = ("a-1", "a-2", "a-3"), 24


def random_boxes(random, absent=0.0, least=-10):
    """True and predicted x, y, w, h. Some reach past the edge, some are missed, and some targets are absent."""
    truth = np.round(random.uniform([least, least, 15, 15], [WIDTH - 10, HEIGHT - 10, 50, 50], (FRAMES, 4)), 1)
    found = np.round(truth + random.normal(0, 1, (FRAMES, 4)) * random.choice([1, 4, 15], (FRAMES, 1)), 2)
    found[:, 2:] = np.maximum(found[:, 2:], 3)
    found[1:][random.random(FRAMES - 1) < 0.15] = 0
    gone = np.append(False, random.random(FRAMES - 1) < absent)
    return truth, found, gone


def blob(random):
    field = cv2.resize(random.normal(size=(4, 5)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    return field > np.quantile(field, random.uniform(0.7, 0.99))


def blank_frames(folder, pattern="{:08d}.jpg", first=1):
    for frame in range(FRAMES):
        make.save(np.zeros(SIZE, np.uint8), Path(folder, pattern.format(frame + first)))


def scored(dataset, format, out):
    """The means, by metric. The results are then exported."""
    tables = vtbench.import_(
        "theirs", format=format, tracker="t", dataset=dataset, data_root="data", out="run", report=False
    )
    vtbench.export("run", format=format, out=out)
    return dict(zip(tables.summary["metric"], tables.summary["mean"], strict=True))


class Listed(list):
    seq_names = NAMES


def test_otb(seed):
    experiment = object.__new__(pytest.importorskip("got10k.experiments").ExperimentOTB)
    random, truths = np.random.default_rng(seed), Listed()
    for name in NAMES:
        truth, found, _ = random_boxes(random, least=15)  # The tool takes a miss for a box at the origin.
        make.write(Path(f"data/{name}/groundtruth_rect.txt"), make.lines(truth))
        make.write(Path(f"theirs/{name}.txt"), make.lines(found))
        truths.append((None, truth))
    ours = scored("otb", "boxes", "out/t")
    vars(experiment).update(dataset=truths, result_dir="out", report_dir="r", nbins_iou=21, nbins_ce=51, plot_curves=id)
    theirs = experiment.report(["t"])["t"]["overall"]
    assert (ours["auc"], ours["precision"]) == pytest.approx((theirs["success_score"], theirs["precision_score"]))


def test_got10k(seed):
    official = pytest.importorskip("got10k.experiments").ExperimentGOT10k
    random = np.random.default_rng(seed)
    for name in NAMES:
        truth, found, gone = random_boxes(random, absent=random.uniform(0, 0.5))
        blank_frames(folder := Path("data/val", name))
        make.write(folder / "groundtruth.txt", make.lines(truth))
        make.write(folder / "meta_info.ini", f"[METAINFO]\nresolution: ({WIDTH}, {HEIGHT})")
        for label, flags in (("cover", 8 * ~gone), ("absence", 1 * gone), ("cut_by_image", 0 * gone)):
            make.write(folder / f"{label}.label", make.lines(flags[:, None]))
        make.write(Path(f"theirs/{name}/{name}_001.txt"), make.lines(found))
    make.write(Path("data/val/list.txt"), "\n".join(NAMES))
    ours = scored("got10k", "got10k", "out.zip")
    shutil.unpack_archive("out.zip", "results/GOT-10k/t")
    experiment = official("data")
    experiment.plot_curves = lambda *_: None
    theirs = experiment.report(["t"])["t"]["overall"]
    assert (ours["iou"], ours["sr_50"], ours["sr_75"]) == pytest.approx(
        (theirs["ao"], theirs["sr"], theirs["succ_curve"][75])
    )


def test_lasot(seed, monkeypatch):
    settings = SimpleNamespace(env_settings=lambda: SimpleNamespace(result_plot_path="plots"))
    monkeypatch.setitem(sys.modules, "pytracking.evaluation.environment", settings)
    official = pytest.importorskip("pytracking.analysis.extract_results").extract_results
    random, sequences = np.random.default_rng(seed), []
    for name in NAMES:
        # The two departures stay out: true boxes at x or y <= 0, and a miss that takes over a near box before it.
        truth, found, gone = random_boxes(random, absent=0.2, least=1)
        found[:-1][(found[1:, 2] == 0) & (found[:-1, 2] > 0)] = 900, 900, 5, 5
        truth = truth.round()  # As in LaSOT. With fractions, the tool gives a box an IoU above 1 with itself.
        found[1] = 900, 900, 5, 5
        make.write(Path(f"data/a/{name}/groundtruth.txt"), make.lines(truth))
        make.write(Path(f"data/a/{name}/full_occlusion.txt"), make.lines([1 * gone]))
        make.write(Path(f"theirs/{name}.txt"), make.lines(found, "\t"))
        sequences.append(SimpleNamespace(name=name, dataset="lasot", ground_truth_rect=truth, target_visible=~gone))
    ours = scored("lasot", "boxes", "out")
    tracker = SimpleNamespace(results_dir="out", name="t", parameter_name="", run_id=0, display_name="")
    theirs = official([tracker], sequences, "report")
    curves = {
        name: np.mean(theirs[f"ave_success_rate_plot_{name}"], (0, 1)) for name in ("overlap", "center", "center_norm")
    }
    expected = curves["overlap"].mean(), curves["center"][20], curves["center_norm"][20]
    assert (ours["auc"], ours["precision"], ours["norm_precision"]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("kind", ["boxes", "polygons", "masks"])
def test_vot(seed, kind):
    accuracy = pytest.importorskip("vot.analysis.accuracy")
    from vot.analysis.longterm import count_frames
    from vot.region import Mask, Polygon, Rectangle, Special
    from vot.region.io import read_trajectory, write_trajectory

    random = np.random.default_rng(seed)

    def region(box):
        if kind == "masks" and box[2]:
            return Mask(blob(random).astype(np.uint8))
        x, y, w, h = box
        return (
            Polygon([(x + w / 3, y), (x + w, y + h / 4), (x + w / 2, y + h), (x, y + h / 2)])
            if kind == "polygons" and w
            else Rectangle(*box)
        )

    for name in NAMES:
        truth, found, gone = random_boxes(random, absent=0.2)
        blank_frames(f"data/{name}/color")
        Path("theirs").mkdir(exist_ok=True)
        with (
            Path(f"data/{name}/groundtruth.txt").open("w") as text,
            Path(f"theirs/{name}_001.bin").open("wb") as binary,
        ):
            write_trajectory(text, [region(box) for box in truth * ~gone[:, None]])
            write_trajectory(binary, [Special(1), *map(region, found[1:])])
    ours, theirs = scored("vot", "vot", "out"), []
    for name in NAMES:
        truth = read_trajectory(f"data/{name}/groundtruth.txt")
        for path in (f"theirs/{name}_001.bin", f"out/t/unsupervised/{name}/{name}_001.txt"):
            found, rules = read_trajectory(path), {"burnin": 0, "ignore_unknown": False, "bounds": (WIDTH, HEIGHT)}
            quality = accuracy.gather_overlaps(found, truth, **rules)[0].mean()
            held = accuracy.gather_overlaps(found, truth, **rules, ignore_invisible=True, threshold=0)[0].mean()
            tracked, drifted, missed, _, _ = count_frames(found, truth, (WIDTH, HEIGHT))
            theirs.append((quality, held, tracked / (tracked + drifted + missed)))
    assert list(ours.values()) == pytest.approx(np.mean(theirs, 0).tolist(), abs=1e-6)


def random_davis(seed, void):
    random = np.random.default_rng(seed)
    for objects, name in enumerate(NAMES, 1):
        blank_frames(f"data/JPEGImages/480p/{name}", "{:05d}.jpg", 0)
        for frame in range(FRAMES):
            truth = np.zeros(SIZE, np.uint8)
            for number in range(1, objects + 1):
                truth[blob(random) & (random.random() > 0.2)] = number
            if frame < 2:
                truth[:4, : 4 * objects] = np.repeat(np.arange(1, objects + 1), 4)
            found = np.roll(truth, random.integers(-4, 5, 2), (0, 1))
            if random.random() <= 0.15:  # A miss.
                found = np.zeros_like(found)
            found[blob(random) & (random.random() < 0.3)] = 1
            truth[50:60, 70:90] = 255 if void else 0
            make.save(truth, Path(f"data/Annotations/480p/{name}/{frame:05d}.png"), palette=True)
            make.save(found, Path(f"theirs/{name}/{frame:05d}.png"), palette=True)
    make.write(Path("data/ImageSets/2017/val.txt"), "\n".join(NAMES))
    return scored("davis", "masks", "out")


def test_davis(seed):
    official = pytest.importorskip("davis2017.evaluation").DAVISEvaluation
    ours, theirs = random_davis(seed, void=True), official("data", "semi-supervised", "val").evaluate("out")
    assert (ours["j"], ours["f"]) == pytest.approx((np.mean(theirs["J"]["M"]), np.mean(theirs["F"]["M"])), abs=1e-9)


def test_vos_benchmark(seed):
    official = pytest.importorskip("vos_benchmark.benchmark").VideoEvaluator("data/Annotations/480p", "out")
    ours, theirs = random_davis(seed, void=False), [official(name) for name in NAMES]
    expected = [np.mean([value for result in theirs for value in result[part].values()]) / 100 for part in (1, 2)]
    assert [ours["j"], ours["f"]] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("grey", [False, True])
def test_camouflage_metrics(seed, grey):
    sod = pytest.importorskip("py_sod_metrics")
    random = np.random.default_rng(seed)
    truth = blob(random)
    found = (np.roll(truth, 4, 1) | blob(random)) * np.uint8(255)
    found = cv2.normalize(cv2.blur(found, (9, 9)), None, 0, 255, cv2.NORM_MINMAX) if grey else found
    ours = dict(
        zip(
            camouflage.COLUMNS, camouflage.score(found if grey else Region.of(found > 0), Region.of(truth)), strict=True
        )
    )
    theirs = {}
    for metric in (sod.Smeasure(), sod.WeightedFmeasure(), sod.MAE(), sod.Emeasure()):
        metric.step(found, truth * np.uint8(255))
        theirs |= metric.get_results()
    assert (ours["s_measure"], ours["mae"]) == pytest.approx((theirs["sm"], theirs["mae"]), abs=1e-6)
    assert ours["e_measure_256"] == pytest.approx(theirs["em"]["curve"].mean(), abs=1e-6)
    assert ours["weighted_f"] == pytest.approx(theirs["wfm"], abs=5e-4)
