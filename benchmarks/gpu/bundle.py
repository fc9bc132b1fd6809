"""Pack what `make gpu-check` needs beside this checkout, for a machine that has PyTorch but no network.

The bundle holds vtbench's entry points and those of its dependencies that such a machine lacks, in the versions that
are installed here.
"""

import argparse
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import Distribution, distribution
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import vtbench

_ROOT = Path(__file__).parents[2]
FOLDER = _ROOT / ".gpu-bundle" / "site-packages"
LIMIT_BYTES = 20 * 10**6

ON_THE_MACHINE = {
    *("torch", "torchvision", "transformers", "timm", "huggingface-hub", "safetensors"),
    *("numpy", "scipy", "pandas", "pyarrow", "matplotlib", "contourpy", "pillow", "opencv-python-headless"),
    *("cloudpickle", "filelock", "httpx", "jinja2", "lazy-loader", "psutil", "rich", "typer"),
    *("packaging", "portalocker", "pyyaml", "tqdm", "pytest", "hypothesis"),
}
"""What the GPU machine must have, with whatever these need."""
LEFT_OUT = {"av"}
"""It is larger than the whole limit, and the check opens no video."""
_GLIBC_MINORS = range(17, 29)
"""Wheels for glibc 2.17 to 2.28, which is the most that torch's own wheels ask for."""


def missing_packages(requirements: list[str], python: str) -> dict[str, Distribution]:
    """Of the `requirements` and of theirs, the installed packages that the machine lacks."""
    machine = {"python_version": python, "python_full_version": f"{python}.0", "sys_platform": "linux"}
    machine |= {"platform_system": "Linux", "os_name": "posix", "extra": ""}
    found, waiting = {}, list(requirements)
    while waiting:
        requirement = Requirement(waiting.pop())
        name = canonicalize_name(requirement.name)
        applies = requirement.marker is None or requirement.marker.evaluate(machine)
        if applies and name not in ON_THE_MACHINE | LEFT_OUT and name not in found:
            found[name] = distribution(name)
            waiting += found[name].requires or []
    return found


def _is_compiled(package: Distribution) -> bool:
    """sam2's extension is optional, and stays behind."""
    return package.name.lower() != "sam2" and any(_is_extension(file) for file in package.files or [])


def _is_extension(file: Any) -> bool:
    return file.suffix in (".so", ".pyd")


def _copy(package: Distribution, folder: Path) -> None:
    """Pure Python runs anywhere, and some of these packages have no wheel to fetch."""
    for file in package.files or []:
        is_outside = ".." in file.parts  # Such as a command in `bin`.
        if not (is_outside or _is_extension(file) or file.suffix == ".pyc" or file.name == "direct_url.json"):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file.locate(), folder / file)


def _fetch(packages: list[Distribution], folder: Path, python: str, processor: str) -> None:
    platforms = [f"manylinux_2_{minor}_{processor}" for minor in _GLIBC_MINORS] + [f"manylinux2014_{processor}"]
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"]
    command += [f"--target={folder}", f"--python-version={python}", *(f"--platform={name}" for name in platforms)]
    subprocess.run(command + [f"{package.name}=={package.version}" for package in packages], check=True)


def write_entry_points(project: dict[str, Any], folder: Path) -> None:
    """As an editable installation does: the code itself comes from the checkout."""
    info = folder / f"vtbench-{vtbench.__version__}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: vtbench\nVersion: {vtbench.__version__}\n")
    lines = []
    for group, points in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in points.items()), ""]
    (info / "entry_points.txt").write_text("\n".join(lines))


def pack(python: str, processor: str) -> None:
    project = tomllib.loads((_ROOT / "pyproject.toml").read_text())["project"]
    packages = missing_packages(project["dependencies"], python)
    unfinished = FOLDER.with_name("unfinished")  # So that the check never takes half a bundle for a whole one.
    shutil.rmtree(FOLDER.parent, ignore_errors=True)
    _fetch([package for package in packages.values() if _is_compiled(package)], unfinished, python, processor)
    for package in packages.values():
        if not _is_compiled(package):
            _copy(package, unfinished)
    write_entry_points(project, unfinished)
    size = sum(file.stat().st_size for file in unfinished.rglob("*") if file.is_file())
    if size > LIMIT_BYTES:
        sys.exit(f"{unfinished} has {size / 1e6:.1f} MB, which is past the limit of {LIMIT_BYTES / 1e6:.0f} MB")
    unfinished.rename(FOLDER)
    print(
        f"{FOLDER.parent.name}: {size / 1e6:.1f} MB for Python {python} on {processor}: {', '.join(sorted(packages))}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu.bundle", description=__doc__)
    parser.add_argument("--python", default="3.12", help="the GPU machine's version, as in 3.12")
    parser.add_argument("--processor", default="x86_64", choices=["x86_64", "aarch64"], help="the GPU machine's")
    pack(**vars(parser.parse_args()))
