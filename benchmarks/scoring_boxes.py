"""The box protocols beside their official Python programs, on seeded results of each benchmark's size.

Needs `make peers`. The rows of LaSOT and TrackingNet need pytracking on PYTHONPATH, and TRACKINGNET_DEVKIT.
"""

import contextlib
import io
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest

import vtbench
from tests.official.test_box_toolkits import trackingnet_evaluate
from vtbench.reporting.tables import Display, Number
from vtbench.scoring.scored import score_datasets
from vtbench.store.results import Sources, read_results

Program = Callable[[], float]
"""Reads the labels and the results from their files, and returns the first metric."""


def _otb(names: list[str], _: pytest.MonkeyPatch) -> Program:
    from got10k.experiments import ExperimentOTB

    class Labels(list[Any]):
        seq_names = names

    def score() -> float:
        labels = Labels((None, np.loadtxt(f"data/{name}/groundtruth_rect.txt", delimiter=",")) for name in names)
        experiment = object.__new__(ExperimentOTB)  # Its constructor would download the dataset.
        vars(experiment).update(dataset=labels, result_dir=".", report_dir="r", nbins_iou=21, nbins_ce=51)
        experiment.plot_curves = lambda *_: None
        return experiment.report(["theirs"])["theirs"]["overall"]["success_score"]

    return score


def _got10k(names: list[str], _: pytest.MonkeyPatch) -> Program:
    from got10k.experiments import ExperimentGOT10k

    shutil.copytree("theirs", "results/GOT-10k/t")
    Path("data/val/list.txt").write_text("\n".join(names))
    for name in names:
        folder = Path("data/val", name)
        frames = len((folder / "groundtruth.txt").read_text().splitlines())
        (folder / "meta_info.ini").write_text("[METAINFO]\nresolution: (1280, 720)")
        for label, flag in (("cover", 8), ("absence", 0), ("cut_by_image", 0)):
            (folder / f"{label}.label").write_text(f"{flag}\n" * frames)
        for frame in range(frames):
            (folder / f"{frame + 1:08d}.jpg").touch()  # The toolkit counts them.
        Path(f"results/GOT-10k/t/{name}/{name}_time.txt").write_text("0.1\n" * frames)

    def score() -> float:
        experiment = ExperimentGOT10k("data")
        experiment.plot_curves = lambda *_: None
        return experiment.report(["t"])["t"]["overall"]["ao"]

    return score


def _lasot(names: list[str], patch: pytest.MonkeyPatch) -> Program | None:
    if not find_spec("pytracking"):
        return None
    for package in ("pytracking", "pytracking.utils"):  # Without `__init__`, which imports all that trackers need.
        patch.setitem(sys.modules, package, module_from_spec(find_spec(package)))
    settings = SimpleNamespace(env_settings=lambda: SimpleNamespace(result_plot_path="plots"))
    patch.setitem(sys.modules, "pytracking.evaluation.environment", settings)
    from pytracking.analysis.extract_results import extract_results

    def sequence(name: str) -> SimpleNamespace:
        truth, occluded, outside = (
            np.loadtxt(f"data/{name}/{file}.txt", delimiter=",")
            for file in ("groundtruth", "full_occlusion", "out_of_view")
        )
        return SimpleNamespace(name=name, dataset="lasot", ground_truth_rect=truth, target_visible=occluded == outside)

    for name in names:
        frames = len(Path(f"data/{name}/groundtruth.txt").read_text().splitlines())
        for file in ("full_occlusion", "out_of_view"):
            Path(f"data/{name}/{file}.txt").write_text(",".join("0" * frames))

    def score() -> float:
        tracker = SimpleNamespace(results_dir="theirs", name="t", parameter_name="", run_id=0, display_name="")
        curves = extract_results([tracker], [sequence(name) for name in names], "report")
        return np.mean(curves["ave_success_rate_plot_overlap"])

    return score


def _trackingnet(_: list[str], patch: pytest.MonkeyPatch) -> Program | None:
    if "TRACKINGNET_DEVKIT" not in os.environ:
        return None
    evaluate = trackingnet_evaluate(Path(os.environ["TRACKINGNET_DEVKIT"]), patch)
    zips = shutil.make_archive("truth", "zip", "data/TEST/anno"), shutil.make_archive("results", "zip", "theirs")
    return lambda: evaluate(*zips)[1] / 100


@dataclass(frozen=True)
class Benchmark:
    dataset: str
    sequences: int
    frames: int
    """Of a sequence, on average."""
    labels: str
    official: Callable[[list[str], pytest.MonkeyPatch], Program | None]
    results: str = "{0}.txt"


BENCHMARKS = [
    Benchmark("trackingnet", 511, 442, "TEST/anno/{0}.txt", _trackingnet),
    Benchmark("tnl2k", 700, 737, "{0}/groundtruth.txt", lambda *_: None),
    Benchmark("lasot", 280, 2448, "{0}/groundtruth.txt", _lasot),
    Benchmark("otb", 100, 590, "{0}/groundtruth_rect.txt", _otb),
    Benchmark("got10k", 180, 117, "val/{0}/groundtruth.txt", _got10k, "{0}/{0}_001.txt"),
]


def _write_files(benchmark: Benchmark) -> list[str]:
    random = np.random.default_rng(0)
    names = [f"clip{number:04d}-1" for number in range(benchmark.sequences)]
    for name in names:
        truth = random.integers([1, 1, 40, 40], [900, 500, 200, 200], (benchmark.frames, 4))
        found = truth + random.uniform(-20, 20, truth.shape)
        labels, results = Path("data", benchmark.labels.format(name)), Path("theirs", benchmark.results.format(name))
        for path, rows, form in ((labels, truth, "%d"), (results, found, "%.3f")):
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savetxt(path, rows, form, ",")
    return names


def _timed(program: Program, runs: int) -> tuple[float, float]:
    """The least CPU seconds, and the score."""
    seconds = []
    for _ in range(runs):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            began = time.process_time()
            score = program()
            seconds.append(time.process_time() - began)
    return min(seconds), score


def _row(benchmark: Benchmark, patch: pytest.MonkeyPatch) -> list[Any]:
    official = benchmark.official(_write_files(benchmark), patch)

    def imported() -> float:
        shutil.rmtree("run", ignore_errors=True)
        options: dict[str, Any] = {"dataset": benchmark.dataset, "data_root": "data", "out": "run", "report": False}
        return vtbench.import_("theirs", format="boxes", tracker="t", **options).summary["mean"].iloc[0]

    def rescored() -> float:
        with Sources() as sources:
            (scoring,) = score_datasets(read_results([Path("run")]), None, sources)
        return scoring.scores.sequences[scoring.scores.metric.name].mean()

    (importing, _), (scoring, score) = _timed(imported, runs=1), _timed(rescored, runs=2)
    head = [benchmark.dataset, f"{benchmark.sequences * benchmark.frames:,}"]
    if official is None:
        return [*head, "", Number(scoring, ".2f"), "", Number(importing, ".2f"), "", ""]
    theirs, their_score = _timed(official, runs=1 if benchmark.dataset == "trackingnet" else 2)
    times = (theirs, scoring, theirs / scoring, importing, theirs / importing)
    return [*head, *(Number(value, ".2f") for value in times), Number(abs(score - their_score), ".0e")]


def displays(only: list[str] | None = None) -> list[Display]:
    rows = []
    for benchmark in BENCHMARKS:
        if only and benchmark.dataset not in only:
            continue
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
            rows.append(_row(benchmark, patch))
    head = ["protocol", "frames", "official", "scoring a run", "ratio", "whole import", "ratio", "scores differ by"]
    return [Display("box-scoring", "CPU seconds for one tracker", head, rows)]


if __name__ == "__main__":
    for display in displays(sys.argv[1:]):
        print(display.markdown())
