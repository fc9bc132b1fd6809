"""However the work is dealt out, the results are those of a single process."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests import make

FAULTY = make.tracker("Faulty")


@pytest.fixture
def trackers(seeded_weights, box_data):
    trackers = [f"samurai:{seeded_weights}", FAULTY]
    make.run(trackers, box_data, out="serial")
    assert len(make.predictions("serial")) == 6
    return trackers


def test_shards_write_into_one_folder_at_once(trackers):
    command = [
        sys.executable,
        "-m",
        "vtbench",
        "run",
        "--dataset=otb",
        "--data-root=boxes",
        "--out=run",
        "--device=cpu",
    ]
    shards = [subprocess.Popen([*command, *(f"--tracker={t}" for t in trackers), f"--shard={i}/2"]) for i in (1, 2)]
    assert [shard.wait() for shard in shards] == [0, 0]
    assert make.predictions("run") == make.predictions("serial")


def test_several_devices_with_a_worker_that_dies(trackers, capsys):
    Path("fault").write_text("die once")
    assert make.run(trackers, "boxes", device="cpu,cpu").failed.empty
    assert "A worker died on b" in capsys.readouterr().err
    assert make.predictions("run") == make.predictions("serial")


def test_a_sequence_that_kills_every_worker_fails_alone(box_data):
    Path("fault").write_text("die")
    tables = make.run(FAULTY, box_data, isolate=True)
    assert "died 3 times" in tables.failed["cause"].item()
    assert list(tables.sequences["sequence"]) == ["a", "c"]


def test_ray_with_two_workers_of_which_one_is_killed(trackers, monkeypatch, capsys):
    for name, value in {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}.items():
        monkeypatch.setenv(name, value)
    ray = pytest.importorskip("ray")
    # Ray's dashboard process asks cloud metadata services what it runs on, even without a dashboard to show.
    monkeypatch.setattr(ray._private.node.Node, "start_api_server", lambda *_, **__: None)
    local = {"_node_ip_address": "127.0.0.1", "include_dashboard": False, "object_store_memory": 100 * 2**20}
    cluster = ray.init("local", num_cpus=2, num_gpus=0, resources={"TPU": 0}, **local)
    try:
        Path("fault").write_text("die once")
        assert make.run(trackers, "boxes", ray=cluster.address_info["address"]).failed.empty
    finally:
        ray.shutdown()
    assert "A worker died on b" in capsys.readouterr().err
    assert make.predictions("run") == make.predictions("serial")
