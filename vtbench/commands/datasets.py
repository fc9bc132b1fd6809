"""`vtbench datasets download` and `vtbench datasets check`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from vtbench.commands.common import PathLike, as_list
from vtbench.data.boxes import Size
from vtbench.data.frames import dimensions
from vtbench.data.sequence import Sequence
from vtbench.plugins.dataset import Dataset, Entry
from vtbench.plugins.registry import open_dataset
from vtbench.reporting.tables import Display, Tables
from vtbench.running.selection import default_prompt, lacking_frames
from vtbench.running.starts import Prompting, plan_starts
from vtbench.scoring.measures import check_truth
from vtbench.scoring.rules import applicable, measures_for
from vtbench.support.console import progress_bar, say
from vtbench.support.errors import InputError, describe
from vtbench.support.machine import cores

_LISTED = 5
"""How many of a sequence's unreadable frames are named."""


def download_dataset(name: str, *, data_root: PathLike | None = None) -> Tables:
    """Fetch a dataset, or what is missing of it. If it must be fetched by hand, the error says from where.

    Args:
        name: NAME or NAME:key=value,...
        data_root: The dataset's folder. Default: $VTBENCH_DATA/NAME, else the cache.

    Returns:
        The table `sequences` (subset, sequence), with those that are now there.

    Example:
        >>> tables = vtbench.download_dataset("fmox", data_root="data/fmox")
    """
    with open_dataset(name, data_root) as dataset:
        if not dataset.generated:
            dataset.download()
        entries = dataset.select([])
    where = "" if dataset.generated else f" in {dataset.root}"
    say(f"{dataset.label} is ready, with {len(entries)} sequences{where}")
    return Tables(sequences=pd.DataFrame([(e.subset, e.name) for e in entries], columns=["subset", "sequence"]))


def check_dataset(
    name: str, *, data_root: PathLike | None = None, sequence: str | list[str] | None = None, echo: bool = False
) -> Tables:
    """Read every label and decode every frame that a run would.

    Args:
        name: NAME or NAME:key=value,...
        data_root: The dataset's folder. Default: $VTBENCH_DATA/NAME, else the cache.
        sequence: A glob on NAME or SUBSET/NAME, or a list of them. Default: all sequences.
        echo: Print the problems.

    Returns:
        The table `problems` (sequence, problem), which is empty if there are none.

    Example:
        >>> assert vtbench.check_dataset("demo").problems.empty
    """
    rows = []
    with open_dataset(name, data_root) as dataset:
        entries = dataset.select(as_list(sequence))
        absent = sum(entry.location is None for entry in dataset.entries)
        with progress_bar("sequences") as bar:
            for entry in bar.track(entries, description="checking"):
                rows += [[entry.key, problem] for problem in _problems(dataset, entry)]
    if echo:
        title = f"{dataset.label}: {len(entries)} sequences checked, {len(rows)} problems"
        notes = [f"{absent} more sequences are listed, but not on disk."] if absent else []
        Display("problems", title, ["sequence", "problem"], rows, notes).print()
    return Tables(problems=pd.DataFrame(rows, columns=["sequence", "problem"]))


def _problems(dataset: Dataset, entry: Entry) -> list[str]:
    """A run's own checks in a run's order, with the default prompt."""
    problems = []
    try:
        sequence = dataset.read(entry)
        if lacking := lacking_frames(sequence):
            problems.append(lacking)
        frame_problems, size = _decode_all(sequence)
        problems += frame_problems
        for start in plan_starts(sequence, Prompting(kind=default_prompt(dataset, [sequence]))):
            if size:
                start.prompt(size, len(sequence.frames))
        check_truth(sequence, measures_for(applicable(dataset.protocols, [sequence.truth])))
    except (InputError, OSError) as error:
        problems.append(describe(error))
    return problems


def _decode_all(sequence: Sequence) -> tuple[list[str], Size | None]:
    """What is wrong with the frames that a run would decode, and the size that they should have."""
    frames, span = sequence.frames, sequence.span
    indices = [index for index in np.flatnonzero(frames.on_disk()).tolist() if index in span]
    with frames.open() as read, ThreadPoolExecutor(1 if frames.sequential else cores()) as pool:

        def size_or_fault(index: int) -> Size | str:
            try:
                height, width = read(index).shape[:2]
            except InputError as error:
                return str(error)
            return height, width

        found = dict(zip(indices, pool.map(size_or_fault, indices), strict=True))
    sizes = {index: item for index, item in found.items() if not isinstance(item, str)}
    unreadable = [item for item in found.values() if isinstance(item, str)]
    problems = unreadable[:_LISTED]
    if len(unreadable) > _LISTED:
        problems.append(f"{len(unreadable) - _LISTED} more frames are unreadable")
    expected = sequence.size or next(iter(sizes.values()), None)
    odd = [index for index, size in sizes.items() if size != expected]
    if expected and odd and not frames.sizes_vary:
        first = f"{frames.where(odd[0])} is {dimensions(sizes[odd[0]])}"
        whose = ", as the labels are" if sequence.size else ""
        problems.append(f"{len(odd)} frames are not {dimensions(expected)}{whose}: {first}")
    # The prompt lies in the first frame.
    return problems, next(iter(sizes.values()), expected) if frames.sizes_vary else expected
