"""The table of formats."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vtbench.exchange.base import ResultReader
from vtbench.exchange.box_files import BoxReader, write_boxes, write_got10k
from vtbench.exchange.json_files import CocoReader, FmoxReader, write_coco, write_fmox
from vtbench.exchange.mask_files import MaskReader, write_annotations, write_masks, write_object_folders
from vtbench.exchange.otb_results import write_otb_json
from vtbench.exchange.vot_results import VotReader, write_vot, write_vots_submission
from vtbench.store.results import TrackerResults
from vtbench.support.errors import InputError


@dataclass(frozen=True)
class Format:
    reader: type[ResultReader]
    write: Callable[[TrackerResults, Path], None]
    suffix: str = ""
    """Of the one file that an export is. Without one it is a folder, or that folder in a zip file."""
    names_tracker: bool = False
    """Whether `write` makes a folder for the tracker itself."""


FORMATS = {
    **dict.fromkeys(("boxes", "lasot", "tnl2k"), Format(BoxReader, write_boxes)),
    "otb": Format(BoxReader, partial(write_boxes, otb_separator="-")),
    "otb-json": Format(BoxReader, write_otb_json),
    "pytracking": Format(BoxReader, partial(write_boxes, otb_separator="_")),
    "trackingnet": Format(BoxReader, write_boxes, ".zip"),
    "got10k": Format(BoxReader, write_got10k, ".zip"),
    **dict.fromkeys(("masks", "davis", "mose"), Format(MaskReader, write_masks)),
    "youtube-vos": Format(MaskReader, write_annotations),
    "sa-v": Format(MaskReader, write_object_folders),
    "vot": Format(VotReader, write_vot, names_tracker=True),
    "vots": Format(VotReader, write_vots_submission, ".zip"),
    "fmox": Format(FmoxReader, write_fmox, ".json"),
    "coco": Format(CocoReader, write_coco, ".json"),
}


def get_format(name: str) -> Format:
    if name.lower() not in FORMATS:
        raise InputError(f"unknown format {name!r}; there are: {', '.join(FORMATS)}")
    return FORMATS[name.lower()]
