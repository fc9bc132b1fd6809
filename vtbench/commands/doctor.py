"""`vtbench doctor`."""

from collections.abc import Callable

import pandas as pd

from vtbench.plugins.cuda import cuda_devices, missing_kernels
from vtbench.plugins.registry import installed, open_dataset, plugin
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.tracker import BaseTracker
from vtbench.reporting.tables import Display, Tables
from vtbench.store.record import package_versions
from vtbench.support.errors import InputError, describe
from vtbench.support.machine import cpu_name


def doctor(*, echo: bool = False) -> Tables:
    """Describe this installation: versions, devices, precision, cached weights and datasets. Downloads nothing.

    Args:
        echo: Print the findings.

    Returns:
        The table `findings` (what, name, finding).

    Example:
        >>> findings = vtbench.doctor().findings
    """
    rows = [["version", name, version] for name, version in package_versions(network=True).items()]
    rows.append(["device", "cpu", cpu_name()])
    rows += _tried("device", "cuda", _devices)
    for name in installed("tracker"):
        rows += _tried("weights", name, _weights)
    for name in installed("dataset"):
        rows += _tried("dataset", name, _dataset)
    if echo:
        Display("findings", "This installation", ["what", "name", "finding"], rows).print()
    return Tables(findings=pd.DataFrame(rows, columns=["what", "name", "finding"]))


def _tried(what: str, name: str, look: Callable[[str], dict[str, str]]) -> list[list[str]]:
    try:
        return [[what, *item] for item in look(name).items()]
    except Exception as error:
        return [[what, name, f"broken: {describe(error)}"]]


def _devices(_: str) -> dict[str, str]:
    default = Runtime()
    found = {device: Runtime(device).hardware() for device in cuda_devices()}
    return found | missing_kernels() | {"default": f"{default.device}, precision {default.precision}"}


def _weights(name: str) -> dict[str, str]:
    cached = plugin("tracker", name, BaseTracker).cached_weights()
    return {} if cached is None else {name: f"cached: {', '.join(cached) or 'none'}"}


def _dataset(name: str) -> dict[str, str]:
    with open_dataset(name) as dataset:
        if dataset.generated:
            return {name: "generated"}
        try:
            return {name: f"{len(dataset.select([]))} of {len(dataset.entries)} sequences in {dataset.root}"}
        except InputError:
            return {name: f"not found in {dataset.root}"}
