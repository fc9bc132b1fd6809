"""Downloads, against a server of the test's own on loopback."""

import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import vtbench
from vtbench.io import archives, download
from vtbench.support import limits
from vtbench_datasets import fmox


@pytest.fixture
def server(monkeypatch):
    state = SimpleNamespace(files={}, cut=set(), ranges=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.rpartition("/")[2]
            if name not in state.files:
                return self.send_error(404)
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            body = state.files[name][start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                state.ranges.append((name, start))
                self.wfile.write(body[: len(body) // 2] if name in state.cut else body)
                state.cut.discard(name)
            return None

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    monkeypatch.setattr(download, "PAUSE_SECONDS", 0)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{running.server_port}"
        yield state
        running.shutdown()


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


@pytest.fixture
def get(server, monkeypatch):
    """Downloads an FMOX of one frame."""
    image = {"image_file_name": "00000000.png", "annotations": [{"bbox_xyxy": [0, 0, 2, 2]}]}
    labels = json.dumps(
        {"databases": [{"dataset_name": "TbD", "sub_datasets": [{"subdb_name": "s", "images": [image]}]}]}
    )
    monkeypatch.setattr(fmox, "ANNOTATIONS_SHA256", hashlib.sha256(labels.encode()).hexdigest())
    members = {"imgs/s/00000000.png": np.random.default_rng(0).bytes(400_000), "imgs_gt/s/00000000.png": b"high speed"}
    server.files |= {"FMOX_All4.json": labels.encode(), "TbD_benchmark.zip": zipped(members)}
    return lambda: vtbench.download_dataset(f"fmox:mirror={server.url}", data_root="fmox")


def test_a_broken_transfer_resumes_and_only_the_frames_are_unpacked(server, get):
    server.cut.add("TbD_benchmark.zip")
    get()
    assert [start > 0 for name, start in server.ranges if name.endswith(".zip")] == [False, True]
    assert [(str(path), path.stat().st_size) for path in Path("fmox").rglob("*.png")] == [
        ("fmox/TbD/imgs/s/00000000.png", 400_000)
    ]
    get()
    assert len(server.ranges) == 3


def test_wrong_annotations_are_discarded(server, get):
    server.files["FMOX_All4.json"] += b" "
    with pytest.raises(vtbench.InputError, match="checksum"):
        get()
    assert not Path("fmox/FMOX_All4.json").exists()


def test_a_truncated_archive_is_fetched_anew(server, get):
    whole = server.files["TbD_benchmark.zip"]
    server.files["TbD_benchmark.zip"] = whole[:1000]
    with pytest.raises(vtbench.InputError, match=r"TbD_benchmark\.zip: the archive is truncated"):
        get()
    server.files["TbD_benchmark.zip"] = whole
    assert len(get().sequences) == 1


@pytest.mark.parametrize("name", ["../imgs/s/0.png", "/imgs/s/0.png", "imgs\\..\\..\\s\\0.png"])
def test_no_member_leaves_the_folder(server, get, name):
    server.files["TbD_benchmark.zip"] = zipped({name: b"x"})
    with pytest.raises(vtbench.InputError, match="outside the folder"):
        get()
    assert not list(Path().rglob("*.png"))


def test_free_space_is_checked_first(server, get, monkeypatch):
    monkeypatch.setattr(archives.shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    with pytest.raises(vtbench.InputError, match="free disk space"):
        get()
    assert [name for name, _ in server.ranges] == ["FMOX_All4.json"]


def test_an_archive_past_the_limit_is_not_unpacked(get, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 1)
    with pytest.raises(vtbench.InputError, match="more than the limit"):
        get()


@pytest.mark.parametrize(
    ("spec", "files"),
    [
        ("davis", {"DAVIS-2017-trainval-480p.zip": zipped({"DAVIS/Annotations/480p/s/00000.png": b"x"})}),
        ("cad", {"CamouflagedAnimalDataset.zip": zipped({"CamouflagedAnimalDataset/s/groundtruth/001_gt.png": b"x"})}),
        (
            "vot:edition=2022",
            {
                "description.json": b'{"sequences": [{"name": "s", "annotations": {"url": "s.zip"}, '
                b'"channels": {"color": {"url": "c.zip"}}}]}',
                "s.zip": zipped({"groundtruth.txt": b"1,1,2,2"}),
                "c.zip": zipped({"00000001.jpg": b"x"}),
            },
        ),
    ],
)
def test_other_datasets(server, spec, files):
    server.files |= files
    spec += f"{',' if ':' in spec else ':'}mirror={server.url}"
    assert list(vtbench.download_dataset(spec).sequences["sequence"]) == ["s"]


def test_a_dataset_without_a_stable_address_says_where_to_get_it():
    with pytest.raises(vtbench.InputError, match="Get it from http"):
        vtbench.download_dataset("lasot")


def test_sam_pms_module_is_downloaded_and_verified(server, monkeypatch, tmp_path):
    from vtbench_adapters.sam_pm import tracker

    monkeypatch.setattr(tracker, "_cached_module", lambda: tmp_path / "pm.pth")
    monkeypatch.setattr(tracker, "MODULE_URL", f"{server.url}/pm.pth")
    with pytest.raises(vtbench.InputError, match=r"weights are missing.*404.*checkpoint=PATH"):
        tracker.module_weights(tracker.ModuleOptions())
    server.files["pm.pth"] = b"hello\n"
    with pytest.raises(vtbench.InputError, match="checksum"):
        tracker.module_weights(tracker.ModuleOptions())
    monkeypatch.setattr(tracker, "MODULE_BLOB", "ce013625030ba8dba906f756967f9e9ca394464a")  # From `git hash-object`.
    assert tracker.module_weights(tracker.ModuleOptions()).read_bytes() == b"hello\n"
    with pytest.raises(vtbench.InputError, match="fits no other"):
        tracker.module_weights(tracker.ModuleOptions(model="base", checkpoint="pm.pth"))


def test_efficienttams_weights_come_from_the_hub_and_then_from_the_cache(tmp_path):
    import os
    import subprocess
    import sys

    from tests.seeded import save_engine_weights

    body = save_engine_weights(tmp_path / "w.pt", "ti").read_bytes()

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/yunyangx/efficient-track-anything/resolve/main/efficienttam_ti.pt":
                return self.send_error(404)
            self.send_response(200)
            for name, value in {"Content-Length": len(body), "ETag": '"abc"', "X-Repo-Commit": "0" * 40}.items():
                self.send_header(name, str(value))
            self.end_headers()
            return self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    def run(model):
        command = (
            f"-m vtbench run --tracker efficienttam --model {model} --image-size 64 --dataset demo:frames=2 --no-report"
        )
        return subprocess.run([sys.executable, *command.split()], env=environment, capture_output=True, text=True)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": "hub", "NO_PROXY": "127.0.0.1"}
        assert run("ti").returncode == 0
        hub.shutdown()
    Path("results").rename("first")
    assert run("ti").returncode == 0
    refused = run("s")
    assert refused.returncode == 2
    assert "not cached and cannot be downloaded" in refused.stderr
    assert "Traceback" not in refused.stderr
