"""`vtbench.run`. The command's options, their help and the keys of experiment files all come from this function.

`--help` imports this module, so whatever is heavy is imported inside the function.
"""

from typing import TYPE_CHECKING

from vtbench.commands.common import PathLike, as_list
from vtbench.commands.run.arguments import Boxes, Globs, Plugins, Roots

if TYPE_CHECKING:
    from vtbench.reporting.tables import Tables


def run(
    tracker: Plugins,
    dataset: Plugins = "folder",
    *,
    data_root: Roots = None,
    sequence: Globs = None,
    box: Boxes = None,
    point: Boxes = None,
    at: int | str | None = None,
    model: str | None = None,
    image_size: int | None = None,
    protocol: str | None = None,
    prompt: str | None = None,
    starts: int = 1,
    jitter: float = 0,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
    isolate: bool = False,
    timeout: float | None = None,
    debug: bool = False,
    shard: str | None = None,
    ray: str | None = None,
    allow_partial: bool = False,
    update: bool = False,
    overwrite: bool = False,
    dry_run: bool = False,
    out: PathLike | None = None,
    report: bool = True,
    echo: bool = False,
) -> "Tables":
    """Run trackers on datasets, and store the results that the run folder lacks.

    `tracker`, `dataset`, `data_root`, `sequence`, `box` and `point` each take one value or a list.

    Args:
        tracker: NAME, NAME:key=value,... or [NAME=]file.py:Class. A value written a|b is swept.
        dataset: NAME or NAME:key=value,...
        data_root: The dataset's folder, one for each dataset that is not generated. Default: $VTBENCH_DATA/NAME, else
            the cache.
        sequence: A glob on NAME or SUBSET/NAME. Default: all sequences.
        box: An object to track in a video without labels: x0,y0,x1,y1 in pixels, half-open.
        point: An object to track in such a video, by a point x,y on it. These are numbered after the boxes.
        at: The frame that the boxes and points are on, by its name or the number in it; a video's frames count from 0.
            They are tracked both ways from there. Default: the first.
        model: Sets model= on every tracker that has it.
        image_size: Sets image_size= on every tracker that has it.
        protocol: NAME, NAME:key=value,... or file.py:Class. A protocol that plans its own starts decides what is
            tracked; any other only scores. Default: the dataset's.
        prompt: box or mask. Default: the dataset's.
        starts: How often each object is tracked, from ever later frames.
        jitter: Perturb the prompt boxes by up to this share of their size, from 0 to 1.
        seed: The random seed of the jitter.
        device: auto, cpu, cuda:N, several with commas, or all for every GPU.
        precision: auto, float32, bfloat16 or float16.
        batch_size: The tracks in a batch. Default: 8 on a GPU, else 1.
        compile: Use torch.compile and, on a GPU, CUDA graphs.
        isolate: Time each tracker alone and unbatched.
        timeout: The seconds that one call of a tracker may take. Default: 600.
        debug: Run in this process, so that breakpoint() works, and stop at the first fault.
        shard: Do part i of n of the sequences, as in 3/8.
        ray: The address of a Ray cluster to run on.
        allow_partial: Go on with sequences that lack frames.
        update: Also redo the stored results that are stale.
        overwrite: Redo all that the call selects.
        dry_run: Only give the plan: the sequences and frames, what is reused, downloads, and an estimate of the time.
        out: The run folder. Default: results/DATASET.
        report: Write the report's files at the end.
        echo: Print the summary.

    Returns:
        The report's tables, such as `summary` and `sequences`, and `failed`, which has the tracker, sequence and cause
        of each failure in this call. A shard, or a debugging run that failed, returns only `failed`. A dry run
        returns `plan`, with a row for each tracker and dataset, `downloads`, `estimate` and `failed`.

    Example:
        >>> tables = vtbench.run("static", "demo", out="results/demo")
        >>> means = tables.summary[["tracker", "metric", "mean"]]
    """
    from vtbench.commands.run import checks, specs, steps
    from vtbench.commands.run.request import RunRequest
    from vtbench.running.ledger import RunClock
    from vtbench.running.plan import TIMEOUT, Setup

    clock = RunClock()
    setup = Setup(
        device=device,
        precision=precision,
        compiled=compile,
        batch_size=batch_size,
        isolated=isolate,
        timeout=TIMEOUT if timeout is None else timeout,
        debug=debug,
    )
    checks.check_setup(setup)
    if debug:
        checks.check_debugging(setup, timeout=timeout, ray=ray)
    checks.check_seed(seed=seed, jitter=jitter)
    shared_options = specs.shared_options(model=model, image_size=image_size)
    request = RunRequest(
        setup=setup,
        redo=checks.what_to_redo(update=update, overwrite=overwrite),
        trackers=specs.tracker_specs(tracker, shared_options),
        shared_options=shared_options,
        datasets=specs.dataset_specs(dataset, {"box": box, "point": point, "at": at}),
        roots=as_list(data_root),
        patterns=as_list(sequence),
        protocol=protocol,
        prompts={"kind": prompt, "starts": starts, "jitter": jitter, "seed": seed},
        shard=shard,
        ray=ray,
        allow_partial=allow_partial,
        out=out,
    )
    if dry_run:
        from vtbench.commands.run.dry_run import rehearse

        return rehearse(request, clock, echo=echo)
    return steps.carry_out(request, clock, write_report=report, echo=echo)
