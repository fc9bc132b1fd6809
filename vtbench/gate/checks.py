"""Judges a candidate against a baseline."""

import re
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
import pandas as pd
from pydantic import Field

from vtbench.gate.snapshot import SequenceScores, Snapshot, TrackerScores
from vtbench.plugins.options import Options
from vtbench.plugins.protocol import Metric, Protocol
from vtbench.plugins.user_code import changed_files
from vtbench.scoring.rules import installed_protocol
from vtbench.scoring.statistics import compare_pairs
from vtbench.support.errors import InputError

_ROUNDING = 1e-9
"""A drop of exactly the limit passes, whatever floating-point error it carries."""
_MOVED_PERCENT = 10
"""A frame is named if its overlap has changed by this many points."""
_STRETCHES_SHOWN = 6


class Limits(Options):
    max_drop: float = Field(ge=0)
    max_sequence_drop: float = Field(ge=0)
    max_slowdown: float | None = Field(ge=0, le=1)
    max_memory_growth: float | None = Field(ge=0)


@dataclass(frozen=True)
class Check:
    check: str
    """`tracker`, `mean`, `sequence`, `speed` or `memory`."""
    subject: str
    _: KW_ONLY
    passed: bool
    baseline: float = np.nan
    candidate: float = np.nan
    detail: str = ""

    @property
    def change(self) -> float:
        return self.candidate - self.baseline


@dataclass(kw_only=True)
class Comparison:
    """One tracker of the baseline against its counterpart."""

    tracker: str
    shown: str
    """As `tracker`, with oracles and offline trackers marked."""
    dataset: str
    protocol: str
    checks: list[Check]
    settings: list[str] = field(default_factory=list)
    """Those that differ."""
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def judge(
    baseline: Snapshot, candidate: Snapshot, limits: Limits, metric: str | None, protocol: Protocol | None
) -> list[Comparison]:
    """`protocol` is the one that the user has named."""
    ours, theirs = ({entry.dataset for entry in side.entries} for side in (baseline, candidate))
    if not ours & theirs:
        raise InputError(f"the annotations differ: the baseline is on {min(ours)}, and the candidate on {min(theirs)}")
    comparisons, unmatched = [], list(candidate.entries)
    for old in baseline.entries:
        if new := _counterpart(old, baseline, candidate):
            unlike = _unlike_terms(old, new)
            if unlike and not (baseline.picked and candidate.picked):
                raise InputError(
                    f"{unlike}, so the scores are not comparable. To compare them all the same, name the tracker "
                    "on both sides, as RUN:TRACKER"
                )
            comparisons.append(_compare(old, new, limits, metric, protocol))
            if unlike:
                comparisons[-1].notes.append(f"Not on equal terms: {unlike}.")
            unmatched = [entry for entry in unmatched if entry is not new]
        else:
            detail = "missing; to compare it with another, write RUN:TRACKER"
            comparisons.append(_on_one_side(old, [Check("tracker", old.tracker, passed=False, detail=detail)]))
    for new in unmatched:
        check = Check("tracker", new.tracker, passed=True, detail="not in the baseline")
        comparisons.append(_on_one_side(new, [check, *_failures(new)]))
    return comparisons


def _on_one_side(entry: TrackerScores, checks: list[Check]) -> Comparison:
    return Comparison(
        tracker=entry.tracker, shown=entry.shown, dataset=entry.dataset, protocol=entry.protocol, checks=checks
    )


def _counterpart(old: TrackerScores, baseline: Snapshot, candidate: Snapshot) -> TrackerScores | None:
    """The tracker of the same label, else the only other variant of the same tracker, or the one that was named."""
    olds, news = ({e.tracker: e for e in side.entries if e.dataset == old.dataset} for side in (baseline, candidate))
    if old.tracker in news:
        return news[old.tracker]
    if (baseline.picked or candidate.picked) and len(olds) == len(news) == 1:
        return next(iter(news.values()))
    adapter = old.settings.adapter
    removed = [entry for label, entry in olds.items() if label not in news and entry.settings.adapter == adapter]
    added = [entry for label, entry in news.items() if label not in olds and entry.settings.adapter == adapter]
    return added[0] if len(removed) == len(added) == 1 else None


def _unlike_terms(old: TrackerScores, new: TrackerScores) -> str | None:
    """How one side saw more of the truth or of the frames than the other, if it did."""
    before, after = old.settings, new.settings
    baseline, candidate = f"the baseline's {old.tracker}", f"the candidate's {new.tracker}"
    if before.oracle != after.oracle:
        oracle, tracker = (baseline, candidate) if before.oracle else (candidate, baseline)
        return f"{oracle} is an oracle, which sees the truth, and {tracker} is not"
    if before.offline != after.offline:
        offline, online = (baseline, candidate) if before.offline else (candidate, baseline)
        return f"{offline} is offline, and so sees later frames, and {online} is not"
    # The prompt of imported results is not known.
    if before.prompt and after.prompt and _prompt_kind(before.prompt) != _prompt_kind(after.prompt):
        return f"the prompts differ: {baseline} had '{before.prompt}', and {candidate} '{after.prompt}'"
    return None


def _prompt_kind(prompt: str) -> str:
    """Box or mask, with the starts and the jitter. Another seed only draws other prompts of the same kind."""
    return re.sub(r", seed \d+", "", prompt)


def _failures(entry: TrackerScores) -> list[Check]:
    checks = [Check("sequence", key, passed=False, detail=f"failed: {cause}") for key, cause in entry.failures.items()]
    if entry.stale:
        checks.insert(
            0, Check("tracker", entry.tracker, passed=False, detail=f"stale: {entry.stale}; run with --update")
        )
    return checks


def _differences(old: TrackerScores, new: TrackerScores) -> list[str]:
    """What the two sides were made with, where it is known and is not the same."""
    found = old.settings.differences(new.settings)
    if old.settings.adapter == new.settings.adapter:
        in_both = {key: digest for key, digest in old.code.items() if key in new.code}
        found += [f"the file {name}" for name in changed_files(in_both, new.code)]
    pixels = [
        (scores.pixels, new.sequences[key].pixels) for key, scores in old.sequences.items() if key in new.sequences
    ]
    if count := sum(before != after for before, after in pixels if before is not None and after is not None):
        found.append(f"the frames of {count} sequences")
    return found


def _compare(
    old: TrackerScores, new: TrackerScores, limits: Limits, name: str | None, named: Protocol | None
) -> Comparison:
    if old.protocol != new.protocol:
        raise InputError(f"the protocols differ: the baseline has {old.protocol}, and the candidate {new.protocol}")
    if old.protocol_version != new.protocol_version:
        raise InputError(f"the protocols differ: {old.protocol} has been edited; save the baseline again from its run")
    if not old.sequences:
        raise InputError(f"the baseline has no scores for {old.shown} on {old.dataset}")
    protocol = named if named and named.label == old.protocol else installed_protocol(old.protocol)
    metric, checks = protocol.metric(name), _failures(new)
    shared = []
    has_any_score = any(metric.name in before.scores for before in old.sequences.values())
    for key, before in old.sequences.items():
        if metric.name not in before.scores:
            if metric.optional and has_any_score:
                continue
            raise InputError(f"the baseline has no {metric.name} for {key}")
        if key not in new.failures:
            checks.append(check := _sequence(key, before, new.sequences.get(key), metric, limits))
            if not np.isnan(check.candidate):
                shared.append((check.baseline, check.candidate, before.weight))
    label = old.tracker if old.tracker == new.tracker else f"{old.tracker} -> {new.tracker}"
    comparison = Comparison(
        tracker=label,
        shown=old.shown if old.shown == new.shown else f"{old.shown} -> {new.shown}",
        dataset=old.dataset,
        protocol=old.protocol,
        checks=_speed(old, new, limits) + checks,
        settings=_differences(old, new),
        notes=list(dict.fromkeys(old.caveats + new.caveats)),
    )
    if shared:
        table = pd.DataFrame(shared, columns=["the baseline", "the candidate", "weight"])
        weights = table.pop("weight")
        first, second = np.average(table, axis=0, weights=weights).tolist()
        # The protocol does not take the mean. That may hold for one side only, as with uneven repeats on GOT-10k.
        if metric.name in old.overall.keys() | new.overall:
            first, second = old.overall.get(metric.name, first), new.overall.get(metric.name, second)
            if new.sequences.keys() - old.sequences.keys():
                raise InputError(
                    f"{metric.title} is computed over the whole dataset, so both sides need the same sequences"
                )
        passed = _drop(first, second, metric) <= limits.max_drop + _ROUNDING
        detail = f"on {len(table)} sequences; may worsen by {limits.max_drop:g}"
        comparison.checks.insert(
            0, Check("mean", metric.title, passed=passed, baseline=first, candidate=second, detail=detail)
        )
        if (table["the baseline"] != table["the candidate"]).any():
            verdict = compare_pairs(-table if metric.lower_is_better else table, weights)["verdict"][0]
            comparison.notes.append(verdict[0].upper() + verdict[1:])
    if extra := len(new.sequences.keys() - old.sequences.keys()):
        comparison.notes.append(f"{extra} sequences have no score in the baseline, and are not compared.")
    return comparison


def _drop(before: float, after: float, metric: Metric) -> float:
    return after - before if metric.lower_is_better else before - after


def _sequence(key: str, old: SequenceScores, new: SequenceScores | None, metric: Metric, limits: Limits) -> Check:
    before = old.scores[metric.name]
    if new is None or metric.name not in new.scores:
        return Check("sequence", key, passed=False, baseline=before, detail="missing")
    if old.annotations != new.annotations:
        raise InputError(f"the annotations of {key} differ between the baseline and the candidate")
    if new.frames < old.frames:
        return Check(
            "sequence", key, passed=False, baseline=before, detail=f"partial: {new.frames} of {old.frames} frames"
        )
    if new.frames > old.frames:
        raise InputError(f"the baseline has only {old.frames} of the candidate's {new.frames} frames of {key}")
    after = new.scores[metric.name]
    passed = _drop(before, after, metric) <= limits.max_sequence_drop + _ROUNDING
    return Check("sequence", key, passed=passed, baseline=before, candidate=after, detail=_moved_frames(old, new))


def _moved_frames(old: SequenceScores, new: SequenceScores) -> str:
    """The stretches of frames whose overlap fell or rose by a tenth."""
    parts = []
    for number in sorted(old.overlaps.keys() & new.overlaps):
        before, after = (np.frombuffer(bytes.fromhex(side.overlaps[number]), np.int8) for side in (old, new))
        if len(before) != len(after):
            continue
        names = (old.names | new.names).get(number)
        if names is None:
            names = [f"#{index + 1}" for index in range(len(after))]
        for verb, moved in (("fell", before - after >= _MOVED_PERCENT), ("rose", after - before >= _MOVED_PERCENT)):
            edges = np.flatnonzero(np.diff(moved, prepend=False, append=False)).reshape(-1, 2)
            stretches = [
                names[a] if b - a == 1 else f"{names[a]} to {names[b - 1]}" for a, b in edges[:_STRETCHES_SHOWN]
            ]
            if stretches:
                more = f", ... ({moved.sum()} in all)" if len(edges) > _STRETCHES_SHOWN else ""
                whose = f"object {number} " if len(new.overlaps) > 1 else ""
                parts.append(f"{whose}{verb} on frames {', '.join(stretches)}{more}")
    return "; ".join(parts)


def _speed(old: TrackerScores, new: TrackerScores, limits: Limits) -> list[Check]:
    if (limits.max_slowdown is None and limits.max_memory_growth is None) or not new.sequences:
        return []
    before, after = old.speed, new.speed
    if before and after and before.hardware != after.hardware:
        raise InputError(f"speed and memory cannot be compared across hardware: {before.hardware} and {after.hardware}")
    if not before or not after or before.mode != "isolated" or after.mode != "isolated":
        raise InputError(f"{old.shown}: speed and memory limits need both runs to be made with --isolate")
    if new.sequences.keys() - old.sequences.keys():
        raise InputError(f"{old.shown}: speed and memory limits need both runs to have the same sequences")
    checks = []
    if (limit := limits.max_slowdown) is not None:
        passed = after.fps >= before.fps * (1 - limit)
        checks.append(
            Check(
                "speed",
                "fps",
                passed=passed,
                baseline=before.fps,
                candidate=after.fps,
                detail=f"may fall by {limit:.0%}",
            )
        )
    if (limit := limits.max_memory_growth) is not None:
        passed = after.peak_bytes <= before.peak_bytes * (1 + limit)
        old_gb, new_gb = before.peak_bytes / 1e9, after.peak_bytes / 1e9
        checks.append(
            Check(
                "memory", "peak GB", passed=passed, baseline=old_gb, candidate=new_gb, detail=f"may grow by {limit:.0%}"
            )
        )
    return checks
