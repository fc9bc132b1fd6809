"""`vtbench train`."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from vtbench.commands.common import PathLike, as_list
from vtbench.commands.run.specs import parse_specs
from vtbench.data.sequence import Sequence
from vtbench.plugins.dataset import Dataset, any_matches, matches
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import open_dataset, plugin
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.trainer import Trainer
from vtbench.reporting.tables import Tables, write_csv
from vtbench.running.inputs import is_generated
from vtbench.running.selection import trackable
from vtbench.store.folder import RESULTS, locked
from vtbench.support.console import say
from vtbench.support.errors import InputError


def train(
    trainer: str,
    dataset: str | list[str] | None = None,
    *,
    data_root: PathLike | Iterable[PathLike] | None = None,
    sequence: str | list[str] | None = None,
    validate: str | list[str] | None = None,
    every: int = 1,
    device: str = "auto",
    precision: str = "auto",
    out: PathLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Tables:
    """Train a tracker's learned part. Running again goes on from the last checkpoint.

    Args:
        trainer: NAME or NAME:key=value,...
        dataset: A dataset with masks, as NAME or NAME:key=value,..., or a list of them. Default: the trainer's.
        data_root: A folder or a list of them. Each dataset that is not generated takes the next.
        sequence: A glob on NAME or SUBSET/NAME, or a list of them. Default: all sequences.
        validate: A glob of the sequences to hold out for validation, or a list of them.
        every: Keep every nth annotated frame.
        device: auto, cpu, cuda or cuda:N.
        precision: auto, float32, bfloat16 or float16.
        out: The folder for checkpoints and the log. Default: results/training/NAME.
        overwrite: Start anew, even if there is a checkpoint.
        **options: The trainer's options, which `trainers` lists. Those written in `trainer` take precedence.

    Returns:
        The table `log`, with a row for each step: `step`, `loss` and, where it was measured, `validation_iou`.

    Example:
        >>> log = vtbench.train("sam-pm", "moca-mask", stage=2, steps=100).log
    """
    spec = Spec.parse(trainer)
    values = {key: value for key, value in options.items() if value is not None} | spec.values
    if every < 1:
        raise InputError(f"--every must be 1 or more, not {every}")
    trainer_class = plugin("trainer", spec.name, Trainer)
    held_out, wanted = as_list(validate), as_list(sequence)
    with ExitStack() as stack:
        worker = stack.enter_context(
            trainer_class.create(spec.name.lower(), values, runtime=Runtime(device, precision))
        )
        datasets = _open_datasets(as_list(dataset) or [worker.default_dataset()], as_list(data_root), stack)
        sequences = _sequences(datasets, wanted=wanted, held_out=held_out)
        if every > 1:
            sequences = [item.select(item.annotated_frames[::every]) for item in sequences]
        sequences = [item for item in sequences if item.targets]
        validation = [item for item in sequences if matches(item.subset, item.name, held_out)]
        training = [item for item in sequences if not matches(item.subset, item.name, held_out)]
        if not training:
            raise InputError("no sequence is left to train on")
        folder = Path(out) if out else RESULTS / "training" / worker.name
        with locked(folder, "training", timeout=0):
            log = worker.train(training, validation, folder, overwrite=overwrite)
        trained_tracker = worker.tracker(folder)
    write_csv(log, folder / "log.csv")
    if len(log):
        from vtbench.reporting.figures import save
        from vtbench.reporting.plots import loss_curve

        save(lambda: loss_curve(log), folder / "loss")
    say(f"Wrote {folder}. Run the result with --tracker '{trained_tracker}'")
    return Tables(log=log)


def _open_datasets(names: list[str], roots: list[PathLike], stack: ExitStack) -> list[Dataset]:
    """Each that is not generated takes the next root, while there are any. `stack` closes them."""
    datasets = []
    remaining = list(roots)
    for spec in parse_specs(names):
        root = remaining.pop(0) if remaining and not is_generated(spec) else None
        datasets.append(stack.enter_context(open_dataset(spec, root)))
    if remaining:
        raise InputError("more data roots than datasets")
    return datasets


def _sequences(datasets: list[Dataset], *, wanted: list[str], held_out: list[str]) -> list[Sequence]:
    sequences = []
    unmatched = {*wanted, *held_out}
    for dataset in datasets:
        on_disk = dataset.select([])
        patterns = [p for p in wanted + held_out if any_matches(on_disk, p)]
        unmatched -= set(patterns)
        if patterns or not wanted:
            sequences += trackable(dataset, patterns if wanted else [], allow_partial=False)
    if unmatched:
        raise InputError(f"no sequence matches {min(unmatched)!r}")
    for item in sequences:
        if item.truth != "masks":
            raise InputError(f"{item.name}: training needs masks on its frames, and it has {item.truth}")
    return sequences
