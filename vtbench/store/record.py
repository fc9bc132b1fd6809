"""What is stored for one tracker on one sequence, and its Parquet file."""

import json
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import distributions
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, model_validator

from vtbench import __version__
from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frames import check_size
from vtbench.data.masks import Region
from vtbench.data.sequence import Sequence, Target, TruthKind, sequence_key
from vtbench.io.reading import validate
from vtbench.io.writing import atomic
from vtbench.plugins.dataset import Dataset
from vtbench.plugins.tracker import Prediction
from vtbench.plugins.user_code import Code
from vtbench.store.choice_column import Choices
from vtbench.store.signature import Signature
from vtbench.support.errors import InputError

FORMAT_VERSION = 3
_CORNERS = ("x0", "y0", "x1", "y1")
_PLAIN = ("confidence", "seconds", "decode_seconds", "given", "annotated", "truth_count")
_MEASURE = "score_"
_CHOICE = "choice"


class DamagedFile(InputError):
    """A stored file that cannot be read. Running again replaces it."""


def check_version(data: Any, path: Path) -> None:
    version = data.get("format_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path}: has format version {version}, from a newer vtbench; upgrade to open it")


class Timing(BaseModel):
    """How a result was computed. The per-frame times are in its tracks."""

    device: str
    hardware: str
    isolated: bool
    batched: bool
    """Whether some times are a batch's, split evenly."""
    load_seconds: float
    warm_up_seconds: float
    peak_host_bytes: int
    peak_gpu_bytes: int | None
    run_id: str = ""
    run_seconds: float = 0
    """The wall time of the command `run_id`, when it stored this."""


class Source(BaseModel):
    """How to open the dataset again, for frames or for another protocol."""

    root: str
    options: dict[str, Any]

    @classmethod
    def of(cls, dataset: Dataset) -> "Source":
        # A mirror's address may hold a password.
        options = dataset.options.model_dump(mode="json", exclude_defaults=True, exclude={"mirror"})
        return cls(root=cls.root_of(dataset), options=options)

    @staticmethod
    def root_of(dataset: Dataset) -> str:
        return "" if dataset.generated else str(dataset.root.resolve())


@cache
def package_versions(*, network: bool) -> dict[str, str]:
    packages = ["numpy", "pillow", "opencv-python-headless", "av"]
    if network:
        packages += ["torch", "sam2", "transformers"]
    found = {name: found.version for name in packages for found in distributions(name=name)}
    return {"vtbench": __version__, "python": platform.python_version(), **found}


class Info(BaseModel):
    format_version: int = FORMAT_VERSION
    fingerprint: str
    """Of the manifest's settings."""
    subset: str
    sequence: str
    annotations: str
    truth: TruthKind
    length: int
    partial: bool
    size: Size | None
    frame_suffix: str
    attributes: tuple[str, ...]
    factors: dict[str, float]
    source: Source
    created: float
    versions: dict[str, str]
    exposure_samples: int
    imported: bool
    """Whether these are someone else's predictions, which have no times and no signature of the frames."""
    timing: Timing | None
    code: Code | None = None
    """The user's files that the tracker had used. Format version 1 has none."""
    frames: Signature | None = None
    """Format version 1 has none."""
    object_names: dict[int, str] = {}
    """What the dataset's own result files call the objects, where they name them."""
    requested: dict[int, tuple[str, ...]] = {}
    """By object, the names of the frames that the benchmark asks for, where those are not all that are tracked."""

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, data: Any) -> Any:
        """Version 1 left two facts to be inferred."""
        if not isinstance(data, dict) or data.get("format_version") != 1:
            return data
        samples = 12 if "-12" in str(data.get("sequence")) else 8
        return {"imported": data.get("timing") is None, "exposure_samples": samples} | data

    @classmethod
    def of(cls, sequence: Sequence, fingerprint: str, source: Source, size: Size | None, *, imported: bool) -> "Info":
        return cls(
            fingerprint=fingerprint,
            subset=sequence.subset,
            sequence=sequence.name,
            annotations=sequence.digest,
            truth=sequence.truth,
            length=len(sequence.frames),
            partial=sequence.partial,
            size=size,
            frame_suffix=Path(sequence.frames.select([0]).file_names()[0]).suffix,
            attributes=sequence.attributes,
            factors=sequence.factors,
            source=source,
            created=time.time(),
            versions=package_versions(network=not imported),
            exposure_samples=sequence.exposure_samples,
            imported=imported,
            timing=None,
            object_names={target.id: target.name for target in sequence.targets if target.name},
            requested={target.id: target.requested for target in sequence.targets if target.requested},
        )

    @classmethod
    def read(cls, path: Path) -> "Info":
        """From a result's file, without its rows."""
        with _opened(path) as (_, data):
            return validate(cls, data, path)

    @property
    def key(self) -> str:
        return sequence_key(self.subset, self.sequence)


@dataclass
class Track:
    """One object, followed from its prompt frame. Each array has a row for each frame, in the order of following."""

    object: int
    repeat: int
    frames: np.ndarray
    names: np.ndarray
    boxes: np.ndarray
    masks: list[bytes | None]
    confidence: np.ndarray
    seconds: np.ndarray
    decode_seconds: np.ndarray
    given: np.ndarray
    """False where imported results have no answer at all, which is not a miss."""
    annotated: np.ndarray
    truth: np.ndarray
    truth_count: np.ndarray
    measures: dict[str, np.ndarray] = field(default_factory=dict)
    """Per-frame scores that cannot be derived from the boxes."""
    choices: Choices = field(default_factory=Choices)
    """By row, for a tracker that tells them. The frames that they recall are indices into the sequence."""
    maps: dict[int, Path] = field(default_factory=dict)
    """Imported images by row, for the measures that score grey maps as they are. Not stored."""

    @classmethod
    def blank(cls, sequence: Sequence, target: Target, followed: range | None = None, repeat: int = 0) -> "Track":
        """A track of misses, by default from the object's first frame to the last that is tracked."""
        followed = followed or range(sequence.first_tracked(target), sequence.span.stop)
        frames = np.arange(followed.start, followed.stop, followed.step)
        truth_count = boxes.present(target.boxes).astype(np.int16)
        for frame, others in target.other_boxes.items():
            truth_count[frame] += len(others)
        return cls(
            object=target.id,
            repeat=repeat,
            frames=frames,
            names=np.array([sequence.frames.names[frame] for frame in followed], np.dtypes.StringDType()),
            boxes=boxes.no_boxes(len(frames)),
            masks=[None] * len(frames),
            confidence=np.full(len(frames), np.nan, np.float32),
            seconds=np.full(len(frames), np.nan, np.float32),
            decode_seconds=np.full(len(frames), np.nan, np.float32),
            given=np.ones(len(frames), bool),
            annotated=target.annotated[frames],
            truth=target.boxes[frames],
            truth_count=truth_count[frames],
        )

    @property
    def followed(self) -> range:
        first, last = int(self.frames[0]), int(self.frames[-1])
        step = int(self.frames[1]) - first if len(self.frames) > 1 else 1
        return range(first, last + step, step)

    def row(self, frame: int) -> int | None:
        followed = self.followed
        return followed.index(int(frame)) if int(frame) in followed else None

    def put(self, row: int, prediction: Prediction, pace: int | None = None) -> None:
        """`pace` is the tracker's step through the frames, if not the track's own: -1 where it has gone backwards."""
        self.boxes[row] = prediction.box or np.nan
        self.masks[row] = prediction.region.encode() if prediction.region else None
        self.confidence[row] = np.nan if prediction.confidence is None else prediction.confidence
        if prediction.choice:  # Otherwise it stays: a mask that is trimmed afterwards was still chosen that way.
            self.choices[row] = prediction.choice.on_frame(int(self.frames[row]), pace or self.followed.step)

    def region(self, row: int, size: Size) -> Region:
        """The predicted mask; the filled box if the tracker gives boxes only."""
        code = self.masks[row]
        return Region.decode(code, size) if code else Region.of_box(self.boxes[row], size)


@dataclass
class Record:
    """One tracker's result on one sequence."""

    info: Info
    tracks: list[Track]

    def starts(self) -> list[tuple[int, range]]:
        """The object and the frames of each track."""
        return [(track.object, track.followed) for track in self.tracks]

    def write(self, path: Path) -> None:
        table = pa.concat_tables(_table(track) for track in self.tracks)
        if any(track.choices for track in self.tracks):
            choices = pa.chunked_array(track.choices.column(len(track.frames)) for track in self.tracks)
            table = table.append_column(_CHOICE, choices)
        table = table.replace_schema_metadata({"vtbench": self.info.model_dump_json()})
        with atomic(path) as scratch, scratch.open("wb") as file:
            pq.write_table(table, file, compression="zstd", write_page_checksum=True)

    @classmethod
    def read(cls, path: Path, *, masks: bool = True) -> "Record":
        """Without `masks`, the tracks have neither masks nor choices."""
        with _opened(path) as (file, data):
            names = [name for name in file.schema_arrow.names if masks or name not in ("mask", _CHOICE)]
            tracks = _tracks(file.read(names, use_threads=False))
        info = validate(Info, data, path)
        check_size(info.size or (0, 0), path)
        return cls(info, tracks)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[pq.ParquetFile, Any]]:
    """A result's file and its metadata. Any failure to read it inside the block means that it is damaged."""
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            data = json.loads(file.metadata.metadata[b"vtbench"])
            check_version(data, path)
            yield file, data
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedFile(f"{path}: the result file is truncated or damaged; run again to replace it") from error


def _table(track: Track) -> pa.Table:
    count = len(track.frames)
    return pa.table(
        {
            "object": np.full(count, track.object, np.int32),
            "repeat": np.full(count, track.repeat, np.int32),
            "frame": track.frames.astype(np.int32),
            "name": pa.array(track.names.tolist(), pa.string()),
            **dict(zip(_CORNERS, track.boxes.T, strict=True)),
            "mask": pa.array(track.masks, pa.binary()),
            **{name: getattr(track, name) for name in _PLAIN},
            **{f"true_{corner}": column for corner, column in zip(_CORNERS, track.truth.T, strict=True)},
            **{_MEASURE + name: values for name, values in track.measures.items()},
        }
    )


def _tracks(table: pa.Table) -> list[Track]:
    # Copies, since views would keep Arrow's larger buffers alive.
    columns = {name: table[name].to_numpy().copy() for name in table.column_names if name != _CHOICE}
    choices = table[_CHOICE] if _CHOICE in table.column_names else None
    found = np.stack([columns[corner] for corner in _CORNERS], 1)
    truth = np.stack([columns[f"true_{corner}"] for corner in _CORNERS], 1)
    changes = np.flatnonzero((np.diff(columns["object"]) != 0) | (np.diff(columns["repeat"]) != 0)) + 1
    return [
        Track(
            object=int(columns["object"][first]),
            repeat=int(columns["repeat"][first]),
            frames=columns["frame"][first:end],
            names=columns["name"][first:end].astype(np.dtypes.StringDType()),
            boxes=found[first:end],
            masks=columns["mask"][first:end].tolist() if "mask" in columns else [],
            truth=truth[first:end],
            choices=Choices(None if choices is None else choices[first:end]),
            measures={n.removeprefix(_MEASURE): c[first:end] for n, c in columns.items() if n.startswith(_MEASURE)},
            **{name: columns[name][first:end] for name in _PLAIN},
        )
        for first, end in pairwise([0, *changes.tolist(), len(table)])
    ]


def intact_info(path: Path) -> Info | None:
    """That of a result file, unless the file is missing or damaged."""
    with suppress(DamagedFile):
        return Info.read(path) if path.exists() else None
    return None
