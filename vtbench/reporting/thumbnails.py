"""Pictures of the trackers' first failures, where the frames are at hand."""

import io
from contextlib import suppress

import pandas as pd
from PIL import Image

from vtbench.data.sequence import sequence_key
from vtbench.reporting.dataset_report import Thumbnail
from vtbench.reporting.drawing import TRUTH_COLOUR, Mark, is_small, picture
from vtbench.reporting.styles import Styles
from vtbench.scoring.losses import CAUSES, summarise
from vtbench.scoring.object_tracks import tracks_by_object
from vtbench.scoring.scored import ScoredTrack, Scoring
from vtbench.store.results import Sources
from vtbench.support.errors import InputError

MAX_OBJECTS = 48
FRAMES_AN_OBJECT = 3
"""With `MAX_OBJECTS`, this keeps the pictures on the page to a few megabytes."""
_WIDTH = 400


def thumbnails(
    scoring: Scoring, losses: pd.DataFrame, styles: Styles, sources: Sources
) -> dict[tuple[str, int], list[Thumbnail]]:
    """By sequence and object, for the objects with the largest shares of lost frames."""
    failed = losses.dropna(subset="first_failure")
    shares = failed[list(CAUSES)].sum(axis=1) / failed["frames"]
    by_object = failed.assign(share=shares).groupby(["subset", "sequence", "object"])
    worst = by_object["share"].sum().sort_values(ascending=False, kind="stable").index[:MAX_OBJECTS]
    tracks: dict[tuple[str, int], list[ScoredTrack]] = {}
    for own in tracks_by_object(scoring):
        tracks.setdefault((own[0].info.key, own[0].track.object), []).extend(own)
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
    failed_frames = [(index, name) for index, name in enumerate(frames.names) if name in wanted]
    found = []
    with frames.open() as read:
        for index, name in failed_frames[:FRAMES_AN_OBJECT]:
            frame = read(index)
            marks = []
            for scored in _tracks_to_draw(tracks, name, scoring.protocol.overlap):
                row = scored.track.names.tolist().index(name)
                truth = scored.track.truth[row]
                marks.append(Mark(styles[scored.tracker].colour, scored.track.boxes[row]))
            focus = truth if is_small(truth[None], frame) else None
            image = picture(frame, [Mark(TRUTH_COLOUR, truth), *marks], _WIDTH, focus)
            file = io.BytesIO()
            Image.fromarray(image).save(file, "JPEG", quality=80, subsampling=0)
            here = failures[failures["first_failure"] == name].itertuples()
            causes = [f"{scoring.scores.shown(lost.tracker)}: {lost.first_cause.replace('_', ' ')}" for lost in here]
            found.append(Thumbnail(f"Frame {name}. {'; '.join(causes)}", file.getvalue()))
    return found


def _tracks_to_draw(tracks: list[ScoredTrack], name: str, overlap: str) -> list[ScoredTrack]:
    """For each tracker, one track that has the frame `name`: one that first fails there, if there is any."""
    covering = [scored for scored in tracks if name in scored.track.names]
    failing = [scored for scored in covering if summarise([scored], overlap)["first_failure"] == name]
    chosen: dict[str, ScoredTrack] = {}
    for scored in [*failing, *covering]:
        chosen.setdefault(scored.tracker, scored)
    trackers = dict.fromkeys(scored.tracker for scored in covering)
    return [chosen[tracker] for tracker in trackers]
