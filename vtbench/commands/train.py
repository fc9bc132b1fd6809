"""`vtbench train`."""

from pathlib import Path
from typing import Any

from vtbench.commands.common import PathLike, as_list
from vtbench.data.sequence import Sequence
from vtbench.plugins.dataset import matches
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import open_dataset, plugin
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.trainer import Trainer
from vtbench.reporting.tables import Tables, write_csv
from vtbench.running.selection import trackable
from vtbench.store.folder import RESULTS, locked
from vtbench.support.console import say
from vtbench.support.errors import InputError


def train(
    trainer: str,
    dataset: str | list[str] | None = None,
    *,
    data_root: PathLike | list[PathLike] | None = None,
    sequence: str | list[str] | None = None,
    validate: str | list[str] | None = None,
    every: int = 1,
    device: str = "auto",
    precision: str = "auto",
    out: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Tables:
    """Train a tracker's learned part, and return the table `log`. Running again goes on from the last checkpoint.

    Each dataset that is not generated takes the next `data_root`. Sequences that match `validate` are held out, and
    `every` keeps each nth annotated frame. Further keywords are the trainer's options.
    """
    spec = Spec.parse(trainer)
    values = {key: value for key, value in options.items() if value is not None} | spec.values
    worker = plugin("trainer", spec.name, Trainer).create(spec.name.lower(), values, runtime=Runtime(device, precision))
    if every < 1:
        raise InputError(f"--every must be 1 or more, not {every}")
    held_out, wanted = as_list(validate), as_list(sequence)
    sequences = _sequences(as_list(dataset) or [worker.default_dataset()], as_list(data_root), wanted, held_out)
    sequences = [item.select(item.annotated_frames[::every]) if every > 1 else item for item in sequences]
    sequences = [item for item in sequences if item.targets]
    validation = [item for item in sequences if matches(item.subset, item.name, held_out)]
    training = [item for item in sequences if not matches(item.subset, item.name, held_out)]
    if not training:
        raise InputError("no sequence is left to train on")
    folder = Path(out) if out else RESULTS / "training" / worker.name
    with worker, locked(folder, "training", timeout=0):
        log = worker.train(training, validation, folder, overwrite=overwrite)
    write_csv(log, folder / "log.csv")
    if len(log):
        from vtbench.reporting.figures import save
        from vtbench.reporting.plots import loss_curve

        save(lambda: loss_curve(log), folder / "loss")
    say(f"Wrote {folder}. Run the result with --tracker '{worker.tracker(folder)}'")
    return Tables(log=log)


def _sequences(specs: list[str], roots: list[Any], wanted: list[str], held_out: list[str]) -> list[Sequence]:
    sequences, unmatched, roots = [], {*wanted, *held_out}, list(roots)
    for spec in specs:
        dataset = open_dataset(spec)
        if roots and not dataset.generated:
            dataset = open_dataset(spec, roots.pop(0))
        on_disk = dataset.select([])
        patterns = [p for p in wanted + held_out if any(matches(entry.subset, entry.name, [p]) for entry in on_disk)]
        unmatched -= set(patterns)
        if patterns or not wanted:
            sequences += trackable(dataset, patterns if wanted else [], allow_partial=False)
    if unmatched or roots:
        raise InputError(f"no sequence matches {min(unmatched)!r}" if unmatched else "more data roots than datasets")
    for item in sequences:
        if item.truth != "masks":
            raise InputError(f"{item.name}: training needs masks on its frames, and it has {item.truth}")
    return sequences
