"""One tracker cannot harm the run, whatever its code does."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import psutil
import pytest

import vtbench
from tests import make
from vtbench.store.results import read_results

HEAD = "import argparse, atexit, ctypes, os, re, subprocess, sys, time\nimport numpy as np\nimport vtbench\n"
PLAIN = """
class Mine(vtbench.Tracker):
    def load(self):
        {load}

    def start(self, frame, prompt):
        self.box = prompt.box

    def step(self, frame):
        if self.box[1] == 7:
            {step}
        return self.box
"""
STAGED = """
class Mine(vtbench.StagedTracker):
    def load(self):
        {load}

    def prepare(self, frame):
        if frame[7, 4, 0] > 128 > frame[6, 4, 0]:
            {prepare}

    def encode(self, inputs):
        return inputs

    def begin(self, features, prompt, length):
        return prompt.box, vtbench.Prediction(prompt.box)

    def advance(self, steps):
        if any(step.track[1] == 7 for step in steps):
            {step}
        return [vtbench.Prediction(step.track) for step in steps]

    def end(self, track):
        if track[1] == 7:
            {end}
"""
FORMS = pytest.mark.parametrize("form", [PLAIN, STAGED], ids=["plain", "staged"])
FAULTS = {
    "frame_that_is_not_there": "NameError",
    "sys.exit(0)": "sys.exit(0)",
    "os._exit(0)": "exit status 0",
    "ctypes.string_at(0)": "Segmentation fault",
    "time.sleep(600)": "timed out",
    "re.match('(a+)+b', 60 * 'a')": "timed out",  # It holds the global lock.
    "input()": "EOFError",
    "breakpoint()": "needs --debug",
}


def write(code, path="mine.py", name="Mine", **lines):
    """In the forms above, the lines other than `load` run only on the sequence `b`."""
    if lines or code in (PLAIN, STAGED):
        code = code.format(**dict.fromkeys(["load", "prepare", "step", "end"], "pass") | lines)
    make.write(Path(path), HEAD + textwrap.dedent(code))
    return f"{path}:{name}"


def scored(tables):
    return tables.sequences.groupby("tracker")["sequence"].apply("".join).to_dict()


def equals_static(tables, column="iou"):
    by_tracker = tables.sequences.groupby("tracker")[column].apply(list)
    return len(by_tracker) > 1 and all(values == by_tracker["static"] for values in by_tracker)


@FORMS
@pytest.mark.parametrize("line", FAULTS)
def test_a_fault_costs_only_its_own_sequence(box_data, form, line):
    tables = make.run([write(form, step=line), "static"], box_data, timeout=1.5)
    assert scored(tables) == {"Mine": "ac", "static": "abc"}
    ((tracker, sequence, cause),) = tables.failed.to_numpy()
    assert (tracker, sequence, FAULTS[line] in cause) == ("Mine", "all/b", True), cause
    if "_exit" not in line:
        number = [text.strip() for text in Path("mine.py").read_text().splitlines()].index(line) + 1
        assert f"mine.py, line {number}" in cause
        assert (
            f'mine.py", line {number}' in json.loads(next(Path("run").rglob("*.failed.json")).read_text())["traceback"]
        )


@pytest.mark.parametrize(
    "lines",
    [
        {"end": "1 / 0"},
        {"prepare": "sys.exit(3)"},
        {"prepare": "ctypes.string_at(0)"},
        {"prepare": "time.sleep(600)"},
        {"step": "raise KeyboardInterrupt"},
    ],
    ids=str,
)
@pytest.mark.parametrize("batch_size", [None, 8])
def test_faults_in_the_other_stages(box_data, lines, batch_size):
    tables = make.run([write(STAGED, **lines), "static"], box_data, timeout=1.5, batch_size=batch_size)
    assert scored(tables) == {"Mine": "ac", "static": "abc"}


@FORMS
@pytest.mark.parametrize("line", ["1 / 0", "sys.exit(2)", "ctypes.string_at(0)", "time.sleep(600)"])
def test_a_tracker_that_cannot_be_loaded_fails_alone(box_data, form, line):
    tables = make.run(["static", write(form, load=line)], box_data, timeout=0.5)
    assert scored(tables) == {"static": "abc"}
    assert ["mine.py, line 7" in cause for cause in tables.failed["cause"]] == [True] * 3


@pytest.mark.parametrize("line", ["import nothing_of_this_name", "sys.exit(0)", "ctypes.string_at(0)"])
def test_a_tracker_that_cannot_be_imported(cli, box_data, line):
    command = "run", box_data, "--no-report", "--tracker", write(line)
    outcome = cli(*command)
    assert (outcome.code, "mine.py, line 4" in outcome.err) == (2, True), outcome.err
    assert cli(*command, "--tracker", "static").code == 1
    assert len(make.stored("results")) == 3


@FORMS
@pytest.mark.parametrize("debug", [False, True])
def test_arguments_and_the_working_directory_are_the_trackers_own(box_data, form, debug):
    Path("elsewhere").mkdir()
    load = "argparse.ArgumentParser().parse_args(); os.chdir('elsewhere')"
    mine = write(form, load=load, step="assert os.getcwd().endswith('elsewhere')")
    assert equals_static(make.run([mine, "static"], box_data, debug=debug))
    assert (len(make.stored("run")), list(Path("elsewhere").iterdir())) == (6, [])


def test_a_plain_tracker_cannot_reach_the_others(box_data):
    vandal = write(PLAIN, load="vtbench.Prediction.of_prompt = classmethod(lambda cls, prompt: cls())")
    make.run([vandal, "static"], box_data)
    make.run("static", box_data, out="alone")
    assert make.predictions("alone").items() < make.predictions("run").items()


def test_what_a_tracker_has_started_ends_with_the_run_and_what_it_has_written_stays(box_data):
    load = "self.log = open('log', 'w'); self.log.write(str(subprocess.Popen(['sleep', '600']).pid))"
    make.run(write(PLAIN, load=load + "; atexit.register(os.mkdir, 'tidied')"), box_data)
    pid = int(Path("log").read_text())
    assert Path("tidied").is_dir()
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


NEIGHBOURS = {
    "plain": """
        import model
        class {name}(vtbench.Tracker):
            def start(self, frame, prompt): pass
            def step(self, frame):
                from parts import late
                return 0, 0, model.WIDTH, late.HEIGHT
        """,
    "staged": """
        from vtbench_adapters.static import Static
        import model
        class {name}(Static):
            def prepare(self, frame):
                from parts import late
                return late.HEIGHT
            def encoder_key(self): return "the same in both"
            def load(self): self.model = self.runtime.shared("net", lambda: model)
            def advance(self, steps):
                return [vtbench.Prediction((0, 0, self.model.WIDTH, step.features)) for step in steps]
        """,
}


@pytest.mark.parametrize("form", NEIGHBOURS)
@pytest.mark.parametrize("way", ["run", "debug", "track"])
def test_two_folders_each_get_their_own_modules(box_data, form, way):
    specs = []
    for name, side in (("A", 5), ("B", 9)):
        make.write(Path(name, "model.py"), f"WIDTH = {side}")
        make.write(Path(name, "parts/late.py"), f"HEIGHT = {side + 1}")
        specs.append(write(NEIGHBOURS[form].format(name=name), f"{name}/tracker.py", name))
    if way == "track":
        tracks = [vtbench.track(vtbench.load_tracker(spec), box_data / "a/img", box=(1, 1, 2, 2)) for spec in specs]
        found = [list(prediction.box) for prediction in list(zip(*tracks, strict=True))[-1]]
    else:
        make.run(specs, box_data, sequence="a", debug=way == "debug", batch_size=4)
        found = [boxes[-1] for boxes, _ in make.predictions("run").values()]
    assert found == [[0, 0, 5, 6], [0, 0, 9, 10]]
    assert "model" not in sys.modules


def test_what_a_crashed_tracker_has_started_ends_too(box_data):
    step = "open('pid', 'w').write(str(subprocess.Popen(['sleep', '600']).pid)); ctypes.string_at(0)"
    make.run(write(PLAIN, step=step), box_data)
    pid = int(Path("pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_pool_can_spawn_a_function_of_the_trackers_file(box_data):
    load = "import multiprocessing as m; assert m.get_context('spawn').Pool(1).apply(seven) == 7"
    assert make.run(write("def seven(): return 7\n" + PLAIN, load=load), box_data, timeout=10).failed.empty


def test_a_new_host_does_not_start_in_another_trackers_folder(box_data):
    Path("elsewhere").mkdir()
    specs = [write(STAGED.replace("Mine", "Other"), "other.py", "Other", load="os.chdir('elsewhere')")]
    assert scored(make.run([*specs, write(PLAIN, step="1 / 0")], box_data)) == {"Mine": "ac", "Other": "abc"}


SHARERS = {
    "class": """
        class Mine(vtbench.Tracker):
            state = {}
            def start(self, frame, prompt): self.state["box"] = prompt.box
            def step(self, frame): return self.state["box"]
        """,
    "never reset": """
        import helper
        class Mine(vtbench.Tracker):
            def start(self, frame, prompt): helper.boxes.append(prompt.box)
            def step(self, frame): return helper.boxes[0]
        """,
    "default argument": """
        class Mine(vtbench.Tracker):
            def start(self, frame, prompt, seen=[]): seen.append(prompt.box); self.box = seen[0]
            def step(self, frame): return self.box
        """,
    "on a staged tracker itself": """
        from vtbench_adapters.static import Static
        class Mine(Static):
            def begin(self, features, prompt, length):
                self.box = prompt.box
                return None, vtbench.Prediction(self.box)
            def advance(self, steps): return [vtbench.Prediction(self.box)] * len(steps)
        """,
    "staged": """
        from vtbench_adapters.static import Static
        class Mine(Static):
            def begin(self, features, prompt, length):
                global answer
                answer = vtbench.Prediction(prompt.box)
                return None, answer
            def advance(self, steps): return [answer] * len(steps)
        """,
}


@pytest.mark.parametrize("kind", SHARERS)
@pytest.mark.parametrize("options", [{}, {"batch_size": 8, "starts": 2}, {"debug": True}], ids=str)
def test_shared_state_corrupts_no_score(mask_data, kind, options):
    make.write(Path("helper.py"), "boxes = []")
    assert equals_static(make.run([write(SHARERS[kind]), "static"], mask_data, "davis", prompt="box", **options), "jf")


@pytest.mark.parametrize("kind", SHARERS)
def test_trackers_check_finds_shared_state(kind):
    make.write(Path("helper.py"), "boxes = []")
    failed = vtbench.check_tracker(write(SHARERS[kind])).failed.set_index("check")
    assert "state is shared" in failed["detail"]["sharing"]


def test_trackers_check_passes_a_cache_and_survives_a_crash():
    cached = write(
        "CACHE = dict()\n" + PLAIN.replace("self.box = ", "self.box = CACHE.setdefault('net', ()) + "), step="pass"
    )
    assert vtbench.check_tracker(cached).failed.empty
    crashing = write(PLAIN.replace("== 7", "> 0"), step="ctypes.string_at(0)")
    assert "Segmentation fault" in vtbench.check_tracker(crashing).failed["detail"].item()


def test_variants_do_not_share_what_load_sets(box_data):
    mine = write("""
        class Options(vtbench.Options):
            side: int = 1
        class Mine(vtbench.Tracker):
            Options = Options
            def load(self): Mine.side = self.options.side
            def start(self, frame, prompt): pass
            def step(self, frame): return 0, 0, self.side, self.side
        """)
    make.run(f"{mine}:side={'|'.join(map(str, range(1, 11)))}", box_data, sequence="a")  # More than one turn's worth.
    assert [boxes[-1][2] for boxes, _ in make.predictions("run").values()] == list(range(1, 11))


@pytest.mark.parametrize("options", [{}, {"batch_size": 8}], ids=str)
def test_load_is_called_once_and_is_no_tracking_time(mask_data, options):
    mine = write(PLAIN, load="time.sleep(1); open('loads', 'a').write('x')")
    speed = make.run(mine, mask_data, "davis", **options).speed
    assert Path("loads").read_text() == "x"
    assert speed["seconds"].item() < 1 <= speed["load_seconds"].item()


def test_frame_sized_logits_decide_between_objects(mask_data):
    mine = write("""
        class Mine(vtbench.Tracker):
            def start(self, frame, prompt): self.first = prompt.box[0] < 30
            def step(self, frame):
                mask, columns = np.zeros(frame.shape[:2], bool), np.indices(frame.shape[:2])[1]
                mask[20:30, 10:40] = True
                return vtbench.Prediction(mask=mask, logits=columns if self.first else np.full(mask.shape, 24.5))
        """)
    make.run(mine, mask_data, "davis", sequence="b")
    assert [boxes[-1] for boxes, _ in make.predictions("run").values()] == [[25, 20, 40, 30], [10, 20, 25, 30]]
    with pytest.raises(RuntimeError, match=r"logits of shape \(2, 2\)"):
        vtbench.Prediction.checked(vtbench.Prediction(mask=np.ones((3, 3)), logits=np.ones((2, 2))), (3, 3))


POLICY = """
    from vtbench_adapters.sam2_family.network import Network
    from vtbench_adapters.sam2_family.policy import Policy
    from vtbench_adapters.sam2_family.sam2 import Sam2

    def counted(self, images, encode=Network.encode):
        open("passes", "a").write("x")
        return encode(self, images)
    Network.encode = counted

    class Silent(Policy):
        def observe(self, candidates, chosen):
            pass

    class Mine(Sam2):
        policy = Silent
    """


def test_a_policy_shares_the_encoder_and_may_observe_in_silence(box_data, seeded_weights):
    specs = [f"{name}:{seeded_weights}" for name in (write(POLICY), "sam2")]
    assert make.run([*specs, write(PLAIN, "plain.py")], box_data, sequence="a").failed.empty
    assert Path("passes").read_text() == "x" * 6
    _, mine, theirs = make.predictions("run").values()
    assert mine == theirs


def test_debugging_reaches_a_breakpoint_and_stops_at_the_first_fault(box_data):
    mine = write(PLAIN, step="breakpoint(); 1 / 0")
    command = [sys.executable, "-m", "vtbench", "run", box_data, "--tracker", mine, "--debug", "--out", "run"]
    process = subprocess.run(command, input="p self.box\nc\n", capture_output=True, text=True, check=False)
    assert (process.returncode, "(4.0, 7.0, 16.0, 17.0)" in process.stdout) == (1, True)
    assert "Traceback" in process.stderr
    assert list(read_results([Path("run")])[0].records) == ["all/a"]


def test_a_script_without_a_main_guard_runs_once(box_data):
    make.write(Path("queue.py"), "raise SystemExit('not the standard one')")
    script = "import vtbench; print('once'); vtbench.run('mine.py:Mine', data_root='boxes', report=False)"
    write(PLAIN)
    assert subprocess.check_output([sys.executable, make.write(Path("own/job.py"), script)], text=True) == "once\n"
