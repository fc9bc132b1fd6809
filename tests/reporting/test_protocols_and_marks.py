"""Reports of offline trackers, and of protocols with their own starts or their own ways to sum up."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import vtbench
from tests import make
from vtbench.reporting import plots
from vtbench.reporting.box_plots import box_plot
from vtbench.reporting.choosing import roster_of
from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.main_table import main_display
from vtbench.reporting.styles import assign
from vtbench.scoring.rules import named_protocol
from vtbench.scoring.scored import score_datasets
from vtbench.store.results import Sources, read_results

PLUGINS = '''
import numpy as np
import vtbench


class Blinking(vtbench.Tracker):
    """Finds the square, except on frame 4 of the sequence when it comes from the right."""

    offline = True

    def start(self, frame, prompt):
        self.first_left = prompt.box[0]

    def step(self, frame):
        box = vtbench.Prediction(mask=frame[..., 0] > 128).box
        return None if box[0] == 16 < self.first_left else box


class BothWays(vtbench.Protocol):
    """Forwards on every frame, then backwards on every second one."""

    metrics = (vtbench.Metric("iou", "mIoU", "box_iou"),)

    def starts(self, sequence, target):
        return [range(0, 7), range(6, -1, -2)]


class EveryThird(BothWays):
    def starts(self, sequence, target):
        return [range(0, 7, 3)]


class WorstError(vtbench.Protocol):
    """The largest distance between centres, in pixels."""

    metrics = (vtbench.Metric("error", "error", "centre_error", lower_is_better=True),)

    def pool(self, metric, tracks):
        return max(track.values.max() for track in tracks)

    def overall(self, metric, tracks):
        return self.pool(metric, tracks)
'''
BLINKING = "plugins.py:Blinking"


@pytest.fixture
def data():
    make.write(Path("plugins.py"), PLUGINS)
    return make.box_dataset(Path("data"), ["a"], frames=7)


def dataset_report(protocol):
    with named_protocol(protocol) as rules:
        (scoring,) = score_datasets(read_results([Path("run")]), rules, Sources())
    return DatasetReport.of(scoring, roster_of(Path("run")))


def test_an_offline_tracker_is_marked_wherever_it_is_named(data):
    make.run([BLINKING, "static"], data, protocol="plugins.py:BothWays", report=True)
    for path in [Path("run/report/index.html"), Path("run/report/report.md"), *Path("run/report").glob("*.tex")]:
        text = re.sub(r'base64,[^"]*|"patterns":[^]]*', "", path.read_text())
        assert text.count("Blinking") == text.count("Blinking (offline)") > 0, path

    report = dataset_report("plugins.py:BothWays")
    figures = {plot.name: plot.draw() for plot in plots.plots(report, assign(report.scores.trackers))}
    legends = {name: {text.get_text() for text in figure.legends[0].texts} for name, figure in figures.items()}
    assert legends["accuracy-speed"] == legends["iou-per-frame-1"] == {"Blinking (offline)", "static"}


def test_the_gate_marks_an_offline_tracker(data):
    make.run([BLINKING, "static"], data)
    vtbench.compare("run:static", "run:Blinking", markdown="gate.md", json="gate.json", junit="gate.xml")
    assert all("Blinking (offline)" in Path(name).read_text() for name in ("gate.md", "gate.xml"))
    (comparison,) = json.loads(Path("gate.json").read_text())["comparisons"]
    assert (comparison["tracker"], comparison["shown"]) == ("static -> Blinking", "static -> Blinking (offline)")


def test_a_later_track_that_runs_backwards_and_skips_frames_is_reported(data):
    tables = make.run(BLINKING, data, protocol="plugins.py:BothWays", report=True)
    (lost,) = tables.losses.itertuples()
    assert lost.frames == tables.sequences["frames"].item() == 6 + 3
    assert (lost.reported_absent, lost.first_failure, lost.frames_to_recover) == (1, "0005", 2)

    (series,) = dataset_report("plugins.py:BothWays").series
    frames, overlaps = series.lines["Blinking"]
    assert frames.tolist() == [0, 1, 2, 3, 4, 5, 6]
    assert overlaps.tolist() == [1, 1, 1, 1, 0.5, 1, 1]


def test_skipped_frames_do_not_count_in_the_frame_rate(data):
    tables = make.run("static", data, protocol="plugins.py:EveryThird")
    assert tables.timing["frames"].item() == 3


def test_an_overall_error_in_pixels_is_ranked_from_the_lowest_and_fits_its_plot(data):
    make.run(["static", make.tracker("Bright")], data)
    report = dataset_report("plugins.py:WorstError")
    assert report.verdict[0].startswith("The lowest overall error is 0.000, by Bright")
    assert report.tables.pairs["first"].item() == "Bright"
    assert any("computes error over the whole dataset" in note for note in report.notes)
    (axes,) = box_plot(report.scores, report.scores.metric, assign(report.scores.trackers), subsets=[]).axes
    assert axes.get_xlim()[1] > np.hypot(18, 6)  # How far the square moves.


def test_an_error_has_no_breaking_points(data):
    vtbench.run("static", "synthetic:factor=speed,frames=2,clips=1", out="run", report=False, debug=True)
    report = dataset_report("plugins.py:WorstError")
    assert report.has("factors")
    assert not report.has("breaking_points")


def test_the_main_table_says_whose_gaps_shrink_it():
    root = make.box_dataset(Path("data"), "abc", frames=2)
    make.run("static", root, debug=True)
    make.run(make.tracker("Bright"), root, sequence="a", debug=True)
    assert (
        "Sequences of OTB: 2 missing for Bright." in main_display([dataset_report(None)], roster_of(Path("run"))).notes
    )
