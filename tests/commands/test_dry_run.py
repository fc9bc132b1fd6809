import http.server
import threading
from pathlib import Path

import pytest

import vtbench
from tests import make

PLUGINS = """\
import urllib.request
from pathlib import Path
import vtbench

class Still(vtbench.Tracker):
    def start(self, frame, prompt):
        self.box = prompt.box

    def step(self, frame):
        return self.box

class Fetching(Still):
    def weights(self):
        if not Path("w.bin").exists():
            urllib.request.urlretrieve("http://127.0.0.1:PORT/w.bin?token=secret", "w.bin")
        return [Path("w.bin")]

class Logging(Still):
    def load(self):
        Path("log.txt").write_text("loaded")

class Crashing(Still):
    def step(self, frame):
        import os
        os._exit(3)
"""


def everything():
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in Path().rglob("*")}


@pytest.fixture
def requests():
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        make.write(Path("plugins.py"), PLUGINS.replace("PORT", str(server.server_port)))
        yield asked
        server.shutdown()


def test_a_dry_run_writes_and_downloads_nothing_and_says_what_it_cannot_time(requests, box_data):
    before = everything()
    trackers = [f"plugins.py:{name}" for name in ("Fetching", "Logging", "Crashing")]
    tables = vtbench.run([*trackers, make.tracker("Bright", "sleep=0.02")], data_root=box_data, dry_run=True)
    assert (everything(), requests) == (before, [])
    assert tables.downloads["download"].item().endswith("/w.bin")
    assert list(tables.plan["frames"]) == [18] * 4
    assert list(tables.plan["seconds"].isna()) == [True, True, True, False]
    assert "writes log.txt" in tables.plan["basis"][1]
    assert tables.plan["seconds"][3] >= 18 * 0.02
    assert not tables.estimate["complete"].item()


def test_a_dry_run_tells_what_is_reused_and_stale(requests, cli, box_data):
    vtbench.run(["static", "plugins.py:Still"], data_root=box_data, sequence="a", debug=True, report=False)
    make.write(Path("plugins.py"), PLUGINS.replace("return self.box", "return None"))
    before = everything()
    outcome = cli("run", box_data, "--tracker", "static", "--tracker", "plugins.py:Still", "--dry-run")
    rows = [line.split()[:7] for line in outcome.out.splitlines()]
    assert ["static", "folder", "3", "1", "0", "2", "12"] in rows
    assert ["Still", "folder", "3", "0", "1", "3", "18"] in rows
    assert "6 stored frames" in outcome.out
    assert "the run would stop" in outcome.out
    assert (outcome.code, everything()) == (0, before)
