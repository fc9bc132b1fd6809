"""`vtbench datasets download` and `vtbench datasets check`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from vtbench.boxes import Size
from vtbench.commands.common import PathLike, as_list
from vtbench.console import progress_bar, say
from vtbench.dataset import Dataset, Entry
from vtbench.errors import InputError
from vtbench.frames import dimensions
from vtbench.registry import open_dataset
from vtbench.reporting.tables import Display, Tables
from vtbench.running.prompts import Prompting, plan_starts
from vtbench.running.selection import lacking_frames
from vtbench.runtime import cores
from vtbench.sequence import Sequence


def download_dataset(name: str, *, data_root: PathLike | None = None) -> Tables:
    """Fetch a dataset, or what is missing of it, and return the table `sequences`."""
    dataset = open_dataset(name, data_root)
    if not dataset.generated:
        dataset.download()
    entries = dataset.select([])
    say(f"{dataset.label} is ready, with {len(entries)} sequences" + f" in {dataset.root}" * (not dataset.generated))
    return Tables(sequences=pd.DataFrame([(e.subset, e.name) for e in entries], columns=["subset", "sequence"]))


def check_dataset(
    name: str, *, data_root: PathLike | None = None, sequence: str | list[str] | None = None, echo: bool = False
) -> Tables:
    """Read every label and decode every frame that a run would. Returns the table `problems`."""
    dataset = open_dataset(name, data_root)
    entries = dataset.select(as_list(sequence))
    with progress_bar("sequences") as bar:
        rows = [
            [e.key, problem] for e in bar.track(entries, description="checking") for problem in _problems(dataset, e)
        ]
    if echo:
        absent = sum(entry.location is None for entry in dataset.entries)
        title = f"{dataset.label}: {len(entries)} sequences checked, {len(rows)} problems"
        notes = [f"{absent} more sequences are listed, but not on disk."] * bool(absent)
        Display("problems", title, ["sequence", "problem"], rows, notes).print()
    return Tables(problems=pd.DataFrame(rows, columns=["sequence", "problem"]))


def _problems(dataset: Dataset, entry: Entry) -> list[str]:
    try:
        sequence = dataset.read(entry)
        return [*filter(None, [lacking_frames(sequence)]), *_frame_problems(sequence)]
    except InputError as error:
        return [str(error)]


def _frame_problems(sequence: Sequence) -> list[str]:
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
    problems = unreadable[:5] + [f"{len(unreadable) - 5} more frames are unreadable"] * (len(unreadable) > 5)
    if expected := sequence.size or next(iter(sizes.values()), None):
        if odd := [index for index, size in sizes.items() if size != expected]:
            first = f"{frames.where(odd[0])} is {dimensions(sizes[odd[0]])}"
            problems.append(f"{len(odd)} frames are not {dimensions(expected)}: {first}")
        for start in plan_starts(sequence, Prompting()):
            start.prompt(expected)
    return problems
