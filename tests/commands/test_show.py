from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

import vtbench
from tests import make
from tests.datasets.test_users_files import video
from vtbench.io.frame_numbers import frame_index
from vtbench.reporting.showing import sheet
from vtbench.reporting.showing.scene import Key, Panel

BLIND = """\
import vtbench

class Blind(vtbench.Tracker):
    def start(self, frame, prompt): ...
    def step(self, frame): ...
"""
run = partial(make.run, debug=True)


@pytest.fixture
def figures(monkeypatch):
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *args, **kw: saved.append(self) or save(self, *args, **kw))
    return saved


def test_a_figure_has_the_chosen_frames_across_and_the_named_trackers_down(cli, box_data, figures):
    run(["static", make.tracker("Bright", "shift=0|2")], box_data, sequence="a")
    words = ["--tracker", "Ours", "--tracker", "static", "--name", "Ours=Bright:shift=2.0", "--at", "5,2", "--at", "3"]
    assert cli("show", "run", *words).code == 0
    assert Path("run/show/a.pdf").read_bytes().startswith(b"%PDF")
    [figure] = figures
    [axes], [legend] = figure.axes, figure.legends
    places = {text.get_text(): text.get_position() for text in axes.texts}
    assert places["#0005"][0] < places["#0002"][0] < places["#0003"][0]
    assert places["#0005"][1] < places["Ours"][1] < places["static"][1]
    assert [text.get_text() for text in legend.texts] == ["Ground truth", "Ours", "static"]
    assert (len(axes.images), figure.get_figwidth()) == (6, 6.45)
    # The first panel drawn is of 0002.png, which is the second frame.
    assert np.array_equal(axes.images[0].get_array(), make.picture(make.square(1)))
    assert "its frames are 1 to 6" in cli("show", "run", "--at", "0").err


def test_a_true_mask_is_drawn_by_its_own_outline(figures):
    corner = make.mask((10, 8, 20, 20)) & ~make.mask((20, 8, 10, 10))
    for frame in range(2):
        make.save(make.picture((10, 8, 20, 20)), Path(f"data/a/frames/{frame}.png"))
        make.save(corner.astype(np.uint8) * 255, Path(f"data/a/masks/{frame}.png"))
    run("static", Path("data"), "folder")
    vtbench.show("run", at=1, out="figure.pdf", zoom=False, width=2)
    [axes] = figures[0].axes
    assert "Ground truth" in [" ".join(text.get_text().split()) for text in axes.texts]
    outline = axes.patches[-1].get_path()
    assert outline.get_extents().extents.tolist() == [10, 8, 30, 28]
    assert outline.contains_points([(15, 12), (25, 12), (25, 22)]).tolist() == [True, False, True]


@given(
    names=st.lists(st.text("ab ", min_size=1, max_size=80).filter(str.strip), min_size=1, max_size=8),
    frames=st.integers(1, 6),
    size=st.sampled_from([(1080, 1920), (1920, 1080), (288, 352), (100, 2000)]),
    width=st.sampled_from([2, 3.15, 6.45]),
)
def test_the_panels_stay_within_the_figure(names, frames, size, width):
    panels, legend = [Panel(name, []) for name in names], [Key(name, "red") for name in names]
    layout = sheet._layout(panels, legend, frames, size, width, tallest=7)
    last = layout.place(len(names) - 1, layout.columns - 1)
    assert layout.margin - 1e-9 <= layout.place(0, 0).left
    assert last.left + last.width <= width
    assert layout.height <= 7 or min(last.width, last.height) <= 0.3


def test_a_bare_video_gives_a_frame_at_its_own_size(cli, box_data):
    video(Path("clip.mp4"))
    assert "--at 00002" in cli("show", "clip.mp4", "--at", "2").err
    with vtbench.VideoFrames.of(Path("clip.mp4")).open() as read:
        frame = read(2)
    drawn = np.asarray(Image.open("results/show/clip-00002.png"))
    assert drawn.shape == frame.shape
    assert 0.4 < (drawn == frame).all(axis=2).mean() < 1
    assert cli("show", box_data / "a", "--out", "first.jpg").code == 0
    assert "would be lost" in cli("show", "first.jpg", "--out", "first.jpg").err
    assert "--tracker is for a run folder" in cli("show", "clip.mp4", "--tracker", "static").err


@pytest.mark.parametrize(
    ("names", "frame", "index"),
    [(["0001", "0002"], 2, 1), (["00000", "00005"], "5", 1), (["b", "a"], 1, 1), (["a1", "b1"], "b1", 1)],
)
def test_a_frame_goes_by_its_name_or_number(names, frame, index):
    assert frame_index(names, frame, "clip") == index


def test_every_command_takes_the_names_that_tables_show(cli, box_data):
    run(make.tracker("Bright", "shift=0|2"), box_data, sequence="a")
    make.write(Path("run/lineup.json"), '{"name": {"Ours": "Bright:shift=2"}}')
    for pattern in ("Ours", "Bright (shift=2)", "bright:shift=2.00,masks=false"):
        assert vtbench.results("run", tracker=pattern).results["tracker"].item() == "Bright:shift=2.0"
        assert set(vtbench.compare("run:Bright", f"run:{pattern}").checks["tracker"]) == {"Bright -> Bright:shift=2.0"}


def test_an_oracle_is_marked_and_a_miss_is_said(box_data, figures):
    make.write(Path("blind.py"), BLIND)
    run([make.tracker("Oracle"), "blind.py:Blind"], box_data, sequence="a")
    vtbench.show("run", at=2, width=2)
    assert "Oracle (oracle)" in [text.get_text() for text in figures[0].legends[0].texts]
    assert [text.get_text() for text in figures[0].axes[0].texts].count("nothing found") == 1


def test_an_intended_drop_is_accepted_by_the_command_that_the_gate_names(cli, box_data):
    run(make.tracker("Bright"), box_data, sequence="a", out="old")
    run(make.tracker("Bright", "shift=4"), box_data, sequence="a", out="new")
    vtbench.save_baseline("old", "baseline.json")
    refused = cli("compare", "baseline.json", "new")
    assert refused.code == 1
    assert cli(*refused.err.partition("with: vtbench ")[2].split()).code == 0
    assert cli("compare", "baseline.json", "new").code == 0
