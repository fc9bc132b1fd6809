"""Pictures of the trackers' first failures, where the frames are at hand."""

import io
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd
from PIL import Image

from vtbench.data.sequence import sequence_key
from vtbench.reporting.drawing import TRUTH_COLOUR, Mark, is_small, picture
from vtbench.reporting.styles import Styles
from vtbench.scoring.losses import CAUSES
from vtbench.scoring.scored import ScoredTrack, Scoring
from vtbench.store.results import Sources
from vtbench.support.errors import InputError

MAX_OBJECTS = 48
FRAMES_AN_OBJECT = 3


@dataclass(frozen=True)
class Thumbnail:
    caption: str
    jpeg: bytes


def thumbnails(
    scoring: Scoring, losses: pd.DataFrame, styles: Styles, sources: Sources
) -> dict[tuple[str, int], list[Thumbnail]]:
    """By sequence and object, for the objects with the largest shares of lost frames."""
    failed = losses.dropna(subset="first_failure")
    shares = failed[list(CAUSES)].sum(axis=1) / failed["frames"]
    by_object = failed.assign(share=shares).groupby(["subset", "sequence", "object"])
    worst = by_object["share"].sum().sort_values(ascending=False, kind="stable").index[:MAX_OBJECTS]
    tracks: dict[tuple[str, int], list[ScoredTrack]] = {}
    for scored in scoring.first_repeats:
        tracks.setdefault((scored.info.key, scored.track.object), []).append(scored)
    found = {}
    for subset, name, number in sorted(worst):
        key, rows = sequence_key(subset, name), by_object.get_group((subset, name, number))
        with suppress(InputError, OSError):  # The report does not need the dataset.
            found[key, number] = _draw(scoring, tracks[key, number], rows, styles, sources)
    return found


def _draw(
    scoring: Scoring, tracks: list[ScoredTrack], failures: pd.DataFrame, styles: Styles, sources: Sources
) -> list[Thumbnail]:
    owner = next(results for results in scoring.results if results.label == tracks[0].tracker)
    frames = sources.sequence(owner.manifest, owner.records[tracks[0].info.key]).frames
    wanted = set(failures["first_failure"])
    found = []
    with frames.open() as read:
        for index, name in [(i, name) for i, name in enumerate(frames.names) if name in wanted][:FRAMES_AN_OBJECT]:
            rows = [(scored, row) for scored in tracks for row in (scored.track.names == name).nonzero()[0]]
            frame, truth = read(index), rows[0][0].track.truth[rows[0][1]]
            marks = [Mark(styles[scored.tracker].colour, scored.track.boxes[row]) for scored, row in rows]
            image = picture(
                frame, [Mark(TRUTH_COLOUR, truth), *marks], 400, truth if is_small(truth[None], frame) else None
            )
            Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=80, subsampling=0)
            here = failures[failures["first_failure"] == name].itertuples()
            causes = "; ".join(f"{row.tracker}: {row.first_cause.replace('_', ' ')}" for row in here)
            found.append(Thumbnail(f"Frame {name}. {causes}", file.getvalue()))
    return found
