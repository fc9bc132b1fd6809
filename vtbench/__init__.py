"""Benchmark video trackers. Names are imported on first use, so that importing the package is instant."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "Dataset": "plugins.dataset",
    "Entry": "plugins.dataset",
    "Metric": "plugins.protocol",
    "Protocol": "plugins.protocol",
    "InputError": "support.errors",
    "Options": "plugins.options",
    "Prediction": "plugins.tracker",
    "Prompt": "plugins.tracker",
    "Sequence": "data.sequence",
    "StagedTracker": "plugins.tracker",
    "Step": "plugins.tracker",
    "Tables": "reporting.tables",
    "Target": "data.sequence",
    "Tracker": "plugins.tracker",
    "Trainer": "plugins.trainer",
    "check_dataset": "commands.datasets",
    "check_tracker": "commands.check_tracker",
    "compare": "commands.compare",
    "datasets": "commands.plugins",
    "doctor": "commands.doctor",
    "download_dataset": "commands.datasets",
    "export": "commands.export",
    "import_": "commands.import_",
    "load_tracker": "running.api",
    "open_dataset": "plugins.registry",
    "report": "commands.report",
    "run": "commands.run",
    "run_experiment": "commands.experiment",
    "save_baseline": "commands.compare",
    "show": "commands.show",
    "track": "running.api",
    "trackers": "commands.plugins",
    "train": "commands.train",
    "trainers": "commands.plugins",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vtbench' has no attribute {name!r}")
    return getattr(import_module(f"vtbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
