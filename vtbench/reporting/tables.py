"""Tables: as the API returns them, as CSV files, and as text for people."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from vtbench.io.writing import write_text
from vtbench.support.console import plain_console

if TYPE_CHECKING:
    import pandas as pd


_PIPE_WIDTH = 100


class Tables(dict[str, "pd.DataFrame"]):
    """Pandas tables by name. Each is also an attribute, as in `tables.summary`."""

    def __getattr__(self, name: str) -> "pd.DataFrame":
        if name not in self:
            raise AttributeError(f"there is no table {name!r}; there are: {', '.join(self)}")
        return self[name]

    @classmethod
    def joined(cls, parts: "list[Tables]") -> "Tables":
        """Tables of the same name, one below the other."""
        import pandas as pd

        joined = cls()
        for name in dict.fromkeys(name for part in parts for name in part):
            found = [part[name] for part in parts if name in part]
            joined[name] = pd.concat([table for table in found if len(table)] or found, ignore_index=True)
        return joined


def write_csv(table: "pd.DataFrame", path: Path) -> None:
    """At full precision. Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    safe = table.copy()
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = [_as_text(cell) for cell in safe[name]]
    write_text(path, safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n"))


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell


@dataclass(frozen=True)
class Number:
    """A cell that holds a number. NaN is shown as a dash."""

    value: float
    form: str = ".3f"
    best: bool = False
    """Set in bold."""
    second: bool = False
    """Underlined."""
    mark: str = ""
    """A superscript, which the table's notes explain."""

    def __str__(self) -> str:
        return "-" if self.value is None or self.value != self.value else format(self.value, self.form)


@dataclass(frozen=True)
class Display:
    """A table for people, which the terminal, Markdown, LaTeX and HTML all show alike."""

    name: str
    title: str
    head: list[str]
    rows: list[list[Any]]
    notes: list[str] = field(default_factory=list)
    groups: list[tuple[str, int]] = field(default_factory=list)
    """Titles over the columns, each with how many it spans. If there are any, they span all."""
    trackers: list[str] = field(default_factory=list)
    """The label of each row's tracker, if each row has one."""
    keys: int = 1
    """How many columns at the left say what a row is about. Each part of a table that is split has them."""

    @cached_property
    def numeric(self) -> list[bool]:
        return [any(isinstance(row[i], Number) for row in self.rows) for i in range(len(self.head))]

    @cached_property
    def column_groups(self) -> list[str]:
        """For each column, the title of its group, or nothing."""
        return [title for title, span in self.groups for _ in range(span)] or [""] * len(self.head)

    def with_columns(self, columns: list[int]) -> "Display":
        titles = [self.column_groups[column] for column in columns]
        groups = [(title, len(list(same))) for title, same in groupby(titles)] if any(titles) else []
        rows = [[row[column] for column in columns] for row in self.rows]
        return replace(self, head=[self.head[column] for column in columns], rows=rows, groups=groups)

    def with_rows(self, rows: Sequence[int]) -> "Display":
        trackers = [self.trackers[row] for row in rows] if self.trackers else []
        return replace(self, rows=[self.rows[row] for row in rows], trackers=trackers)

    def print(self) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for column, (name, group) in enumerate(zip(self.head, self.column_groups, strict=True)):
            starts_group = column == 0 or group != self.column_groups[column - 1]
            above = f"{printable(group) if starts_group else ''}\n" if self.groups else ""
            justify: Any = "right" if self.numeric[column] else "left"
            table.add_column(Text(above + printable(name)), justify=justify, overflow="fold")
        for row in self.rows:
            table.add_row(*map(_in_terminal, row))
        console = _stdout()
        console.print(Text(printable(self.title), style="bold"), soft_wrap=True)
        if self.rows:
            console.print(table)
        print_lines(self.notes)

    def markdown(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return f"| {' | '.join(cells)} |"

        names = [
            f"{group}: {name}" if group else name for group, name in zip(self.column_groups, self.head, strict=True)
        ]
        head = [line(map(markdown, names)), line("--:" if numeric else "---" for numeric in self.numeric)]
        rows = [line(map(_in_markdown, row)) for row in self.rows]
        notes = [markdown(note.replace("the second underlined", "the second in italics")) for note in self.notes]
        return "\n\n".join([f"**{markdown(self.title)}**", "\n".join(head + rows), *notes]) + "\n"


def _in_terminal(cell: Any) -> Text:
    """A mark goes before its number, so that the digits stay in line."""
    if not isinstance(cell, Number):
        return Text(printable(cell))
    style = "bold" if cell.best else "underline" if cell.second else ""
    return Text.assemble(cell.mark, (str(cell), style))


def _in_markdown(cell: Any) -> str:
    """Markdown cannot underline, so the second best is in italics."""
    if not isinstance(cell, Number):
        return markdown(cell)
    stars = "**" if cell.best else "*" if cell.second else ""
    return f"{stars}{cell}{stars}{cell.mark}"


def _stdout() -> Console:
    console = plain_console()
    if not console.is_terminal:  # Piped rows are never folded.
        console.width = 10_000
    return console


def terminal_width() -> int:
    """In characters. For a pipe, that of a wide window."""
    console = plain_console()
    return console.width if console.is_terminal else _PIPE_WIDTH


def print_lines(lines: Iterable[str]) -> None:
    """A paragraph on standard output."""
    _stdout().print("".join(f"{printable(line)}\n" for line in lines), soft_wrap=True)


def printable(cell: Any) -> str:
    """On one line, without control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", str(cell))


def markdown(cell: Any) -> str:
    text = re.sub(r"([\\`*_\[\]|#~$@])", r"\\\1", printable(cell))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
