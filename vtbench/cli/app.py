"""The commands and their options. Each hands its options to the function of its name."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option, Typer, echo

import vtbench
from vtbench.cli import parameters as p
from vtbench.cli.strict import StrictCommand
from vtbench.support.errors import InputError


@dataclass
class Settings:
    signal: int = signal.SIGINT
    """The one that interrupted the command."""


settings = Settings()
_PLAIN: Any = {"rich_markup_mode": None, "context_settings": {"help_option_names": ["-h", "--help"]}}
app = Typer(no_args_is_help=True, pretty_exceptions_enable=False, **_PLAIN)
trackers_app, datasets_app = Typer(**_PLAIN), Typer(**_PLAIN)
app.add_typer(trackers_app, name="trackers")
app.add_typer(datasets_app, name="datasets")


def _given(context: Context) -> dict[str, Any]:
    """The parameters that are on the command line. The others take the function's defaults, or an experiment's."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    return {name: context.params[name] for name, source in sources.items() if source and source.name != "DEFAULT"}


def _refuse_others(context: Context, used: set[str], when: str) -> None:
    if ignored := sorted(_given(context).keys() - used):
        raise InputError(f"--{ignored[0].replace('_', '-')} has no effect {when}")


def _exit_if(failed: Any) -> None:
    if len(failed):
        raise Exit(1)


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


@app.command(cls=StrictCommand)
def run(
    context: Context,
    file: Annotated[Path | None, Argument(help="An experiment's TOML file, or a video or folder to track.")] = None,
    tracker: Annotated[
        list[str] | None,
        Option(help="NAME, NAME:key=a|b,... or file.py:Class. Repeatable.", autocompletion=p.TRACKER_NAMES),
    ] = None,
    dataset: Annotated[
        list[str] | None, Option(help="NAME or NAME:key=value,... Repeatable.", autocompletion=p.DATASET_NAMES)
    ] = None,
    data_root: Annotated[
        list[Path] | None, Option(help="One for each dataset. Default: $VTBENCH_DATA/NAME, else the cache.")
    ] = None,
    sequence: p.Sequences = None,
    box: Annotated[
        list[str] | None, Option(help="x0,y0,x1,y1 on the first frame of a video. Repeatable, an object each.")
    ] = None,
    model: Annotated[str | None, Option(help="Sets model= on every tracker that has it.")] = None,
    image_size: Annotated[int | None, Option(help="Sets image_size= on every tracker that has it.")] = None,
    protocol: p.ProtocolName = None,
    prompt: Annotated[str | None, Option(help="box or mask. Default: the dataset's.")] = None,
    starts: Annotated[int, Option(help="Repeats of each object, from ever later frames.")] = 1,
    jitter: Annotated[float, Option(help="Perturb the prompt boxes by up to this share of their size.")] = 0,
    seed: Annotated[int, Option(help="Of the jitter.")] = 0,
    device: Annotated[str, Option(help="auto, cpu, cuda:N, several with commas, or all GPUs with `all`.")] = "auto",
    precision: p.Precision = "auto",
    batch_size: Annotated[int | None, Option(help="Tracks in a batch. Default: 8 on a GPU, else 1.")] = None,
    compile: Annotated[bool, Option("--compile", help="Use torch.compile and, on a GPU, CUDA graphs.")] = False,
    isolate: Annotated[bool, Option("--isolate", help="Time each tracker alone and unbatched.")] = False,
    timeout: p.Timeout = None,
    debug: Annotated[bool, Option("--debug", help="Run in this process, and stop at the first fault.")] = False,
    shard: Annotated[str | None, Option(help="Do part i of n of the sequences, as in 3/8.")] = None,
    ray: Annotated[str | None, Option(help="The address of a Ray cluster to run on.")] = None,
    allow_partial: p.AllowPartial = False,
    update: Annotated[bool, Option("--update", help="Also redo the stored results that are stale.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Redo all that the call selects.")] = False,
    out: p.RunOut = None,
    report: p.Report = True,
) -> None:
    """Run trackers on datasets. Running again finishes what is missing."""
    options = _given(context)
    options.pop("file", None)
    if file and file.suffix.lower() == ".toml":
        _exit_if(vtbench.run_experiment(file, **options, echo=True).failed)
        return
    if file and data_root:
        raise InputError(f"give either {file} or --data-root")
    if not (dataset or file or data_root):
        raise InputError("give --dataset, a video or an experiment file; `vtbench datasets` lists the datasets")
    _exit_if(vtbench.run(**{"tracker": [], "data_root": file} | options, echo=True).failed)


@app.command(cls=StrictCommand)
def report(
    context: Context,
    runs: Annotated[list[Path] | None, Argument(help="Run folders. Default: those under results/.")] = None,
    protocol: p.ProtocolName = None,
    out: Annotated[Path | None, Option(help="Default: RUN/report.")] = None,
    published: Annotated[bool, Option("--published", help="Add the papers' figures.")] = False,
    data_root: p.DataRoot = None,
) -> None:
    """Write tables, plots and an offline page from stored results."""
    vtbench.report(**_given(context), echo=True)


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
        options = {name: value for name, value in _given(context).items() if name != "save_baseline"}
        _exit_if(vtbench.compare(**options, echo=True).failed)
    elif not save_baseline:
        raise InputError("give a candidate to compare with, or --save-baseline FILE")
    else:
        _refuse_others(context, {"baseline", "save_baseline", "protocol", "data_root"}, "without a candidate")
    if save_baseline:
        vtbench.save_baseline(candidate or baseline, save_baseline, protocol=protocol, data_root=data_root)


@app.command("import", cls=StrictCommand)
def import_(
    context: Context,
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
    vtbench.import_(**_given(context), echo=True)


@app.command(cls=StrictCommand)
def export(
    context: Context,
    run: p.RunFolder,
    format: p.FormatName,
    out: Annotated[Path, Option(help="A folder, or a .zip or .json file.")],
    tracker: p.StoredTrackers = None,
    dataset: p.StoredDataset = None,
    allow_partial: p.AllowPartial = False,
    overwrite: p.Overwrite = False,
) -> None:
    """Write predictions for another toolkit or an evaluation server."""
    vtbench.export(**_given(context))


@app.command(cls=StrictCommand)
def show(
    context: Context,
    run: p.RunFolder,
    sequence: Annotated[str | None, Option(help="Needed if the run has several.")] = None,
    tracker: p.StoredTrackers = None,
    dataset: p.StoredDataset = None,
    data_root: p.DataRoot = None,
    out: Annotated[Path | None, Option(help="An .mp4, or a .png or .jpg for a contact sheet.")] = None,
    overlay: Annotated[bool, Option("--overlay", help="All trackers in one picture, not side by side.")] = False,
    zoom: Annotated[bool | None, Option(help="Magnify the object. Default: if it is small.")] = None,
    frames: Annotated[int, Option(help="Frames on a contact sheet.")] = 12,
    fps: Annotated[float, Option(help="Of the video.")] = 10,
) -> None:
    """Draw a sequence's predictions as a video or a contact sheet."""
    vtbench.show(**_given(context))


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
        vtbench.train(**_given(context))
    else:
        _refuse_others(context, set(), "without a trainer")
        vtbench.trainers(echo=True)


@app.command(cls=StrictCommand)
def doctor() -> None:
    """Show the device, the precision, and the weights and datasets that are here."""
    vtbench.doctor(echo=True)


@trackers_app.callback(invoke_without_command=True)
def trackers(context: Context) -> None:
    """List the trackers with their options, or check one."""
    if context.invoked_subcommand is None:
        vtbench.trackers(echo=True)


@trackers_app.command("check", cls=StrictCommand)
def check_tracker(
    context: Context,
    name: Annotated[str, Argument(help="NAME, NAME:key=value,... or file.py:Class", autocompletion=p.TRACKER_NAMES)],
    device: p.Device = "auto",
    precision: p.Precision = "auto",
    timeout: p.Timeout = None,
) -> None:
    """Try a tracker for shapes, misses, repeatability, and state that leaks or is shared."""
    _exit_if(vtbench.check_tracker(**_given(context), echo=True).failed)


@datasets_app.callback(invoke_without_command=True)
def datasets(context: Context) -> None:
    """List the datasets with their options, or download or check one."""
    if context.invoked_subcommand is None:
        vtbench.datasets(echo=True)


@datasets_app.command("download", cls=StrictCommand)
def download_dataset(context: Context, name: p.DatasetName, data_root: p.DataRoot = None) -> None:
    """Fetch a dataset, or say where to get it. A broken download resumes."""
    vtbench.download_dataset(**_given(context))


@datasets_app.command("check", cls=StrictCommand)
def check_dataset(
    context: Context, name: p.DatasetName, data_root: p.DataRoot = None, sequence: p.Sequences = None
) -> None:
    """Find missing or unreadable frames and labels that do not fit them."""
    _exit_if(vtbench.check_dataset(**_given(context), echo=True).problems)
