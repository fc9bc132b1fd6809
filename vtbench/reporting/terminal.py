"""What the terminal shows of a report. It fits a screen, however many trackers there are."""

from dataclasses import replace

from vtbench.reporting import displays
from vtbench.reporting.dataset_report import DatasetReport
from vtbench.reporting.main_table import heading, marks, marks_note
from vtbench.reporting.report import Report
from vtbench.reporting.roster import Roster
from vtbench.reporting.tables import Display, print_lines, terminal_width
from vtbench.reporting.verdict import by_interest
from vtbench.scoring.scored import Scoring
from vtbench.scoring.scores import STATISTICS, Scores

_MOST_ROWS = 10
"""With a title, a head and a verdict, these fit 24 lines."""
_MOST_FAILURES = 3
_MOST_NOTES = 4
_GAP = 3
"""Between two columns, with room for a mark."""
_MEAN = 1 + STATISTICS.index("mean")
"""The column of the mean in a dataset's brief table."""


def print_report(report: Report) -> None:
    """The scores of a single dataset, or the main table of several."""
    if len(report.scored) > 1 and report.main:
        first = report.scored[0].scores.common
        _best_rows(_narrowed_main(report.main), first).print()
        for dataset in report.datasets:
            if dataset.is_unlabelled:
                _first_rows(displays.in_context(displays.tracked(dataset), dataset), _MOST_ROWS).print()
            _print_others(dataset)
        print_lines(_few([note for dataset in report.scored for note in dataset.notes]) + report.verdict)
    else:
        for dataset in report.datasets:
            _print_dataset(dataset, report.roster, with_tests=True)


def print_summary(scoring: Scoring, report: Report, just_run: Roster) -> None:
    """Of the trackers that a command has `just_run`. Tests are shown only if they are the written report's."""
    labels = [label for label in just_run.labels if label in scoring.scores.trackers]
    written = next((item for item in report.datasets if item.scores.dataset == scoring.dataset), None)
    if written and written.scores.trackers == labels:
        _print_dataset(written, report.roster, with_tests=True)
    elif labels:
        _print_dataset(DatasetReport.of(scoring, just_run), just_run, with_tests=False)
        if others := len(scoring.scores.trackers) - len(labels):
            print_lines([f"The run folder has {others} more; `vtbench report` compares them all."])


def _print_dataset(report: DatasetReport, roster: Roster, *, with_tests: bool) -> None:
    options = [roster.caption] if roster.caption and with_tests else []
    if report.is_unlabelled:
        table = _first_rows(replace(displays.tracked(report), notes=_few(report.notes)), _MOST_ROWS)
    else:
        brief = _brief(report.scores, with_tests=with_tests)
        table = _best_rows(replace(brief, notes=[*options, *brief.notes, *_few(report.notes)]), report.scores)
    displays.in_context(table, report).print()
    _print_others(report)
    print_lines(report.verdict if with_tests or report.is_unlabelled else report.verdict[:1])


def _print_others(report: DatasetReport) -> None:
    failures = _first_rows(displays.failures(report), _MOST_FAILURES)
    for display in (displays.beside_the_paper(report), failures):
        if display.rows:
            displays.in_context(display, report).print()
    for display in displays.published_means(report):
        display.print()


def _brief(scores: Scores, *, with_tests: bool) -> Display:
    """The first metric's min, max, mean and median, and the means of as many other metrics as fit."""
    first, *others = scores.protocol.metrics
    found = marks(scores) if with_tests and scores.common is scores else {}
    rows = []
    for tracker, cells in zip(scores.trackers, displays.statistics_cells(scores, first), strict=True):
        row = [scores.shown(tracker), *cells]
        row[_MEAN] = replace(cells[_MEAN - 1], mark=found.get(tracker, ""))
        rows.append(row)
    kind = "overall" if scores.is_overall(first) else "mean"
    head = ["tracker", "min", "max", f"{kind} {heading(first)}", "median"]
    if not all(scores.coverage(tracker)["complete"] for tracker in scores.trackers):
        head.append("sequences")
        rows = [[*row, displays.coverage_text(scores, t)] for t, row in zip(scores.trackers, rows, strict=True)]
    needed = len(head)
    for metric in others:
        head.append(heading(metric))
        for row, cells in zip(rows, displays.statistics_cells(scores, metric), strict=True):
            row.append(cells[_MEAN - 1])
    notes = marks_note(set(found.values()), scores.shown(scores.against) if scores.against else None)
    table = Display("summary", "Scores", head, rows, notes, trackers=scores.trackers)
    while len(table.head) > needed and not _fits(table):
        table = table.with_columns(list(range(len(table.head) - 1)))
    return table


def _fits(display: Display) -> bool:
    columns = zip(display.column_groups, display.head, *display.rows, strict=True)
    widths = [max(len(str(cell)) for cell in cells) + _GAP for cells in columns]
    return sum(widths) <= terminal_width()


def _narrowed_main(main: Display) -> Display:
    """Only each dataset's first metric, if all would not fit."""
    if _fits(main):
        return main
    groups = main.column_groups
    return main.with_columns([0, *(groups.index(title) for title, _ in main.groups if title)])


def _best_rows(display: Display, scores: Scores) -> Display:
    """Of too many trackers, the best on these scores. The one that is tested against the others always stays."""
    if len(display.rows) <= _MOST_ROWS:
        return display
    by_rank = dict.fromkeys([*by_interest(scores), *display.trackers])
    kept = list(by_rank)[:_MOST_ROWS]
    rows = [row for row, tracker in enumerate(display.trackers) if tracker in kept]
    note = f"These are the {len(rows)} best of {len(display.rows)}; the report has all."
    return replace(display.with_rows(rows), notes=[note, *display.notes])


def _first_rows(display: Display, count: int) -> Display:
    if len(display.rows) <= count:
        return display
    note = f"And {len(display.rows) - count} more; the report has all."
    return replace(display.with_rows(range(count)), notes=[note, *display.notes])


def _few(notes: list[str]) -> list[str]:
    notes = list(dict.fromkeys(notes))
    if len(notes) <= _MOST_NOTES:
        return notes
    return [*notes[: _MOST_NOTES - 1], f"The report has {len(notes) - _MOST_NOTES + 1} more notes."]
