import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import vtbench
from tests import make
from tests.box_benchmarks import imported

NAMES = [f"s{number}" for number in range(8)]


@pytest.fixture
def results():
    """Imports results in which some sequences are shifted from the fourth frame on."""
    make.box_dataset(Path("boxes"), NAMES)

    def store(out, shifts=None, names=NAMES, tracker="t"):
        for name in names:
            rows = [make.square(frame, NAMES.index(name)) for frame in range(6)]
            rows[3:] = [(x + (shifts or {}).get(name, 0), *rest) for x, *rest in rows[3:]]
            make.write(Path(f"{out}-{tracker}/{name}.txt"), make.lines(rows))
        vtbench.import_(
            f"{out}-{tracker}", format="boxes", tracker=tracker, dataset="otb", data_root="boxes", out=out, report=False
        )
        return out

    store("base")
    return store


def test_an_identical_run_passes(cli, results):
    assert cli("compare", "base", results("same"), "--max-drop", 0, "--max-sequence-drop", 0).code == 0


@pytest.mark.parametrize("baseline", ["base", "base.json"])
@pytest.mark.parametrize(
    ("candidate", "failed"),
    [
        ({"shifts": dict.fromkeys(NAMES, 1)}, ["success AUC"]),
        ({"shifts": {"s2": 30}}, ["success AUC", "all/s2"]),
        ({"names": NAMES[1:]}, ["all/s0"]),
        ({"tracker": "other"}, ["t"]),
    ],
    ids=["drop", "collapse", "missing sequence", "missing tracker"],
)
def test_regressions_fail(cli, results, baseline, candidate, failed):
    assert cli("compare", "base", "--save-baseline", "base.json").code == 0
    assert cli("compare", baseline, results("new", **candidate)).code == 1
    assert list(vtbench.compare(baseline, "new").failed["subject"]) == failed


def test_a_gain_passes_also_where_lower_is_better(mask_data):
    make.run(["static", make.tracker("Bright")], mask_data, "davis", sequence="a")
    for options in ({}, {"protocol": "vcod", "metric": "mae"}):
        assert vtbench.compare("run:static", "run:bright", **options).failed.empty
        assert not vtbench.compare("run:bright", "run:static", **options).failed.empty


def test_the_outputs_name_what_moved(cli, results):
    files = "--markdown", "m.md", "--json", "j.json", "--junit", "j.xml"
    outcome = cli("compare", "base", results("new", {"s2": 30}), "--max-drop", 0.5, *files, "--save-baseline", "b.json")
    assert "fell on frames 0004 to 0006" in outcome.out
    assert "| FAIL | sequence | all/s2 | 0.952 | 0.476 | -0.476 |" in Path("m.md").read_text()
    assert json.loads(Path("j.json").read_text())["passed"] is False
    assert [case.get("name") for case in ElementTree.parse("j.xml").iterfind(".//testcase[failure]")] == [
        "sequence all/s2"
    ]
    assert not Path("b.json").exists()


def test_variants_are_matched_and_their_settings_named(box_data):
    make.run(make.tracker("Bright"), box_data, out="a")
    make.run(make.tracker("Bright", "masks=true"), box_data, out="b")
    tables = vtbench.compare("a", "b")
    assert tables.failed.empty
    assert list(tables.settings["difference"]) == ["option masks: false -> true"]


def test_a_failed_sequence_fails_and_is_no_baseline(cli, box_data):
    make.run(make.tracker("Faulty"), box_data, out="a")
    Path("fault").write_text("raise")
    make.run(make.tracker("Faulty"), box_data, out="b")
    assert "out of cheese" in vtbench.compare("a", "b").failed["detail"].item()
    assert cli("compare", "b", "--save-baseline", "b.json").code == 2


def test_refusals(cli, results):
    vtbench.save_baseline("base", "fmox.json", protocol="fmox")
    make.write(Path("boxes/s1/groundtruth_rect.txt"), make.lines([make.square(0)] * 6))
    make.write(Path("other.json"), "[]")
    for arguments, message in [
        (["fmox.json", "base"], "the protocols differ"),
        (["base", results("new")], "the annotations of all/s1 differ"),
        (["base", "base", "--max-slowdown", 0.1], "--isolate"),
        (["base", "base", "--max-drop", "nan"], "finite"),
        (["other.json", "base"], "not a baseline file"),
        (["base:nobody", "base"], "matches none of its trackers: t"),
        (["nowhere", "base"], "no such run folder"),
    ]:
        outcome = cli("compare", *arguments)
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err


def test_no_option_is_ignored(cli, results):
    vtbench.save_baseline("base", "otb.json")
    assert cli("compare", "otb.json", "otb.json", "--protocol", "OTB").code == 0
    for arguments, message in [
        (["otb.json", "otb.json", "--protocol", "fmox"], "saved with otb, and --protocol asks for fmox"),
        (["otb.json", "otb.json", "--protocol", "nothing"], "unknown protocol"),
        (["otb.json", "--save-baseline", "new.json", "--protocol", "fmox"], "cannot be scored anew"),
        (["otb.json:t", "otb.json", "--data-root", "boxes"], "both sides are baseline files"),
        (["base", "base", "--json", "gate", "--junit", "./gate"], "a file of their own"),
    ]:
        outcome = cli("compare", *arguments)
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err


LENIENT = "--max-drop", 1, "--max-sequence-drop", 1


def test_an_oracle_meets_a_tracker_only_if_both_are_named(cli, box_data):
    make.run("static", box_data, out="plain")
    make.run(make.tracker("Oracle"), box_data, out="told")
    vtbench.save_baseline("told", "told.json")
    for sides in [("plain:static", "told"), ("plain", "told:Oracle"), ("told.json", "plain:static")]:
        outcome = cli("compare", *sides, *LENIENT)
        assert (outcome.code, "Oracle is an oracle" in outcome.err) == (2, True), outcome.err
    outcome = cli("compare", "plain:static", "told.json:Oracle", *LENIENT)
    assert (outcome.code, "Not on equal terms" in outcome.out) == (0, True)
    assert cli("compare", "told.json", "told").code == 0


@pytest.mark.parametrize("other", [{"prompt": "mask"}, {"starts": 2}, {"jitter": 0.1}], ids=str)
def test_kinds_of_prompt_meet_only_if_both_trackers_are_named(cli, mask_data, other):
    make.run("static", mask_data, "davis", out="a", prompt="box")
    make.run("static", mask_data, "davis", out="b", **{"prompt": "box"} | other)
    for sides in [("a", "b"), ("b", "a:static")]:
        outcome = cli("compare", *sides, *LENIENT)
        assert (outcome.code, "the prompts differ" in outcome.err) == (2, True), outcome.err
    assert cli("compare", "a:static", "b:static", *LENIENT).code == 0


def test_another_seed_or_an_unknown_prompt_is_no_other_kind(cli, results):
    for seed in (1, 2):
        make.run("static", "boxes", out=f"seed{seed}", jitter=0.1, seed=seed)
    assert cli("compare", "seed1", "seed2", *LENIENT).code == 0
    assert cli("compare", results("imported", tracker="static"), "seed1", *LENIENT).code == 0


def test_the_gate_says_when_its_sequences_are_too_few(cli, results):
    worse = results("worse", dict.fromkeys(NAMES, 1), names=NAMES[:5])
    assert "no result can be significant on 5, of the 6 needed" in cli("compare", "base", worse).out


def test_speed_and_memory_limits(box_data):
    assert set(make.run("static", box_data, isolate=True).timing["mode"]) == {"isolated"}
    vtbench.save_baseline("run", "b.json")
    baseline, limits = json.loads(Path("b.json").read_text()), {"max_slowdown": 0.1, "max_memory_growth": 0.1}
    assert vtbench.compare("b.json", "run", **limits).failed.empty
    speed = baseline["entries"][0]["speed"]
    speed |= {"fps": 2 * speed["fps"], "peak_bytes": speed["peak_bytes"] / 2}
    Path("b.json").write_text(json.dumps(baseline))
    assert list(vtbench.compare("b.json", "run", **limits).failed["check"]) == ["speed", "memory"]
    speed["hardware"] = "abacus"
    Path("b.json").write_text(json.dumps(baseline))
    assert vtbench.compare("b.json", "run").failed.empty
    with pytest.raises(vtbench.InputError, match="across hardware"):
        vtbench.compare("b.json", "run", **limits)


def test_the_gate_takes_the_protocols_score_where_only_one_side_has_uneven_repeats():
    rows = [make.square(frame) for frame in range(6)]
    for name, answers in (("a", rows), ("b", [(0, 0, 0, 0)] * 6)):
        make.write(Path(f"data/val/{name}/groundtruth.txt"), make.lines(rows))
        make.write(Path(f"theirs/{name}/{name}_001.txt"), make.lines(answers))
    imported("got10k", "got10k", out="even")
    make.write(Path("theirs/b/b_002.txt"), make.lines([(0, 0, 0, 0)] * 6))
    imported("got10k", "got10k", out="uneven")
    mean = vtbench.compare("even", "uneven").checks.iloc[0]
    assert (mean["baseline"], mean["candidate"], mean["passed"]) == (0.5, pytest.approx(1 / 3), False)
