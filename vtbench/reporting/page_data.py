"""What the page's script draws a dataset's sequences and failures from, as plain values for JSON."""

import base64
import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vtbench.data.choices import Choice
from vtbench.data.masks import Region
from vtbench.data.sequence import sequence_key
from vtbench.reporting.causes import BEGINNINGS, beginning, noted, overlaps_by_row, story
from vtbench.reporting.episodes import Episode, Scene, most_telling_first, scene_of
from vtbench.reporting.overlap_series import MAX_POINTS, Series, frame_axis, thinned
from vtbench.reporting.styles import Styles
from vtbench.reporting.thumbnails import Pictures, outline
from vtbench.reporting.verdict import by_interest
from vtbench.scoring.lasting import LastingFailure
from vtbench.scoring.losses import CAUSES, PASSED_OVER, SPLIT, candidate_overlaps, split_counts
from vtbench.scoring.scored import ScoredTrack, Scoring
from vtbench.scoring.scores import Scores

_POINTS = 2_000_000
"""Of all curves together, each a byte. Past that they are thinned further."""
_FEWEST_POINTS = 12
_FAILURES = 30_000
"""That are listed. The counts are of all."""
_SHOWN_AT_FIRST = 6
"""Of more trackers than `_ALL_SHOWN`, only the first so many by interest are toggled on."""
_ALL_SHOWN = 8


@dataclass
class Findings:
    """All that is known about one dataset frame by frame."""

    scoring: Scoring
    losses: pd.DataFrame
    series: list[Series]
    failures: list[LastingFailure]
    episodes: list[Episode]
    pictures: Pictures


def dataset_data(
    title: str, scores: Scores, styles: Styles, findings: Findings | None, share: float, shown: list[str] | None = None
) -> dict[str, Any]:
    """`findings` is None for a paper's scores. `shown` are the trackers that are toggled on at first.

    In the result, a tracker is its index in `trackers`.
    """
    matrix, partial = scores.matrix(scores.metric.name), scores.matrix("partial") == 1
    shown = shown or scores.trackers
    if len(shown) > _ALL_SHOWN:
        shown = [tracker for tracker in by_interest(scores) if tracker in shown][:_SHOWN_AT_FIRST]
    sequences = {
        sequence_key(subset, name): {
            "subset": subset,
            "name": name,
            "scores": values,
            "partial": np.flatnonzero(flags).tolist(),
            "objects": {},
        }
        for (subset, name), values, flags in zip(matrix.index, _listed(matrix, 6), partial.to_numpy(), strict=True)
    }
    data = {
        "title": title,
        "metric": scores.metric.title,
        "lowerIsBetter": scores.metric.lower_is_better,
        "trackers": [
            {"name": scores.shown(t), "colour": styles[t].colour, "dashes": styles[t].dashes, "on": t in shown}
            for t in scores.trackers
        ],
        "sequences": list(sequences.values()),
    }
    if findings:
        data |= _Details(findings, sequences, share).data()
    return data


def _listed(values: Any, digits: int) -> list[Any]:
    """An array as nested lists, with None in place of what JSON has no number for."""
    rounded = np.asarray(values, float).round(digits)
    return np.where(np.isfinite(rounded), rounded.astype(object), None).tolist()  # type: ignore[call-overload]


class _Details:
    """Fills in each sequence's objects, and makes the lists that they refer to."""

    def __init__(self, findings: Findings, sequences: dict[str, dict[str, Any]], share: float) -> None:
        self._findings, self._sequences, self._share = findings, sequences, share
        self._overlap = findings.scoring.protocol.overlap
        self._trackers = {label: index for index, label in enumerate(findings.scoring.scores.trackers)}
        self._pictures = {key: index for index, key in enumerate(findings.pictures)}
        self._frames: dict[Scene, set[int]] = {}
        for episode in findings.episodes:
            self._frames.setdefault(scene_of(episode.failure.scored), set()).update(episode.frames())
        self._scenes = {scene: index for index, scene in enumerate(self._frames)}
        self._outlines: dict[tuple[Any, ...], str] = {}

    def data(self) -> dict[str, Any]:
        scoring = self._findings.scoring
        axes = self._add_curves()
        self._add_losses()
        self._add_failures()
        patterns = {results.label: shlex.quote(results.manifest.tracker) for results in scoring.results}
        return {
            "axis": frame_axis(scoring.protocol),
            "axes": axes,
            "beginnings": BEGINNINGS,
            "patterns": [patterns[label] for label in self._trackers],
            "pattern": shlex.quote(scoring.dataset),
            "scenes": self._scene_data(),
            "pictures": list(self._findings.pictures.values()),
        }

    def _object(self, key: str, number: int) -> dict[str, Any]:
        return self._sequences[key]["objects"][number]

    def _add_curves(self) -> list[list[int]]:
        """A curve is the index of its positions among those returned, and its overlaps as bytes in base 64."""
        series = self._findings.series
        lines = sum(len(item.lines) for item in series)
        points = int(np.clip(self._share * _POINTS // max(lines, 1), _FEWEST_POINTS, MAX_POINTS))
        axes: dict[bytes, int] = {}
        for item in series:
            curves = {}
            for tracker, (frames, overlaps) in item.lines.items():
                axis = axes.setdefault(thinned(frames, points).round().astype(np.int32).tobytes(), len(axes))
                levels = (255 * np.nan_to_num(thinned(overlaps, points)).clip(0, 1)).round().astype(np.uint8)
                curves[self._trackers[tracker]] = axis, base64.b64encode(levels.tobytes()).decode()
            sequence = self._sequences[item.key]
            sequence["pattern"] = shlex.quote(item.key)
            sequence["objects"][item.object] = {"title": item.title, "curves": curves, "losses": {}, "failures": []}
        return [np.frombuffer(axis, np.int32).tolist() for axis in axes]

    def _add_losses(self) -> None:
        """For each tracker: the frames, the lost ones by cause and by `SPLIT`, and the lasting failures."""
        losses = self._findings.losses
        counts = losses[["frames", *CAUSES, *SPLIT]].astype(float).fillna(-1).astype(int).to_numpy().tolist()
        keys = map(sequence_key, losses["subset"], losses["sequence"])
        for key, number, tracker, row in zip(keys, losses["object"], losses["tracker"], counts, strict=True):
            self._object(key, number)["losses"][self._trackers[tracker]] = [*row, 0]
        for failure in self._findings.failures:
            scored = failure.scored
            self._object(scored.info.key, scored.track.object)["losses"][self._trackers[scored.tracker]][-1] += 1

    def _add_failures(self) -> None:
        failures, most = self._findings.failures, round(self._share * _FAILURES)
        episodes = {
            episode.failure: self._episode(episode, rank) for rank, episode in enumerate(self._findings.episodes)
        }
        listed = set(most_telling_first(failures)[:most] if len(failures) > most else failures)
        planned = self._findings.scoring.protocol.plans_starts
        for failure in filter(listed.__contains__, failures):
            track, rows = failure.scored.track, [failure.row(failure.first), failure.row(failure.last)]
            # In the order of `readFailure` in page.js. A list is less than half as long as an object with names.
            values = [
                self._trackers[failure.scored.tracker],
                track.frames[rows].tolist() if planned else rows,
                track.names[rows].tolist(),
                len(failure.lost),
                BEGINNINGS.index(beginning(failure)),
                None if failure.split is None else split_counts(failure.split)[PASSED_OVER],
                failure.name(failure.last + 1) if failure.recovers else None,
                str(track.names[0]) if planned else None,
                episodes.get(failure),
            ]
            self._object(failure.scored.info.key, track.object)["failures"].append(values)

    def _episode(self, episode: Episode, rank: int) -> dict[str, Any]:
        scored = episode.failure.scored
        data = {
            "rank": rank,
            "scene": self._scenes[scene_of(scored)],
            "steps": episode.steps,
            "first": episode.steps.index(episode.first_frame),
            "story": story(episode, self._overlap),
        }
        if episode.choices:
            data["choices"] = {frame: self._choice(episode, frame, item) for frame, item in episode.choices.items()}
        if episode.stored and episode.sequence and episode.sequence.truth == "masks" and scored.info.size:
            codes = {frame: episode.stored.masks[scored.track.followed.index(frame)] for frame in episode.steps}
            data["masks"] = {frame: outline(Region.decode(code, scored.info.size)) for frame, code in codes.items()}
        return data

    def _choice(self, episode: Episode, frame: int, choice: Choice) -> dict[str, Any]:
        track, size = episode.failure.scored.track, episode.failure.scored.info.size
        overlaps = candidate_overlaps(choice, track.truth[track.followed.index(frame)], self._overlap)
        candidates = []
        for candidate, overlap in zip(choice.candidates, overlaps, strict=True):
            key = candidate.box, candidate.shape
            if candidate.shape and size and frame in episode.pictured and key not in self._outlines:
                self._outlines[key] = outline(candidate.region(size))
            numbers = {"area": candidate.area, "score": f"{candidate.score:.2f}", "overlap": round(overlap, 5)}
            candidates.append({"box": candidate.box, "outline": self._outlines.get(key), **numbers})
        return {
            "candidates": candidates,
            "taken": choice.taken,
            "objectScore": f"{choice.object_score:.2f}",
            "memories": episode.remembered(choice),
            "pointers": len(choice.pointers),
            "notes": noted(choice),
        }

    def _scene_data(self) -> list[dict[str, Any]]:
        tracks: dict[Scene, list[ScoredTrack]] = {scene: [] for scene in self._frames}
        for scored in self._findings.scoring.scored:
            tracks.get(scene_of(scored), []).append(scored)
        scenes = {scene: self._scene(scene, own) for scene, own in tracks.items()}
        with_masks = {scene_of(e.failure.scored): e.sequence for e in self._findings.episodes if e.sequence}
        for scene, sequence in with_masks.items():
            clip, number, _ = scene
            masks = next(target.masks for target in sequence.targets if target.id == number)
            size = tracks[scene][0].info.size
            for index, frame in scenes[scene]["frames"].items():
                if size and index in masks and (clip, index) in self._pictures:
                    frame["outline"] = outline(Region.decode(masks[index], size))
        return list(scenes.values())

    def _scene(self, scene: Scene, tracks: list[ScoredTrack]) -> dict[str, Any]:
        """On each frame: its name, its picture, the true box, and each tracker's box with its overlap after it."""
        frames: dict[int, dict[str, Any]] = {}
        for scored in tracks:
            track, followed = scored.track, scored.track.followed
            indices = [index for index in sorted(self._frames[scene]) if index in followed]
            rows = [followed.index(index) for index in indices]
            overlaps = _listed(overlaps_by_row(scored, self._overlap)[rows], 5)
            for index, row, box, overlap in zip(indices, rows, _listed(track.boxes[rows], 1), overlaps, strict=True):
                if index not in frames:
                    frames[index] = {
                        "name": str(track.names[row]),
                        "picture": self._pictures.get((scene[0], index)),
                        "truth": _box(_listed(track.truth[row], 1)),
                        "labelled": bool(track.annotated[row]),
                        "answers": {},
                    }
                frames[index]["answers"][self._trackers[scored.tracker]] = _box(box), overlap
        return {"size": tracks[0].info.size, "prompt": tracks[0].track.followed[0], "frames": frames}


def _box(corners: list[float | None]) -> list[float | None] | None:
    return None if None in corners else corners
