"""A researcher's job: a sweep beside baselines on two datasets, from an experiment file to a two-column page."""

import re
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import vtbench
from tests import make
from tests.datasets.test_users_files import video
from vtbench.commands import report as command
from vtbench.reporting.curve_plots import curves
from vtbench.reporting.latex import latex
from vtbench.reporting.tables import Display, Number
from vtbench.scoring.statistics import compare_pairs

TRACKERS = '''
import vtbench


class ShiftOptions(vtbench.Options):
    model: str = "large"
    pixels: float = 2


class Shifted(vtbench.Tracker):
    """Finds the bright object, and misses it by some pixels."""

    Options = ShiftOptions

    def start(self, frame, prompt):
        pass

    def step(self, frame):
        box = vtbench.Prediction(mask=frame[..., 0] > 128).box
        return [box[0] + self.options.pixels, box[1], box[2] + self.options.pixels, box[3]]
'''
EXPERIMENT = """
model = "tiny"
tracker = ["static", { name = "mine.py:Shifted", pixels = [10, 2, 0.5] }, "Base=old/mine.py:Shifted:pixels=1"]
dataset = [{ name = "otb", data_root = "many" }, { name = "folder", data_root = "few" }]

[report]
name = { Ours = "Shifted" }
against = "Shifted:pixels=2"
"""
NAMES = ["static", "Ours (pixels=0.5)", "Ours (pixels=2.0)", "Ours (pixels=10.0)", "Base (pixels=1.0)"]
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    with chdir(folder):
        make.box_dataset(Path("many"), "abcdefgh", frames=3)
        make.box_dataset(Path("few"), "ab", frames=3)
        for file in ("mine.py", "old/mine.py"):
            make.write(Path(file), TRACKERS)
        vtbench.run_experiment(make.write(Path("e.toml"), EXPERIMENT), debug=True, report=False)
        vtbench.report()
    return folder / "results"


@pytest.fixture
def unwritten(monkeypatch):
    """The reports that would have been written."""
    reports = []
    monkeypatch.setattr(command, "write_files", lambda report, *_, **__: reports.append(report))
    return reports


def compiled(body, packages="booktabs"):
    """LaTeX's log."""
    start = rf"\documentclass[twocolumn]{{article}}\usepackage{{{packages}}}\begin{{document}}Text."
    Path("p.tex").write_text(rf"{start}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "p.tex"], check=True, capture_output=True)
    return Path("p.log").read_text(errors="replace")


def test_a_plain_report_has_the_experiments_main_table_and_ablation(job):
    main, ablation = (pd.read_csv(job / f"report/{name}.csv") for name in ("main", "ablation"))
    assert list(main["name"]) == NAMES
    assert main["tracker"][2] == "Shifted:model=tiny"
    summary = pd.read_csv(job / "otb/report/summary.csv").query("metric == 'iou'")
    assert list(main["otb/iou"]) == list(summary["mean"])
    assert main["folder/iou"][2] == pytest.approx((1 + 2 * 10 / 14) / 3)  # The first frame counts as the truth.
    assert list(ablation["pixels"]) == [0.5, 2, 10]
    assert list(ablation["otb/auc"]) == list(main["otb/auc"][1:4])

    text = (job / "report/main.tex").read_text()
    assert "With model=tiny" in text
    rows = {row[1]: row[2] for row in re.finditer(r"^\{(.*?)\} & (.*) \\\\$", text, re.MULTILINE)}
    assert [rows[name].count(r"\textbf") for name in NAMES] == [2, 6, 2, 2, 2]  # All tie in precision.
    assert [r"\underline" in rows[name] for name in NAMES] == [False] * 4 + [True]
    assert [re.findall(r"\\(d+)agger", rows[name]) for name in NAMES] == [["d"], ["dd"], [], ["d"], ["dd"]]


@needs_latex
def test_the_tables_and_plots_fit_a_two_column_page_as_they_are(job):
    body = "".join(rf"\input{{{path}}}\clearpage" for path in (job / "report").glob("*.tex"))
    for name, environment in {"ablation": "figure", "otb-boxes-auc": "figure", "otb-curves": "figure*"}.items():
        body += rf"\begin{{{environment}}}\includegraphics{{{job}/report/{name}.pdf}}\end{{{environment}}}"
    assert not re.search("Overfull|too large", compiled(body, "booktabs,graphicx"))


@needs_latex
def test_a_table_of_any_size_fits_the_page_without_scaling():
    groups = [("", 1), *((f"Dataset {number}", 6) for number in range(4))]
    rows = [[f"DAM4SAM (τ={row}, window=16) " * (1 + row % 3), *[Number(0.888, best=True)] * 24] for row in range(60)]
    text = latex(Display("main", "Results", ["tracker", *["success AUC"] * 24], rows, groups=groups), "main")
    assert text.count("0.888") == 60 * 24
    assert r"($\tau$=59" in text
    assert not re.search("Overfull|too large", compiled(text))


def test_the_command_line_selects_orders_and_names(job, unwritten):
    choice = {"tracker": ["base", "Shifted:pixels=10|2", "static"], "name": "Best=Shifted:pixels=2", "against": "Best"}
    tables = vtbench.report(job, **choice)
    assert [len(report.datasets) for report in unwritten] == [1, 1, 2]
    assert list(tables.main["name"]) == ["Base (pixels=1.0)", "Best", "Ours (pixels=10.0)", "static"]
    assert "Best is Shifted (pixels=2.0)." in unwritten[-1].main.notes[0]
    assert list(tables.ablation["pixels"]) == [2, 10]
    assert len(tables.pairs) == 2 * 3
    lone = vtbench.report(job / "otb", tracker=["Shifted:pixels=2", "Base"], name="Ours=Base")
    assert list(lone.main["name"]) == ["Shifted (pixels=2.0)", "Ours"]  # The default of a sweep shows too.


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"tracker": "sam2"}, "matches none"),
        ({"name": "Ours"}, "NAME=PATTERN"),
        ({"name": "A=Shifted:pixels=3"}, "The values of pixels are"),
        ({"name": "static=Base"}, "would have one name"),
        ({"against": "Shifted"}, "matches 3"),
        ({"tracker": "Base", "against": "static"}, "matches none of its trackers shown"),
    ],
)
def test_a_wrong_choice_is_refused(job, unwritten, choice, message):
    with pytest.raises(vtbench.InputError, match=message):
        vtbench.report(job / "otb", **choice)
    assert not unwritten


def test_an_edited_experiment_file_is_reported_without_a_run(job, unwritten, capsys):
    shutil.copytree(job / "folder", "results/folder")
    file = make.write(
        Path("e.toml"), 'dataset = "folder"\n[report]\ntrackers = ["New", "static", "gone"]\nnames.New = "Base"'
    )
    assert list(vtbench.report(file).main["name"]) == list(vtbench.report().main["name"]) == ["New", "static"]
    assert "'gone', in the experiment's [report], matches no" in capsys.readouterr().err
    assert len(vtbench.report(tracker="*").main) == 5


def test_a_row_says_if_its_tracker_changed_between_the_datasets(unwritten):
    data = make.box_dataset(Path("data"), "a", frames=2)
    for dataset in ("otb", "folder"):
        make.write(Path("mine.py"), f"{TRACKERS}\nEDITED_FOR = {dataset!r}\n")
        make.run(["static", "mine.py:Shifted"], data, dataset, out=f"results/{dataset}", debug=True)
    vtbench.report()
    assert "The code or weights of Shifted differ between the datasets." in unwritten[-1].main.notes


def test_against_corrects_over_its_own_pairs_only():
    scores = pd.DataFrame({name: [place + row * place / 100 for row in range(8)] for place, name in enumerate("abcde")})
    assert list(compare_pairs(scores)["mean_p"]) == pytest.approx([10 * 2 / 2**8] * 10)
    assert list(compare_pairs(scores, against="c")["mean_p"]) == pytest.approx([4 * 2 / 2**8] * 4)


def test_a_legend_ranks_the_trackers_with_the_tables_scores(job, unwritten):
    main = vtbench.report(job / "otb").main.sort_values("otb/auc", ascending=False)
    (report,) = unwritten
    (dataset,) = report.datasets
    legend = curves(dataset.scores, dataset.tables.curves, report.roster.styles).axes[2].get_legend()
    expected = [f"[{score:.3f}] {name}" for name, score in zip(main["name"], main["otb/auc"], strict=True)]
    assert [text.get_text() for text in legend.get_texts()] == expected
    assert Image.open(job / "report/ablation.png").width < 500  # A column.


def test_the_summary_covers_what_was_just_run_and_fits_a_screen(capsys):
    make.write(Path("mine.py"), TRACKERS)
    data = make.box_dataset(Path("data"), "a", frames=2)
    make.run(f"mine.py:Shifted:pixels={'|'.join(map(str, range(30)))}", data, debug=True, echo=True)
    shown = capsys.readouterr().out
    assert len(shown.splitlines()) <= 24
    assert "the 10 best of 30" in shown
    make.run("static", data, debug=True, echo=True)
    shown = capsys.readouterr().out
    assert "Shifted" not in shown
    assert "static has a mean" in shown


def test_an_unlabelled_video_says_what_was_tracked_and_how_to_see_it(capsys):
    video(Path("my clip.mp4"))
    tables = vtbench.run("static", data_root="my clip.mp4", box="4,6,16,16", debug=True, echo=True)
    (row,) = tables.tracked.itertuples()
    assert row.found == row.frames > 1
    for text in (capsys.readouterr().out, Path("results/folder/report/report.md").read_text()):
        assert "vtbench show results/folder --sequence 'my clip'" in text
        assert "median" not in text.replace("median ms", "")
    assert not Path("results/folder/report/main.tex").exists()
