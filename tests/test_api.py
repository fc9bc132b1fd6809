"""The public names: their documentation, their types, and the cost of importing them."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import vtbench
from tests import make
from vtbench.commands.run.options import documented_arguments, run_options

FUNCTIONS = [name for name in vtbench.__all__ if inspect.isfunction(getattr(vtbench, name))]

USER_SCRIPT = """\
import vtbench

tracker: vtbench.BaseTracker = vtbench.load_tracker("static", device="cpu")
for prediction in vtbench.track(tracker, "clip.mp4", box=(1, 2, 3, 4)):
    box: vtbench.Box | None = prediction.box
tables: vtbench.Tables = vtbench.run(["static"], "folder", data_root="clip.mp4", box=[(1, 2, 3, 4)])
version: str = vtbench.__version__
vtbench.load_tracker(3)  # arg-type
vtbench.load_tracker("static", devise="cpu")  # call-arg
vtbench.run("static", "demo", starts="3")  # arg-type
vtbench.run(3)  # arg-type
vtbench.no_such_name  # attr-defined
"""
# Only for speed: reading these libraries would take mypy most of a minute.
MYPY_SETTINGS = """\
[mypy]
[mypy-torch.*,numpy.*,pandas.*,matplotlib.*,scipy.*,cv2.*,av.*,PIL.*,ray.*,rich.*,pydantic.*,httpx.*,jinja2.*]
follow_imports = skip
follow_imports_for_stubs = True
"""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_is_documented(name):
    function = getattr(vtbench, name)
    signature = inspect.signature(function)
    assert list(documented_arguments(function)) == list(signature.parameters)
    assert ("Returns:" in function.__doc__) == (signature.return_annotation is not None)
    assert f"vtbench.{name}(" in function.__doc__.partition("Example:")[2]


def test_the_help_of_run_is_its_docstring(cli):
    shown = "".join(cli("run", "--help").out.split())
    for option in run_options():
        assert "--" + option.name.replace("_", "-") in shown
        assert "".join(option.help.split()) in shown
    assert documented_arguments(vtbench.run)["data_root"].endswith("else the cache.")


@pytest.mark.parametrize(
    ("words", "heavy"),
    [
        ([], {"numpy", "pandas", "torch", "pydantic"}),
        (["run"], {"numpy", "pandas", "torch"}),  # Typer itself imports pydantic once it has parsed a command's name.
    ],
)
def test_help_imports_nothing_heavy(words, heavy):
    command = [sys.executable, "-X", "importtime", "-m", "vtbench", *words, "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & heavy


def test_the_worker_can_start_before_pandas_is_imported():
    modules = "vtbench.commands.experiment, vtbench.commands.run.checks, vtbench.commands.run.steps"
    code = f"import sys, {modules}; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_protocols_are_listed(cli):
    protocols = vtbench.protocols().protocols.set_index("name")
    assert {"otb", "davis", "fmox"} <= set(protocols.index)
    assert protocols["error"].isna().all()
    assert protocols.loc["otb", "summary"][:30] in cli("protocols").out


def test_a_users_mypy_sees_the_types_of_the_installed_package():
    for folder in ("vtbench", "adapters", "datasets"):
        shutil.copytree(make.ROOT / folder, Path("source", folder), ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(make.ROOT / file, "source")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", "site", "./source"], check=True)
    make.write(Path("user/script.py"), USER_SCRIPT)
    make.write(Path("user/mypy.ini"), MYPY_SETTINGS)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd="user", env=environment, capture_output=True, text=True, check=False).stdout

    assert Path(python("-c", "import vtbench; print(vtbench.__file__, end='')")).is_relative_to(Path("site").resolve())
    findings = python("-m", "mypy", "script.py")
    found = re.findall(r"^script\.py:(\d+): error: .*\[([a-z-]+)\]$", findings, re.MULTILINE)
    numbered = enumerate(USER_SCRIPT.splitlines(), 1)
    assert found == [(str(number), line.partition("# ")[2]) for number, line in numbered if "#" in line], findings
