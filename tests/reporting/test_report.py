import csv
import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import vtbench
from tests import make
from vtbench.data import boxes
from vtbench.reporting import overlap_plots
from vtbench.reporting.box_plots import box_plots
from vtbench.reporting.published import fmox_scores
from vtbench.reporting.styles import assign

NAMES = ["<script>alert(1)", "a&b_c", "100% $x^$", "=1+2", "é#~{x}", "[plain]"]
LABEL = "=<img src=x onerror=alert(2)> & _50% \\relax $\\bad$"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    root, where = make.box_dataset(folder / "data", NAMES), {"out": folder / "run"}
    make.run(["static", make.tracker("Bright")], root, **where)
    vtbench.export(folder / "run", format="boxes", tracker="static", out=folder / "boxes")
    vtbench.import_(folder / "boxes", format="boxes", tracker=LABEL, dataset="otb", data_root=root, **where)
    return folder / "run/report"


@pytest.mark.skipif(
    not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="needs pdflatex and pdftotext"
)
def test_the_latex_tables_compile_and_names_stay_text_in_them_and_in_plots(report):
    tables = "".join(f"\\input{{{path}}}\\clearpage\n" for path in report.glob("*.tex"))
    Path("t.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}{tables}\\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], check=True, capture_output=True)
    text = {
        pdf.name: subprocess.check_output(["pdftotext", pdf, "-"], text=True)
        for pdf in [Path("t.pdf"), *report.glob("*.pdf")]
    }
    assert "onerror=alert(2)" in text["t.pdf"]
    assert all(name in text["iou-per-frame-1.pdf"] for name in [*NAMES, LABEL])


def test_the_report_says_that_six_sequences_cannot_settle_three_pairs(report):
    text = (report / "report.md").read_text()
    assert text.count("No difference can be significant on 6; that takes 7 among 3 pairs") == 1
    assert "Too few sequences for 3 of the 3 pairs" in text
    assert "cannot be told" not in text


def test_names_stay_text_in_csv_and_markdown(report):
    for path in report.glob("*.csv"):
        assert not [cell for row in csv.reader(path.read_text().splitlines()) for cell in row if cell.startswith("=")]
    assert set(pd.read_csv(report / "sequences.csv")["sequence"]) == {f"'{n}" if n[0] == "=" else n for n in NAMES}
    assert "<" not in (report / "report.md").read_text()


def test_a_report_needs_no_dataset_unless_the_protocol_does(mask_data):
    make.run("static", mask_data, "davis", report=True)
    mask_data.rename("moved")
    Path("run/report/mine.txt").write_text("kept")
    assert len(vtbench.report("run", protocol="otb").sequences) == 3
    assert not Path("run/report/boxes-jf.png").exists()
    assert Path("run/report/mine.txt").exists()
    with pytest.raises(vtbench.InputError, match="masked: does not exist"):
        vtbench.report("run", protocol="vcod")
    assert len(vtbench.report("run", protocol="vcod", data_root="moved").sequences) == 3


def test_several_runs_and_datasets_stand_in_one_report(box_data, mask_data):
    make.run("static", box_data, out="one")
    make.run("static", box_data, out="two", sequence="a")
    make.run("static", mask_data, "davis", out="two")
    tables = vtbench.report(["one", "two"], out="both")
    assert set(tables.summary["tracker"]) == {"static [one]", "static [two]", "static"}
    assert list(tables.pairs["sequences"]) == [1]
    assert "not all scored on the same sequences" in Path("both/report.md").read_text()


def test_a_large_run_has_plots_of_its_hardest_objects_and_a_page_with_all(box_data, monkeypatch):
    drawn, draw = [], overlap_plots.overlap_grid
    monkeypatch.setattr(overlap_plots, "_MAX_PANELS", 2)
    monkeypatch.setattr(
        overlap_plots, "overlap_grid", lambda *arguments: drawn.extend(arguments[1]) or draw(*arguments)
    )
    make.write(box_data / "a/groundtruth_rect.txt", make.lines([make.square(0)] * 6))  # `static` is right on this one.
    make.run("static", box_data, report=True)
    assert [series.title for series in drawn] == ["b", "c"]
    assert "Of 3 objects, the 2 with the lowest mean overlap" in Path("run/report/report.md").read_text()
    assert Path("run/report/index.html").read_text().count('"curves":') == 3


def test_a_box_plot_has_a_panel_for_each_of_a_few_subsets_and_a_dot_for_each_sequence():
    scores = fmox_scores()
    everything, *subsets = box_plots(scores, assign([]))[0].draw().axes
    assert len(subsets) == 4
    assert [label.get_text() for label in everything.get_yticklabels()] == list(scores.names.values())
    assert sorted(everything.collections[1].get_offsets()[:, 0]) == sorted(scores.rows["iou"])
    scores = fmox_scores()
    scores.rows["subset"] = scores.rows["sequence"]
    assert len(box_plots(scores, assign([]))[0].draw().axes) == 1


def test_breaking_points():
    tables = vtbench.run("static", "synthetic:factor=speed,frames=2,clips=1", out="run")
    assert list(tables.factors["level"]) == [0.25, 0.5, 1, 2, 4, 8, 16]
    assert tables.breaking_points["breaks_at"].item() == tables.factors.query("mean < 0.5")["level"].iloc[0] > 0.25
    assert Path("run/report/factors.pdf").exists()


def test_published_figures_stand_beside_the_same_sequences_and_protocol_only():
    image = '{{"image_file_name": "{}.png", "annotations": [{{"bbox_xyxy": [0, 0, 2, 2]}}]}}'
    clip = f'{{"subdb_name": "blue", "images": [{image.format(1)}, {image.format(2)}]}}'
    path = make.write(
        Path("d/FMOX_All4.json"), f'{{"databases": [{{"dataset_name": "FMOv2", "sub_datasets": [{clip}]}}]}}'
    )
    vtbench.import_(path, format="fmox", tracker="mine", dataset="fmox", data_root="d", report=False)
    sequences = vtbench.report(published=True).sequences
    assert list(sequences["sequence"]) == ["blue"] * 5
    assert sequences["tracker"].str.endswith("(published)").sum() == 4
    assert len(vtbench.report(published=True, protocol="fmox-best").sequences) == 1


def test_show(cli, mask_data):
    make.run(["static", make.tracker("Bright", "masks=true")], mask_data, "davis")
    assert cli("show", "run").code == 2
    assert cli("show", "run", "--sequence", "b", "--zoom").code == 0
    with av.open("run/show/b.mp4") as container:
        assert [frame.width > 1280 for frame in container.decode(video=0)] == [True] * 6
    assert cli("show", "run", "--sequence", "a", "--overlay", "--out", "sheet.png").code == 0
    colours = {colour for _, colour in Image.open("sheet.png").getcolors(2**24)}
    assert {(0x00, 0x72, 0xB2), (0x77, 0x77, 0x77)} < colours


def test_show_refuses_an_option_of_the_other_kind_of_file(cli, box_data):
    make.run("static", box_data, sequence="a")
    for arguments, message in [
        (["--out", "sheet.png", "--fps", 10], "--fps is for a video"),
        (["--out", "clip.mp4", "--frames", 12], "--frames is for a contact sheet"),
        (["--frames", 3], "--frames is for a contact sheet"),
        (["--out", "sheet.png", "--frames", 0], "from 1 to 200"),
    ]:
        outcome = cli("show", "run", *arguments)
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err
    assert vtbench.show("run", out="sheet.png", frames=3).shown["frames"].item() == 3
    vtbench.show("run", out="clip.mp4", fps=25)
    with av.open("clip.mp4") as container:
        assert container.streams.video[0].average_rate == 25


@pytest.mark.parametrize("out", ["sheet.png", "clip.mp4"])
def test_show_goes_over_a_whole_sequence_equally_often_at_any_length(out, monkeypatch):
    passes, present = [], boxes.present
    monkeypatch.setattr(boxes, "present", lambda found: passes.append(np.ndim(found) == 2) or present(found))
    counts = []
    for frames in (4, 16):
        make.run("static", make.box_dataset(Path(f"data{frames}"), ["a"], frames), out=f"run{frames}")
        passes.clear()
        vtbench.show(f"run{frames}", out=out)
        counts.append(sum(passes))
    assert counts[0] == counts[1] > 0
