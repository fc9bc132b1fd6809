"""Protocols that plan their own starts, and trackers that revise their answers."""

import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest

import vtbench
from tests import make
from tests.datasets.test_users_files import ROWS, video
from vtbench.data.boxes import from_xywh, iou
from vtbench.io.video import VideoFrames

EXAMPLES = make.ROOT / "examples/plugin"
RESTARTS = f"{EXAMPLES}/restart_protocol.py:Restarts"
TRUTH = from_xywh(np.array(ROWS, float))
BRIGHT = make.tracker("Bright")


def write(code, name="Mine", path="mine.py"):
    make.write(Path(path), "import numpy as np\nimport vtbench\n" + textwrap.dedent(code))
    return f"{path}:{name}"


def protocol(starts, more=""):
    code = f"""
        class Rules(vtbench.Protocol):
            metrics = (vtbench.Metric("iou", "mIoU", "box_iou"),)
            def starts(self, sequence, target):
                return {starts}
            {more}
        """
    return write(code, "Rules", "rules.py")


@pytest.fixture(params=["images", "video"])
def data(request):
    if request.param == "images":
        return make.box_dataset(Path("data"), ["a"], len(ROWS))
    video(Path("data/a.mp4"))
    return make.write(Path("data/a.txt"), make.lines(ROWS)).parent


def test_the_example_protocol_restarts_and_pools(data):
    tables = make.run(["static", BRIGHT], data, "folder", protocol=f"{RESTARTS}:every=5")
    expected = np.mean([iou(TRUTH[frame - frame % 5], TRUTH[frame]) for frame in range(12) if frame % 5])
    assert list(tables.sequences["iou"]) == pytest.approx([1, expected])
    assert tables.sequences[["frames", "protocol"]].drop_duplicates().to_numpy().tolist() == [[9, "Restarts:every=5"]]


@pytest.mark.parametrize("batch_size", [None, 8])
def test_starts_run_backwards_and_skip_frames(data, batch_size):
    plan = [range(6, 99), range(6, -9, -1), range(11, 0, -4), range(1, 9, 3), range(4, 5)]
    make.run([BRIGHT, "static"], data, "folder", protocol=protocol(plan), batch_size=batch_size)
    found = [boxes for boxes, _ in make.predictions("run").values()]
    followed = [[frame for frame in frames if 0 <= frame < 12] for frames in plan]
    assert found[:5] == [TRUTH[frames].tolist() for frames in followed]
    assert found[5:] == [[TRUTH[frames[0]].tolist()] * len(frames) for frames in followed]


def test_starts_that_go_one_way_share_an_encoder_pass_and_know_their_length(box_data):
    spy = write("""
        from vtbench_adapters.static import Static
        class Mine(Static):
            def encode(self, inputs):
                open("passes", "a").write("x" * len(inputs))
                return inputs
            def begin(self, features, prompt, length):
                open("lengths", "a").write(f"{prompt.frames_before}+{length} ")
                return super().begin(features, prompt, length)
        """)
    make.run(spy, box_data, sequence="a", protocol=protocol("[range(0, 6), range(2, 6), range(4, -1, -1)]"))
    assert (len(Path("passes").read_text()), Path("lengths").read_text()) == (6 + 5, "0+6 2+4 1+5 ")


def test_planned_results_stand_apart_and_need_their_protocol(cli, box_data):
    make.run("static", box_data, protocol=RESTARTS)
    assert "--protocol" in cli("report", "run").err
    assert "needs other starts" in cli("report", "run", "--protocol", "otb").err
    assert cli("export", "run", "--format=boxes", "--out=out").code == 2
    assert cli("compare", "run", "--save-baseline=b.json", "--protocol", RESTARTS).code == 0
    assert cli("compare", "b.json", "run", "--protocol", RESTARTS).code == 0
    assert set(make.run("static", box_data).summary["dataset"]) == {"otb"}
    both = vtbench.report("run", protocol=RESTARTS).summary
    assert dict(zip(both["dataset"], both["protocol"], strict=True)) == {"otb": "otb", "otb (Restarts)": "Restarts"}


def test_a_stored_name_is_never_run_as_a_file(box_data):
    make.run("static", box_data)
    make.write(Path("evil.py"), "open('ran', 'w')")
    manifest = Path("run/predictions/otb/static/manifest.json")
    manifest.write_text(manifest.read_text().replace('[\n  "otb"', '[\n  "evil.py:Rules"'))
    with pytest.raises(vtbench.InputError, match="unknown protocol"):
        vtbench.report("run")
    assert not Path("ran").exists()


def test_trackers_on_different_starts_are_not_compared(box_data):
    make.run("static", box_data, protocol=protocol("[range(0, 3)]"))
    tables = make.run(BRIGHT, box_data, protocol=protocol("[range(0, 6, 2)]"))
    assert set(tables.sequences["tracker"]) == {"Bright"}
    assert set(tables.failures["cause"]) == {"its starts have changed; run with --update"}


def test_a_fault_on_one_of_two_clips_in_a_batch_fails_once(box_data):
    mine = write("""
        from vtbench_adapters.static import Static
        class Mine(Static):
            def begin(self, features, prompt, length): raise ValueError
        """)
    tables = make.run([mine, "static"], box_data, protocol=protocol("[range(6), range(5, -1, -1)]"), batch_size=4)
    assert (len(tables.failed), len(tables.sequences)) == (3, 3)


def test_restarts_decode_a_video_once(monkeypatch):
    video(Path("data/a.mp4"))
    make.write(Path("data/a.txt"), make.lines(ROWS))
    opened, real = [], VideoFrames.open
    monkeypatch.setattr(VideoFrames, "open", lambda self: opened.append(self) or real(self))
    make.run(BRIGHT, "data", "folder", protocol=f"{RESTARTS}:every=6", debug=True)
    for_two = len(opened)
    make.run(BRIGHT, "data", "folder", protocol=f"{RESTARTS}:every=2", debug=True)
    assert len(opened) == 2 * for_two


def test_only_starts_on_the_same_frames_compete_for_pixels(mask_data):
    greedy = write("""
        class Mine(vtbench.Tracker):
            def start(self, frame, prompt): pass
            def step(self, frame): return np.ones(frame.shape[:2], bool)
        """)
    make.run(greedy, mask_data, "davis", sequence="b", protocol=protocol("[range(target.id, 6), range(6)]"))
    assert [boxes[-1][2] for boxes, _ in make.predictions("run").values()] == [64, 64, 64, -1]


def test_another_plan_makes_results_stale(box_data):
    make.run("static", box_data, protocol=protocol("[range(0, 6)]"))
    vtbench.save_baseline("run", "b.json", protocol="rules.py:Rules")
    files, pooled = make.stored("run"), protocol("[range(0, 6)]", "def pool(self, metric, tracks): return 0.5")
    assert (make.run("static", box_data, protocol=pooled).summary["mean"].item(), make.stored("run")) == (0.5, files)
    with pytest.raises(vtbench.InputError, match="Rules has been edited"):
        vtbench.compare("b.json", "run", protocol=pooled)
    later = protocol("[range(1, 6)]")
    assert vtbench.report("run", protocol=later).sequences.empty
    with pytest.raises(vtbench.InputError, match="stale: plan"):
        make.run("static", box_data, protocol=later)
    assert list(make.run("static", box_data, protocol=later, sequence="a", update=True).sequences["sequence"]) == ["a"]


def test_starts_that_change_without_an_edit_make_results_stale(box_data):
    rules = protocol("[range(int(open('first').read()), 6)]")
    make.write(Path("first"), "0")
    make.run("static", box_data, protocol=rules)
    make.write(Path("first"), "1")
    with pytest.raises(vtbench.InputError, match="plans other starts"):
        make.run("static", box_data, protocol=rules)


def test_a_protocol_may_score_the_dataset_as_a_whole(box_data):
    rules = protocol(
        "[range(0, 6)]", "def overall(self, metric, tracks): return min(t.boxes[0, 1] for t in tracks) / 10"
    )
    assert make.run("static", box_data, protocol=rules).summary["mean"].item() == 0.6
    checks = vtbench.compare("run", "run", protocol=rules).checks
    assert checks.query("check == 'mean'")["candidate"].item() == 0.6


@pytest.mark.parametrize(
    ("starts", "more", "message"),
    [
        ("[range(40, 50)]", "", "the object has a box"),
        ("[[0, 1, 2]]", "", "a start is a range"),
        ("[]", "", "plans no start"),
        ("1 / 0", "", "cannot plan a: ZeroDivisionError"),
        ("[range(6)]", "overlap = 'iuo'", "names the column 'iuo'"),
        ("[range(6)]", "overlap = 'j'", "masks"),
    ],
)
def test_a_wrong_protocol_is_refused_before_any_tracking(box_data, starts, more, message):
    with pytest.raises(vtbench.InputError, match=message):
        make.run("static", box_data, protocol=protocol(starts, more))
    assert not make.stored(".")


def test_the_example_tracker_fills_gaps_and_is_marked(cli, box_data):
    shutil.copytree(EXAMPLES, "plugin")
    random = np.random.default_rng(0)
    texture, truth = random.integers(0, 255, (10, 12, 3)), [make.square(frame) for frame in range(6)]
    for frame, (x, y, width, height) in enumerate(truth):
        image = random.integers(0, 30, (*make.SIZE, 3), np.uint8)
        if frame not in (2, 3):
            image[y : y + height, x : x + width] = texture
        make.save(image, box_data / f"a/img/{frame + 1:04d}.png")
    specs = "plugin/gap_filling_tracker.py:GapFilling", "plugin/template_tracker.py:Template"
    assert list(make.run(specs, box_data, sequence="a").sequences["iou"]) == pytest.approx([1, 4 / 6])
    found = vtbench.track(vtbench.load_tracker(specs[0]), box_data / "a/img", box=TRUTH[0])
    assert [list(prediction.box) for prediction in found] == TRUTH[:6].tolist()
    assert "GapFilling (offline)" in cli("report", "run").out
    assert vtbench.check_tracker(specs[0]).failed.empty


LAST_WORD = """
    class Mine(vtbench.Tracker):
        offline = {offline}
        def start(self, frame, prompt): self.seen, self.first = 1, prompt.box[0] < 30
        def step(self, frame): self.seen += 1
        def revise(self, final):
            return {answers} if final else None
    """


def test_an_offline_tracker_sees_the_frames_after_the_last_label(box_data):
    make.write(box_data / "a/groundtruth_rect.txt", make.lines([*ROWS[:3], *[["NaN"] * 4] * 3]))
    mine = write(LAST_WORD.format(offline=True, answers="{n: (0, 0, self.seen, 1) for n in range(1, self.seen)}"))
    make.run([mine, "static"], box_data, "folder", sequence="a")
    (revised, _), (static, _) = make.predictions("run").values()
    assert (revised[1:], len(static)) == ([[0, 0, 6, 1]] * 2, 3)


def test_a_bad_frame_that_only_an_offline_tracker_needs_fails_no_other(box_data):
    make.write(box_data / "a/groundtruth_rect.txt", make.lines([*ROWS[:3], *[["NaN"] * 4] * 3]))
    make.write(box_data / "a/img/0004.png", "no image")
    mine = write("from vtbench_adapters.static import Static\nclass Mine(Static): offline = True")
    assert list(make.run([mine, "static"], box_data, "folder", sequence="a", batch_size=8).failed["tracker"]) == [
        "Mine"
    ]


def test_overlaps_are_settled_on_the_final_answers(mask_data):
    logits = "np.indices((48, 64))[1] if self.first else np.full((48, 64), 9.5)"
    answers = f"{{2: vtbench.Prediction(mask=np.ones((48, 64), bool), logits={logits})}}"
    make.run(write(LAST_WORD.format(offline=True, answers=answers)), mask_data, "davis", sequence="b")
    assert [boxes[2] for boxes, _ in make.predictions("run").values()] == [[10, 0, 64, 48], [0, 0, 10, 48]]


def test_revisions_must_be_declared_and_of_frames_that_were_seen(box_data):
    with pytest.raises(vtbench.InputError, match="offline = True"):
        make.run(write(LAST_WORD.format(offline=False, answers="{}")), box_data)
    failed = make.run(write(LAST_WORD.format(offline=True, answers="{6: None}")), box_data, sequence="a").failed
    assert "revised frame 6, but has seen only 0 to 5 (from `revise` in" in failed["cause"].item()


@pytest.mark.parametrize("constructor", ["(self): ", "(self, options): super().__init__(options); "])
def test_a_plugin_has_its_options_when_it_is_built_and_is_closed(box_data, constructor):
    mine = write(f"""
        class Options(vtbench.Options):
            side: int = 1
        class Mine(vtbench.Tracker):
            Options = Options
            def __init__{constructor}self.box = 0, 0, self.options.side, self.options.side
            def start(self, frame, prompt): pass
            def step(self, frame): return self.box
            def close(self): open("closed", "a").write("x")
        """)
    make.run(f"{mine}:side=7", box_data, sequence="a")
    assert [boxes[-1] for boxes, _ in make.predictions("run").values()] == [[0, 0, 7, 7]]
    assert Path("closed").read_text() == "x"
