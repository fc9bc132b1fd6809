"""`vtbench run experiment.toml`: a run whose options are kept in a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vtbench.commands.common import PathLike
from vtbench.commands.experiment_file import Experiment, ListedDataset, read_experiment, run_folders
from vtbench.commands.run.api import run
from vtbench.commands.run.specs import parse_specs
from vtbench.plugins.options import Spec, spell
from vtbench.reporting.lineup import LINEUP_FILE, Lineup
from vtbench.reporting.tables import Tables
from vtbench.running.inputs import is_generated
from vtbench.support.errors import InputError


def run_experiment(path: PathLike, **overrides: Any) -> Tables:
    """Run the trackers of an experiment file on its datasets.

    Args:
        path: A TOML file whose keys are the arguments of `run`. Paths in it are relative to it. Its table
            `[report]` has `tracker`, `name` and `against` as `report` takes them, and the run folders keep those.
        **overrides: Arguments of `run`, which replace the file's. A `dataset` that the file lists keeps the
            `data_root` that it has there.

    Returns:
        The tables that `run` returns.

    Example:
        >>> tables = vtbench.run_experiment("experiments/fmox.toml", model="tiny")
    """
    file = Path(path)
    experiment = read_experiment(file)
    options = dict(experiment.options)
    if overrides.get("update") or overrides.get("overwrite"):  # They are two answers to one question.
        options.pop("update", None)
        options.pop("overwrite", None)
    options |= overrides
    if "tracker" not in options:
        raise InputError(f"{file}: names no tracker; add `tracker = ...`, or give --tracker")

    listed_or_chosen = "dataset" in overrides or experiment.datasets
    if not (listed_or_chosen or experiment.roots or "data_root" in overrides):
        raise InputError(f"{file}: names no dataset; add `dataset = ...`, or give --dataset")
    if "dataset" in overrides:
        options["dataset"] = parse_specs(overrides["dataset"])
    else:
        options["dataset"] = [dataset.spec for dataset in experiment.datasets] or [Spec("folder")]
    if "data_root" not in overrides:
        if experiment.datasets and "dataset" not in overrides:
            datasets = _with_roots(experiment.datasets, experiment.roots, file)
        else:
            datasets = _chosen_with_roots(options["dataset"], experiment, file)
        options["data_root"] = [dataset.root for dataset in datasets]
    folders = [] if options.get("dry_run") else run_folders(options["dataset"], options.get("out"))
    with _keeping(experiment.lineup, folders):
        return run(**options)


@contextmanager
def _keeping(lineup: Lineup, runs: list[Path]) -> Iterator[None]:
    """The run's own report needs the lineup, so it is stored first. A run that stores nothing leaves nothing."""
    new = [folder for folder in runs if not folder.exists()]
    for folder in runs:
        lineup.store(folder)
    try:
        yield
    finally:
        for folder in new:
            if list(folder.iterdir()) == [folder / LINEUP_FILE]:
                (folder / LINEUP_FILE).unlink()
                folder.rmdir()


def _lacks_root(dataset: ListedDataset) -> bool:
    return dataset.root is None and not is_generated(dataset.spec)


def _with_roots(datasets: list[ListedDataset], roots: list[Path], file: Path) -> list[ListedDataset]:
    """Each dataset that lacks a root takes the next of `roots`, if there are any."""
    if not roots:
        return datasets
    lacking = [dataset for dataset in datasets if _lacks_root(dataset)]
    if len(lacking) != len(roots):
        raise InputError(
            f"{file}: `data_root` names {len(roots)} folders for {len(lacking)} datasets that need one. Choose with "
            '--dataset, or give each its own, as in dataset = [{ name = "otb", data_root = "..." }]'
        )
    remaining = iter(roots)
    return [ListedDataset(item.spec, next(remaining)) if _lacks_root(item) else item for item in datasets]


def _chosen_with_roots(chosen: list[Spec], experiment: Experiment, file: Path) -> list[ListedDataset]:
    """Datasets that take the place of the file's. A lone `data_root` serves whichever is chosen."""
    listed, spare_roots = experiment.datasets, experiment.roots
    if listed and len(spare_roots) > 1:
        listed, spare_roots = _with_roots(listed, spare_roots, file), []
    datasets = [ListedDataset(spec, _listed_root(spec, listed, file)) for spec in chosen]
    if any(_lacks_root(dataset) for dataset in datasets):
        return _with_roots(datasets, spare_roots, file)
    return datasets


def _listed_root(spec: Spec, listed: list[ListedDataset], file: Path) -> Path | None:
    """The root that the file gives the dataset of this name. Among several, the options decide."""
    namesakes = [dataset for dataset in listed if dataset.spec.name.lower() == spec.name.lower()]
    exact = [dataset for dataset in namesakes if _spelled(dataset.spec) == _spelled(spec)]
    roots = {dataset.root for dataset in exact or namesakes}
    if len(roots) > 1:
        raise InputError(f"{file}: lists {spec.name} with several data roots; give --data-root too")
    return roots.pop() if roots else None


def _spelled(spec: Spec) -> dict[str, str]:
    return {key: spell(value) for key, value in spec.values.items()}
