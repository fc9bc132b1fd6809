"""Tables: as the API returns them, as CSV files, and as text for people."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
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
        safe[name] = [f"'{v}" if isinstance(v, str) and re.match(r"\s*[=+\-@]", v) else v for v in safe[name]]
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))


@dataclass(frozen=True)
class Number:
    """A cell that holds a number. NaN is shown as a dash."""

    value: float
    form: str = ".3f"
    best: bool = False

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

    @cached_property
    def numeric(self) -> list[bool]:
        return [any(isinstance(row[i], Number) for row in self.rows) for i in range(len(self.head))]

    def print(self) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for name, numeric in zip(self.head, self.numeric, strict=True):
            table.add_column(Text(name), justify="right" if numeric else "left", overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(printable(cell), style="bold" if _is_best(cell) else "") for cell in row))
        console = _stdout()
        console.print(Text(printable(self.title), style="bold"), soft_wrap=True)
        if self.rows:
            console.print(table)
        print_lines(self.notes)

    def markdown(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return f"| {' | '.join(cells)} |"

        rows = [line(f"**{cell}**" if _is_best(cell) else markdown(cell) for cell in row) for row in self.rows]
        head = [line(map(markdown, self.head)), line("--:" if numeric else "---" for numeric in self.numeric)]
        return "\n\n".join([f"**{markdown(self.title)}**", "\n".join(head + rows), *map(markdown, self.notes)]) + "\n"

    def latex(self) -> str:
        """A float that needs the package booktabs."""

        def line(cells: Iterable[Any]) -> str:
            # The braces keep a leading [ or * from being read as part of the command before it.
            return " & ".join(rf"\textbf{{{c}}}" if _is_best(c) else f"{{{latex(c)}}}" for c in cells) + r" \\"

        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        caption = latex(" ".join([f"{self.title}.", *self.notes]))
        lines = [r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{{columns}}}"]
        lines += [r"\toprule", line(self.head), r"\midrule", *map(line, self.rows), r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", r"\end{table}", ""])


def _stdout() -> Console:
    console = plain_console()
    if not console.is_terminal:  # Piped rows are never folded.
        console.width = 10_000
    return console


def print_lines(lines: Iterable[str]) -> None:
    """A paragraph on standard output."""
    _stdout().print("".join(f"{printable(line)}\n" for line in lines), soft_wrap=True)


def _is_best(cell: Any) -> bool:
    return isinstance(cell, Number) and cell.best


def printable(cell: Any) -> str:
    """On one line, without control characters."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", str(cell))


def markdown(cell: Any) -> str:
    text = re.sub(r"([\\`*_\[\]|#~$@])", r"\\\1", printable(cell))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def latex(cell: Any) -> str:
    """Letters that plain pdfLaTeX cannot set are written as their code points."""
    return "".join(
        _LATEX.get(c, c)
        if c.isascii() or (c.isalpha() and "\xc0" <= c <= "\xff" and c not in "ÐðÞþ")
        else f"(U+{ord(c):04X})"
        for c in printable(cell)
    )
