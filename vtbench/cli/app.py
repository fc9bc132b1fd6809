"""The commands and their options. Each hands its options to the function of its name."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer, echo

import vtbench
from vtbench.cli import parameters as p
from vtbench.cli.outcome import exit_if_any
from vtbench.cli.results import results_app
from vtbench.cli.run import run
from vtbench.cli.strict import StrictCommand, refuse_others
from vtbench.support.errors import InputError

app = Typer(no_args_is_help=True, pretty_exceptions_enable=False, **p.PLAIN)
trackers_app, datasets_app = Typer(**p.PLAIN), Typer(**p.PLAIN)
app.add_typer(trackers_app, name="trackers")
app.add_typer(datasets_app, name="datasets")
app.add_typer(results_app, name="results")


def _print_version(asked: bool) -> None:
    if asked:
        echo(f"vtbench {vtbench.__version__}")
        raise Exit


@app.callback()
def root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    traceback: Annotated[bool, Option("--traceback", help="Show where an error came from.")] = False,
) -> None:
    """Benchmark video trackers. Try: vtbench run --tracker static --dataset demo"""
    from vtbench.support.console import verbosity

    verbosity.tracebacks = traceback


app.command(cls=StrictCommand)(run)


@app.command(cls=StrictCommand)
def report(
    runs: Annotated[
        list[Path] | None, Argument(help="Run folders, or an experiment file. Default: the runs under results/.")
    ] = None,
    tracker: Annotated[list[str] | None, Option(help="Only these, in this order: a pattern. Repeatable.")] = None,
    name: p.Names = None,
    against: Annotated[str | None, Option(help="Test this tracker against each other one, and no other pairs.")] = None,
    protocol: p.ProtocolName = None,
    out: Annotated[Path | None, Option(help="Default: RUN/report.")] = None,
    published: Annotated[bool, Option("--published", help="Add the papers' figures.")] = False,
    frames: Annotated[bool, Option(help="Whether the page may hold pictures from the datasets.")] = True,
    data_root: p.DataRoot = None,
) -> None:
    """Write tables, plots and an offline page from stored results."""
    vtbench.report(
        runs,
        tracker=tracker,
        name=name,
        against=against,
        protocol=protocol,
        out=out,
        published=published,
        frames=frames,
        data_root=data_root,
        echo=True,
    )


@app.command(cls=StrictCommand)
def compare(
    context: Context,
    baseline: Annotated[str, Argument(help="A run folder or baseline file, optionally with :TRACKER after it.")],
    candidate: Annotated[str | None, Argument(help="Likewise.")] = None,
    max_drop: Annotated[float, Option(help="By how much the mean may fall.")] = 0.01,
    max_sequence_drop: Annotated[float, Option(help="By how much any sequence may fall.")] = 0.2,
    max_slowdown: Annotated[float | None, Option(help="The share by which the frame rate may fall.")] = None,
    max_memory_growth: Annotated[float | None, Option(help="The share by which peak memory may grow.")] = None,
    metric: Annotated[str | None, Option(help="Default: the protocol's first.")] = None,
    protocol: p.ProtocolName = None,
    data_root: p.DataRoot = None,
    markdown: Annotated[Path | None, Option(help="Write the findings here, for a pull request.")] = None,
    json: Annotated[Path | None, Option(help="Write them here as JSON.")] = None,
    junit: Annotated[Path | None, Option(help="Write them here as JUnit XML.")] = None,
    save_baseline: Annotated[Path | None, Option(help="Save the last run named, unless it fails the gate.")] = None,
) -> None:
    """Exit with 1 if the candidate is worse than the baseline."""
    if candidate:
        tables = vtbench.compare(
            baseline,
            candidate,
            max_drop=max_drop,
            max_sequence_drop=max_sequence_drop,
            max_slowdown=max_slowdown,
            max_memory_growth=max_memory_growth,
            metric=metric,
            protocol=protocol,
            data_root=data_root,
            markdown=markdown,
            json=json,
            junit=junit,
            echo=True,
        )
        exit_if_any(tables.failed)
    elif not save_baseline:
        raise InputError("give a candidate to compare with, or --save-baseline FILE")
    else:
        refuse_others(context, used={"baseline", "save_baseline", "protocol", "data_root"}, when="without a candidate")
    if save_baseline:
        vtbench.save_baseline(candidate or baseline, save_baseline, protocol=protocol, data_root=data_root)


@app.command("import", cls=StrictCommand)
def import_(
    path: Annotated[Path, Argument(help="A file, a folder or a zip file of predictions.")],
    format: p.FormatName,
    tracker: Annotated[str, Option(help="The label to store them under.")],
    dataset: Annotated[str, Option(help="NAME or NAME:key=value,...", autocompletion=p.DATASET_NAMES)],
    data_root: p.DataRoot = None,
    sequence: p.Sequences = None,
    out: p.RunOut = None,
    allow_partial: p.AllowPartial = False,
    overwrite: p.Overwrite = False,
    report: p.Report = True,
) -> None:
    """Score other people's predictions."""
    vtbench.import_(
        path,
        format=format,
        tracker=tracker,
        dataset=dataset,
        data_root=data_root,
        sequence=sequence,
        out=out,
        allow_partial=allow_partial,
        overwrite=overwrite,
        report=report,
        echo=True,
    )


@app.command(cls=StrictCommand)
def export(
    run: p.RunFolder,
    format: p.FormatName,
    out: Annotated[Path, Option(help="A folder, or a .zip or .json file.")],
    tracker: p.StoredTrackers = None,
    dataset: p.StoredDataset = None,
    allow_partial: p.AllowPartial = False,
    overwrite: p.Overwrite = False,
) -> None:
    """Write predictions for another toolkit or an evaluation server."""
    vtbench.export(
        run, format=format, out=out, tracker=tracker, dataset=dataset, allow_partial=allow_partial, overwrite=overwrite
    )


@app.command(cls=StrictCommand)
def show(
    run: Annotated[Path, Argument(help="A run folder. Or a video or a folder of frames, to read a box from.")],
    sequence: Annotated[str | None, Option(help="Needed if the run has several.")] = None,
    tracker: p.StoredTrackers = None,
    name: p.Names = None,
    dataset: p.StoredDataset = None,
    data_root: p.DataRoot = None,
    out: Annotated[Path | None, Option(help="An .mp4, or a .pdf, .png or .jpg for a figure.")] = None,
    at: Annotated[
        list[str] | None,
        Option(help="The frames of a figure, as in 50,55,60: the numbers in their names. A video's count from 0."),
    ] = None,
    overlay: Annotated[bool, Option("--overlay", help="All trackers in one picture, not one each.")] = False,
    zoom: Annotated[bool | None, Option(help="Magnify the object. Default: if it is small.")] = None,
    frames: Annotated[int | None, Option(help="Or this many frames, evenly spread. Default: 12; in a PDF, 6.")] = None,
    width: Annotated[
        float | None, Option(help="A figure's inches. Default: 6.45, for two columns; one is 3.15.")
    ] = None,
    fps: Annotated[float | None, Option(help="The video's frames a second. Default: 10.")] = None,
) -> None:
    """Draw a sequence's predictions as a video or a figure, or a bare video's frame with coordinates."""
    vtbench.show(
        run,
        sequence=sequence,
        tracker=tracker,
        name=name,
        dataset=dataset,
        data_root=data_root,
        out=out,
        at=at,
        overlay=overlay,
        zoom=zoom,
        frames=frames,
        width=width,
        fps=fps,
    )


@app.command(cls=StrictCommand)
def explain(
    run: p.RunFolder,
    tracker: p.StoredTrackers = None,
    sequence: Annotated[list[str] | None, Option(help="A name or a glob. Repeatable. Default: all.")] = None,
    dataset: p.StoredDataset = None,
    protocol: p.ProtocolName = None,
    data_root: p.DataRoot = None,
    out: Annotated[Path | None, Option(help="An .html or a .png. Default: one of each, in RUN/explain.")] = None,
) -> None:
    """Show the lasting failures, and why they happened."""
    vtbench.explain(
        run,
        tracker=tracker,
        sequence=sequence,
        dataset=dataset,
        protocol=protocol,
        data_root=data_root,
        out=out,
        echo=True,
    )


@app.command(cls=StrictCommand)
def train(
    context: Context,
    trainer: Annotated[str | None, Argument(help="NAME or NAME:key=value,... Without it, lists the options.")] = None,
    dataset: Annotated[list[str] | None, Option(help="Repeatable. Default: the paper's for the stage.")] = None,
    data_root: Annotated[list[Path] | None, Option(help="One for each dataset that is not generated.")] = None,
    sequence: p.Sequences = None,
    validate: Annotated[list[str] | None, Option(help="A glob of sequences to hold out. Repeatable.")] = None,
    every: Annotated[int, Option(help="Keep every nth annotated frame.")] = 1,
    model: Annotated[str | None, Option(help="Sets model=.")] = None,
    stage: Annotated[int | None, Option(help="Sets stage=.")] = None,
    steps: Annotated[int | None, Option(help="Sets steps=.")] = None,
    device: p.Device = "auto",
    precision: p.Precision = "auto",
    out: Annotated[Path | None, Option(help="Default: results/training/NAME.")] = None,
    overwrite: p.Overwrite = False,
) -> None:
    """Train a tracker's learned part. Running again goes on from the last checkpoint."""
    if trainer:
        vtbench.train(
            trainer,
            dataset,
            data_root=data_root,
            sequence=sequence,
            validate=validate,
            every=every,
            device=device,
            precision=precision,
            out=out,
            overwrite=overwrite,
            model=model,
            stage=stage,
            steps=steps,
        )
    else:
        refuse_others(context, used=set(), when="without a trainer")
        vtbench.trainers(echo=True)


@app.command(cls=StrictCommand)
def doctor() -> None:
    """Show the device, the precision, and the weights and datasets that are here."""
    vtbench.doctor(echo=True)


@app.command(cls=StrictCommand)
def protocols() -> None:
    """List the protocols with their options."""
    vtbench.protocols(echo=True)


@trackers_app.callback(invoke_without_command=True)
def trackers(context: Context) -> None:
    """List the trackers with their options, or check one."""
    if context.invoked_subcommand is None:
        vtbench.trackers(echo=True)


@trackers_app.command("check", cls=StrictCommand)
def check_tracker(
    name: Annotated[str, Argument(help="NAME, NAME:key=value,... or file.py:Class", autocompletion=p.TRACKER_NAMES)],
    device: p.Device = "auto",
    precision: p.Precision = "auto",
    timeout: p.Timeout = None,
) -> None:
    """Try a tracker for shapes, misses, repeatability, and state that leaks or is shared."""
    exit_if_any(vtbench.check_tracker(name, device=device, precision=precision, timeout=timeout, echo=True).failed)


@datasets_app.callback(invoke_without_command=True)
def datasets(context: Context) -> None:
    """List the datasets with their options, or download or check one."""
    if context.invoked_subcommand is None:
        vtbench.datasets(echo=True)


@datasets_app.command("download", cls=StrictCommand)
def download_dataset(name: p.DatasetName, data_root: p.DataRoot = None) -> None:
    """Fetch a dataset, or say where to get it. A broken download resumes."""
    vtbench.download_dataset(name, data_root=data_root)


@datasets_app.command("check", cls=StrictCommand)
def check_dataset(name: p.DatasetName, data_root: p.DataRoot = None, sequence: p.Sequences = None) -> None:
    """Find missing or unreadable frames and labels that do not fit them."""
    exit_if_any(vtbench.check_dataset(name, data_root=data_root, sequence=sequence, echo=True).problems)
