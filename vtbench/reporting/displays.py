"""The tables of a report, laid out for people."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from vtbench.plugins.options import spell
from vtbench.plugins.protocol import Metric
from vtbench.reporting import published
from vtbench.reporting.breakdowns import BREAKS_BELOW
from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.main_table import ranked_cells
from vtbench.reporting.tables import Display, Number
from vtbench.scoring.losses import CAUSES, LOST_BELOW
from vtbench.scoring.rules import installed_protocol
from vtbench.scoring.scores import STATISTICS, Scores
from vtbench.scoring.statistics import MIN_SEQUENCES, sequences_needed
from vtbench.scoring.timing import MODES

_DIGEST_SHOWN = 12
"""Enough digits of a hash to tell weights files apart."""


def displays(report: DatasetReport) -> list[Display]:
    """Those that have something to say. They are laid out once."""
    if report.laid_out is None:
        found = [in_context(display, report) for display in _all(report) if display.rows]
        means = published_means(report)
        report.laid_out = [*found[:1], *means, *found[1:]] if report.scoring else [*found, *means]
    return report.laid_out


def in_context(display: Display, report: DatasetReport) -> Display:
    """With a title that names the dataset and the protocol, and says if coverage is not whole."""
    scores = report.scores
    if report.is_unlabelled:
        return replace(display, title=f"{display.title} ({report.title})")
    coverages = [scores.coverage(tracker) for tracker in scores.trackers]
    counts = sorted({coverage["sequences"] for coverage in coverages})
    span = str(counts[0]) if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    whole = "" if all(coverage["complete"] for coverage in coverages) else "incomplete: "
    context = f"{report.title}, protocol {scores.protocol.label}, {whole}{span} of {scores.listed} sequences"
    return replace(display, title=f"{display.title} ({context})")


def published_means(report: DatasetReport) -> list[Display]:
    return [_published_means(report, dataset) for dataset in report.published_means]


def _all(report: DatasetReport) -> Iterator[Display]:
    scores, tables = report.scores, report.tables
    yield tracked(report) if report.is_unlabelled else _summary("summary", "Scores", scores, report.notes)
    yield beside_the_paper(report)
    yield failures(report)
    yield _pairs(scores)
    if tables.subsets["subset"].nunique() > 1:
        yield _ranking(scores, tables.subsets)
    yield _repeats(scores)
    for name, group in (("subsets", "subset"), ("sizes", "size"), ("motions", "motion"), ("attributes", "attribute")):
        if report.has(name) and tables[name][group].nunique() > 1:
            yield _breakdown(scores, name, group, tables[name])
    if report.scoring:
        yield _breaking_points(scores, tables.breaking_points)
        yield _losses(scores, tables.losses)
        yield _timing(scores, tables.timing)
        yield _speed(scores, tables.speed)
        yield _provenance(report)


def tracked(report: DatasetReport) -> Display:
    """In place of the scores, where there are no labels."""
    table = report.tables.tracked
    rows = [
        [report.scores.shown(r.tracker), r.sequence, Number(r.object, "d"), Number(r.frames, "d"), Number(r.found, "d")]
        for r in table.itertuples()
    ]
    head = ["tracker", "sequence", "object", "frames", "found on"]
    return Display("tracked", "Tracked", head, rows, report.notes, trackers=list(table["tracker"]), keys=3)


def beside_the_paper(report: DatasetReport) -> Display:
    title = "Beside the paper, on the same sequences"
    if report.beside is None:
        return Display("published", title, [], [])
    return _summary("published", title, report.beside, [published.FMOX_CREDIT])


def failures(report: DatasetReport) -> Display:
    failed = report.scoring.failures if report.scoring else []
    rows = [[report.scores.shown(tracker), sequence, cause] for tracker, sequence, cause in failed]
    return Display("failures", "Failed sequences", ["tracker", "sequence", "cause"], rows, keys=2)


def _numbers(scores: Scores, values: pd.Series, metric: Metric) -> list[Number]:
    return ranked_cells(values.reindex(scores.trackers).astype(float), metric, scores.oracles)


def coverage_text(scores: Scores, tracker: str) -> str:
    coverage = scores.coverage(tracker)
    faults = [f"{coverage[key]} {key}" for key in ("failed", "partial") if coverage[key]]
    return ", ".join([f"{coverage['sequences']}/{coverage['listed']}", *faults])


def _without_blanks(display: Display, optional: list[str]) -> Display:
    """Leaves out those of the `optional` columns that have only dashes."""
    return display.with_columns(
        [
            column
            for column, name in enumerate(display.head)
            if name not in optional or any(str(row[column]) != "-" for row in display.rows)
        ]
    )


def _interval(low: float, high: float) -> str:
    return "-" if pd.isna(low) else f"{low:.3f} to {high:.3f}"


def statistics_cells(scores: Scores, metric: Metric) -> list[list[Number]]:
    """Each tracker's min, max, mean and median. The best means and medians are marked if they are comparable."""
    part = scores.summary[scores.summary["metric"] == metric.name].set_index("tracker")
    ranked = ("mean", "median") if scores.common is scores else ()
    columns = [
        _numbers(scores, part[name], metric) if name in ranked else list(map(Number, part[name])) for name in STATISTICS
    ]
    return list(map(list, zip(*columns, strict=True)))


def _summary(name: str, title: str, scores: Scores, notes: list[str]) -> Display:
    rows = []
    for metric in scores.protocol.metrics:
        spans = scores.summary.loc[scores.summary["metric"] == metric.name, ["low", "high"]].to_numpy(float)
        for tracker, cells, span in zip(scores.trackers, statistics_cells(scores, metric), spans, strict=True):
            rows.append([metric.title, scores.shown(tracker), *cells, _interval(*span), coverage_text(scores, tracker)])
    head = ["metric", "tracker", *STATISTICS, "95% interval", "sequences"]
    trackers = scores.trackers * len(scores.protocol.metrics)
    return _without_blanks(Display(name, title, head, rows, notes, trackers=trackers, keys=2), ["95% interval"])


def _published_means(report: DatasetReport, dataset: str) -> Display:
    metrics = installed_protocol(published.PROTOCOLS[dataset]).metrics
    table = report.published_means[dataset].set_index("tracker")
    if report.scoring:
        own = report.scores.summary.pivot(index="tracker", columns="metric", values="mean")
        table = pd.concat([own.rename(index=lambda tracker: report.scores.shown(tracker)), table])
    rows = [[tracker, *(Number(row[metric.name]) for metric in metrics)] for tracker, row in table.iterrows()]
    title, head = f"Published means ({dataset}, protocol sltnet)", ["method", *(metric.title for metric in metrics)]
    return Display(f"published-{dataset}", title, head, rows, [published.CAMOUFLAGE_CREDIT])


def _pairs(scores: Scores) -> Display:
    rows = [
        [
            scores.shown(pair.first),
            scores.shown(pair.second),
            Number(pair.difference, "+.3f"),
            _interval(pair.low, pair.high),
            Number(pair.mean_p),
            f"{pair.wins}, {pair.ties}, {pair.losses}",
            Number(pair.consistent_p),
        ]
        for pair in scores.pairs.itertuples()
    ]
    head = ["tracker", "against", "difference", "95% interval", "mean, p", "won, tied, lost", "consistently, p"]
    note = (
        "The mean is tested by sign flips and consistency by Wilcoxon's test, each with Holm's correction over the "
        f"pairs shown. The bootstrap intervals are uncorrected. Tests and intervals need {MIN_SEQUENCES} sequences."
    )
    notes = [note]
    if hopeless := int(scores.pairs["too_few_sequences"].sum()):
        notes.append(
            f"Too few sequences for {hopeless} of the {len(rows)} pairs: not even winning every sequence would be "
            f"significant. That takes {sequences_needed(len(rows))} sequences."
        )
    display = Display("pairs", f"Paired differences in {scores.metric.title}", head, rows, notes, keys=2)
    return _without_blanks(display, ["95% interval", "mean, p", "consistently, p"])


def _ranking(scores: Scores, subsets: pd.DataFrame) -> Display:
    rows = []
    for subset, part in subsets[subsets["metric"] == scores.metric.name].groupby("subset", sort=False):
        places = [" = ".join(map(scores.shown, tied["tracker"])) for _, tied in part.groupby("rank")]
        if len(part) > 1:
            rows.append([subset, Number(part["sequences"].iloc[0], "d"), " > ".join(places)])
    return Display("ranking", f"Ranking by mean {scores.metric.title}", ["subset", "sequences", "best to worst"], rows)


def _parts(scores: Scores, table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """A table's rows by tracker, in the report's order."""
    return sorted(table.groupby("tracker"), key=lambda item: scores.trackers.index(item[0]))


def _repeats(scores: Scores) -> Display:
    rows = []
    if "repeats" in scores.objects:
        columns = ["repeat_min", scores.metric.name, "repeat_max", "repeat_std"]
        for tracker, part in _parts(scores, scores.objects):
            rows.append([scores.shown(tracker), Number(part["repeats"].max(), "d"), *map(Number, part[columns].mean())])
    head = ["tracker", "repeats", "worst", "mean", "best", "standard deviation"]
    note = "Each is taken over an object's repeats, then averaged over the objects."
    return Display("repeats", f"Spread of {scores.metric.title} over starts", head, rows, [note])


def _by_tracker(scores: Scores) -> list[str]:
    return [scores.shown(tracker) for tracker in scores.trackers]


def _breakdown(scores: Scores, name: str, group: str, table: pd.DataFrame) -> Display:
    rows = [
        [
            value,
            Number(part["sequences"].max(), "d"),
            *_numbers(scores, part.set_index("tracker")["mean"], scores.metric),
        ]
        for value, part in table[table["metric"] == scores.metric.name].groupby(group, sort=False)
    ]
    notes = {
        "size": ["By the mean area of the true boxes, with limits at squares of 8, 16, 32 and 96 pixels."],
        "motion": ["By the mean IoU of successive true boxes."],
    }
    head = [group, "sequences", *_by_tracker(scores)]
    return Display(name, f"Mean {scores.metric.title} by {group}", head, rows, notes.get(group, []))


def _breaking_points(scores: Scores, table: pd.DataFrame) -> Display:
    rows = [
        [factor, *(Number(level, "g") for level in part.set_index("tracker")["breaks_at"].reindex(scores.trackers))]
        for factor, part in table.groupby("factor", sort=False)
    ]
    note = f"The first level at which the mean {scores.metric.title} is under {BREAKS_BELOW}. A dash means never."
    return Display("breaking-points", "Breaking points", ["factor", *_by_tracker(scores)], rows, [note])


def _losses(scores: Scores, losses: pd.DataFrame) -> Display:
    rows = []
    for tracker, part in _parts(scores, losses):
        lost = part.dropna(subset="first_failure")["frames_to_recover"]
        counts = [*part[["frames", *CAUSES]].sum(), len(lost), lost.count()]
        recovery = Number(lost.dropna().median(), "g")
        rows.append([scores.shown(tracker), *(Number(count, "d") for count in counts), recovery])
    causes = [cause.replace("_", " ") for cause in CAUSES]
    head = ["tracker", "frames", *causes, "objects lost", "recovered", "after"]
    note = (
        f"A frame is lost if its overlap is under {LOST_BELOW}. Wrong object: the boxes do not touch. "
        "Reported present: an answer where the object is absent. After: the median frames from an object's first "
        "failure until it is held again."
    )
    return Display("losses", "Lost frames by cause", head, rows, [note])


def _timing(scores: Scores, timing: pd.DataFrame) -> Display:
    rows = [
        [
            scores.shown(r.tracker),
            r.subset,
            Number(r.frames, "d"),
            Number(r.seconds, ".2f"),
            Number(r.fps, ".2f"),
            r.mode,
        ]
        for r in timing.itertuples()
    ]
    modes = [f"{mode.title()}: {meaning}." for mode, meaning in MODES.items() if any(mode in m for m in timing["mode"])]
    machines = [f"On {hardware}." for hardware in timing["hardware"].unique()]
    head = ["tracker", "subset", "frames", "seconds", "fps", "mode"]
    return Display("timing", "Model time", head, rows, [" ".join(modes + machines)], keys=2)


def _speed(scores: Scores, speed: pd.DataFrame) -> Display:
    sizes = {name: speed[name].astype(float) / 1e9 for name in ("peak_host_bytes", "peak_gpu_bytes")}
    columns = {
        "fps": "fps",
        "median_ms": "median ms",
        "p95_ms": "p95 ms",
        "decode_seconds": "decode s",
        "load_seconds": "load s",
        "warm_up_seconds": "warm-up s",
        "wall_seconds": "run's wall s",
        "peak_host_bytes": "host GB",
        "peak_gpu_bytes": "GPU GB",
    }
    rows = [
        [scores.shown(row["tracker"]), *(Number(row[name], ".1f") for name in columns)]
        for _, row in speed.assign(**sizes).iterrows()
    ]
    precisions = ", ".join(speed["precision"].dropna().unique())
    note = "Decoding, loading and warm-up are not in the model time."
    if precisions:
        note += f" Precision: {precisions}."
    display = Display("speed", "Latency and peak memory", ["tracker", *columns.values()], rows, [note])
    return _without_blanks(display, ["GPU GB"])


def _provenance(report: DatasetReport) -> Display:
    assert report.scoring
    rows: list[list[Any]] = []
    for results in report.scoring.results:
        settings = results.manifest.settings
        versions = {f"{name} {version}" for r in results.records.values() for name, version in r.info.versions.items()}
        rows.append(
            [
                report.scores.shown(results.label),
                settings.adapter_version,
                (settings.weights or "-")[:_DIGEST_SHOWN],
                settings.prompt or "-",
                settings.precision or "-",
                ", ".join(f"{key}={spell(value)}" for key, value in settings.options.items()) or "-",
                ", ".join(sorted(versions)),
            ]
        )
    head = ["tracker", "version", "weights", "prompt", "precision", "options", "packages"]
    return Display("provenance", "What produced the numbers", head, rows, [report.scores.protocol.summary])
