"""The options that several commands have."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _names(kind: str) -> Callable[[str], list[str]]:
    """Shell completion for the installed plugins of one kind."""

    def complete(incomplete: str) -> list[str]:
        from importlib.metadata import entry_points

        return sorted(name for name in entry_points(group=f"vtbench.{kind}s").names if name.startswith(incomplete))

    return complete


PLAIN: Any = {"rich_markup_mode": None, "context_settings": {"help_option_names": ["-h", "--help"]}}
"""The settings of each group of commands."""

TRACKER_NAMES = _names("tracker")
DATASET_NAMES = _names("dataset")
PROTOCOL_NAMES = _names("protocol")

AllowPartial = Annotated[bool, Option("--allow-partial", help="Go on with sequences that lack frames or results.")]
DataRoot = Annotated[Path | None, Option(help="The dataset's own folder. Default: $VTBENCH_DATA/NAME, else the cache.")]
DatasetName = Annotated[str, Argument(help="NAME or NAME:key=value,...", autocompletion=DATASET_NAMES)]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
FormatName = Annotated[str, Option(help="boxes, got10k, masks, youtube-vos, sa-v, vot, fmox or coco.")]
Names = Annotated[list[str] | None, Option(help="What to call a tracker, as in 'Ours=PATTERN'. Repeatable.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what is there.")]
Precision = Annotated[str, Option(help="auto, float32, bfloat16 or float16.")]
ProtocolName = Annotated[
    str | None,
    Option(help="NAME, NAME:key=value,... or file.py:Class. Default: the dataset's.", autocompletion=PROTOCOL_NAMES),
]
Report = Annotated[bool, Option(help="Write the report's files at the end.")]
RunFolder = Annotated[Path, Argument(help="A run folder.")]
RunOut = Annotated[Path | None, Option(help="The run folder. Default: results/DATASET.")]
Sequences = Annotated[list[str] | None, Option(help="A glob on NAME or SUBSET/NAME. Repeatable.")]
StoredDataset = Annotated[str | None, Option(help="Which dataset, if the run has several: a pattern.")]
StoredTrackers = Annotated[
    list[str] | None, Option(help="A pattern, such as NAME:key=value. Repeatable. Default: all.")
]
Timeout = Annotated[float | None, Option(help="The seconds that one call of a tracker may take. Default: 600.")]
