import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from tests import make

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
# A shell starts background jobs with Ctrl-C ignored, which the processes that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference():
    if not os.environ.get("VTBENCH_REFERENCE"):
        pytest.skip("VTBENCH_REFERENCE is not set")
    return (make.ROOT / os.environ["VTBENCH_REFERENCE"]).resolve()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test works in an empty folder, and sees none of the user's datasets."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VTBENCH_DATA", str(tmp_path / "datasets"))
    monkeypatch.delenv("VTBENCH_TRACEBACK", raising=False)


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process."""
    from vtbench.cli import main

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["vtbench", *map(str, arguments)])
        capsys.readouterr()
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as stop:
            main()
        signal.signal(signal.SIGTERM, handler)
        outcome = Outcome(stop.value.code, *capsys.readouterr())
        assert "Traceback" not in outcome.err
        return outcome

    return call


@pytest.fixture
def box_data():
    return make.box_dataset(Path("boxes"))


@pytest.fixture
def mask_data():
    return make.mask_dataset(Path("masked"))


@pytest.fixture(scope="session")
def seeded_weights(tmp_path_factory):
    """Options for SAM 2.1 tiny at 64 px, with weights that need no download."""
    from tests.seeded import save_engine_weights

    path = save_engine_weights(tmp_path_factory.mktemp("weights") / "tiny.pt", "tiny")
    return f"model=tiny,image_size=64,checkpoint={path}"
