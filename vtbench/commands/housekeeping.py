"""`vtbench results`: list, remove, restore and rename what run folders hold."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from vtbench.commands.common import PathLike, as_list
from vtbench.commands.picking import Picker
from vtbench.reporting.tables import Display, Number, Tables
from vtbench.store import housekeeping
from vtbench.store.folder import RESULTS, find_runs, tracker_folders
from vtbench.store.record import intact_info
from vtbench.store.results import TrackerResults, read_results, read_run
from vtbench.support.console import say
from vtbench.support.errors import InputError

Patterns = str | Iterable[str] | None


def results(
    run: PathLike | None = None, *, tracker: Patterns = None, dataset: Patterns = None, echo: bool = False
) -> Tables:
    """List stored results.

    Args:
        run: A run folder, or a folder of runs. Default: results.
        tracker: Only the trackers that match a pattern, or any of a list.
        dataset: Only the datasets that match a pattern, or any of a list.
        echo: Print the list.

    Returns:
        The table `results`, with a row for each tracker on each dataset of each run: its `name`, the label that it was
        `renamed_from`, how many `sequences` are scored of those `listed`, how many have `failed` or are `unscored`
        (damaged, of another version or no longer in the dataset), why it is `stale`, its `bytes` and when it was
        `updated`.

    Example:
        >>> labels = vtbench.results("results/demo").results["tracker"]
    """
    top = Path(run or RESULTS)
    if housekeeping.removals(top) and not tracker_folders(top):
        raise InputError(f"{top}: all its results have been removed; `vtbench results restore {top}` brings them back")
    found = [item for folder in find_runs(top) for item in read_results([folder])]
    picker = Picker(found)
    chosen = picker.some(as_list(tracker), as_list(dataset))
    chosen.sort(key=lambda item: (item.run, item.manifest.dataset))
    table = pd.DataFrame([_row(item, picker.name_of(item)) for item in chosen])
    if echo:
        for folder, rows in table.groupby("run", sort=False):
            _display(Path(folder), rows).print()
    return Tables(results=table)


def remove_results(run: PathLike, *, tracker: Patterns = None, dataset: Patterns = None) -> Tables:
    """Take results out of a run. They are moved to RUN/removed, from where `restore_results` brings them back.

    Args:
        run: The run folder.
        tracker: A pattern, or a list of them. A whole label means only that tracker, and not its other variants.
        dataset: Likewise. At least one of the two must be given.

    Returns:
        The table `removed`, with the `tracker` and `dataset` of each.

    Example:
        >>> tables = vtbench.remove_results("results/demo", tracker="AreaGate:tau=0.7")
    """
    trackers, datasets, folder = as_list(tracker), as_list(dataset), Path(run)
    if not trackers and not datasets:
        raise InputError("say what to remove with --tracker, --dataset or both")
    read_run(folder)  # So that no lock is left in a folder that is no run.
    with housekeeping.alone_in(folder):
        chosen = Picker(read_run(folder)).some(trackers, datasets, narrow=True)
        removal = housekeeping.remove(folder, chosen)
    _tell("Removed", chosen)
    say(f"They are kept in {removal} until you delete that. To undo this: vtbench results restore {folder}")
    return Tables(removed=_table(chosen))


def restore_results(run: PathLike, *, tracker: Patterns = None, dataset: Patterns = None) -> Tables:
    """Bring back the results that were last removed from a run.

    Args:
        run: The run folder.
        tracker: A pattern, or a list of them, for the last removed results of these trackers, whenever that was.
        dataset: Likewise.

    Returns:
        The table `restored`, with the `tracker` and `dataset` of each.

    Example:
        >>> tables = vtbench.restore_results("results/demo")
    """
    trackers, datasets, folder = as_list(tracker), as_list(dataset), Path(run)
    if not housekeeping.removals(folder):
        raise InputError(f"{folder}: has no removed results")
    with housekeeping.alone_in(folder):
        removals = housekeeping.removals(folder)
        searched = removals if trackers or datasets else removals[-1:]
        latest = {(item.manifest.dataset, item.label): item for removal in searched for item in read_results([removal])}
        chosen = Picker(list(latest.values())).some(trackers, datasets, narrow=True)
        housekeeping.restore(folder, chosen)
    _tell("Restored", chosen)
    return Tables(restored=_table(chosen))


def rename_results(run: PathLike, *, tracker: str, to: str) -> Tables:
    """Give one tracker's results another label, on all datasets of a run.

    A later run of the same version of the tracker reuses them. Another version leaves them as they are.

    Args:
        run: The run folder.
        tracker: A pattern that matches one tracker.
        to: The new label.

    Returns:
        The table `renamed`, with the old `tracker` label on each `dataset`, and the one that it was renamed `to`.

    Example:
        >>> tables = vtbench.rename_results("results/demo", tracker="AreaGate:tau=0.7", to="First try")
    """
    folder, name = Path(run), to.strip()
    read_run(folder)  # So that no lock is left in a folder that is no run.
    with housekeeping.alone_in(folder):
        found = read_run(folder)
        picker = Picker(found)
        label = picker.trackers.one(tracker)
        if others := [item.label for item in found if picker.name_of(item) == name and item.label != label]:
            raise InputError(f"{folder}: the report calls {others[0]} {name} already; choose another name")
        chosen = [item for item in found if item.label == label]
        housekeeping.rename(folder, chosen, name)
    say(f"Renamed {label} to {name}. The report's files are as they were until `vtbench report {folder}`.")
    return Tables(renamed=_table(chosen).assign(to=name))


def _table(chosen: list[TrackerResults]) -> pd.DataFrame:
    return pd.DataFrame([(item.label, item.manifest.dataset) for item in chosen], columns=["tracker", "dataset"])


def _tell(verb: str, chosen: list[TrackerResults]) -> None:
    for item in chosen:
        say(f"{verb} {item.label} on {item.manifest.dataset}.")


def _row(item: TrackerResults, name: str) -> dict[str, Any]:
    """From the files' metadata alone, so that it is quick, and a damaged file does not hide the others."""
    files = item.folder.files()
    infos = [info for info in map(intact_info, files) if info]
    scored = sum(map(item.is_scored, infos))
    created = max((info.created for info in infos), default=None)
    return {
        "run": str(item.run),
        "dataset": item.manifest.dataset,
        "tracker": item.label,
        "name": name,
        "renamed_from": item.manifest.renamed_from or "",
        "sequences": scored,
        "listed": len(item.manifest.sequences),
        "failed": len(item.failures),
        "unscored": len(files) - scored,
        "stale": item.folder.why_stale() or "",
        "bytes": sum(path.stat().st_size for path in item.folder.path.rglob("*") if path.is_file()),
        "updated": datetime.fromtimestamp(created).astimezone().strftime("%Y-%m-%d %H:%M") if created else "",
    }


def _display(run: Path, rows: pd.DataFrame) -> Display:
    cells = []
    for row in rows.itertuples():
        remarks = {
            f"{row.failed} failed": row.failed,
            f"{row.unscored} in no score": row.unscored,
            f"stale: {row.stale}": row.stale,
            f"was {row.renamed_from}": row.renamed_from,
        }
        note = "; ".join(remark for remark, applies in remarks.items() if applies)
        size = Number(row.bytes / 1e6, ".2f")
        cells.append([row.dataset, row.tracker, f"{row.sequences} of {row.listed}", size, row.updated, note])
    has_removed = bool(housekeeping.removals(run))
    notes = [f"Removed results are kept in {run / housekeeping.REMOVED}."] if has_removed else []
    return Display("results", str(run), ["dataset", "tracker", "sequences", "MB", "updated", "note"], cells, notes)
