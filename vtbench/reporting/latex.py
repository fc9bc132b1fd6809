"""Tables as LaTeX floats that fit a two-column page, and need no package but booktabs."""

import re
from typing import Any

from vtbench.reporting.tables import Display, Number, printable

# In points. The narrowest common layout is the class `article` with `twocolumn`, which has 229.5 and 469.
_COLUMN_WIDTH = 228
_PAGE_WIDTH = 466
_PADDING = 4
"""On each side of a cell."""
_LONGEST_TEXT = 190
"""A wider cell of text is broken into lines."""
_LINES_A_FLOAT = 44
"""With a caption, these fill a page."""
_LINES_AROUND_ROWS = 4
"""What a table's head and rules take."""
_CHARACTER_WIDTHS = {r"[ijlI.,:;'!|\[\]]": 2.5, r"[ ()frst-]": 3.3, r"[mwMW%@]": 7.6, r"[A-Z&#=+<>~^]": 6.4}
_USUAL_WIDTH, _DIGIT_WIDTH = 4.4, 4.6
"""These are Computer Modern's at 8 points, rounded up. Times is narrower."""

_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "↓": r"$\downarrow$",
    "±": r"$\pm$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
}
_GREEK = [
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu"),
    *("nu", "xi", "mathit{o}", "pi", "rho", "varsigma", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega"),
]
"""The commands of the small letters, in Unicode's order. Names of options and methods often have one."""
_ESCAPES |= {chr(code): f"$\\{name}$" for code, name in enumerate(_GREEK, ord("\N{GREEK SMALL LETTER ALPHA}"))}
# The widths above are estimates. Where graphicx is loaded, a table that is too wide after all is scaled down.
_SET_THE_BOX = r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"


def escaped(cell: Any) -> str:
    """Letters that plain pdfLaTeX cannot set are written as their code points."""
    return "".join(_ESCAPES.get(character) or _letter(character) for character in printable(cell))


def _letter(character: str) -> str:
    is_latin = character.isalpha() and "\xc0" <= character <= "\xff" and character not in "ÐðÞþ"
    return character if character.isascii() or is_latin else f"(U+{ord(character):04X})"


def latex(display: Display, label: str) -> str:
    """A float of one column if the table fits that, else of both. A larger table is split into parts that fit.

    `label` is for `\\ref{tab:label}`.
    """
    blocks = _split_columns(display)
    environment = "table" if _table_width(display) <= _COLUMN_WIDTH else "table*"
    lines = []
    for number, parts in enumerate(_floats(blocks)):
        caption = [f"{display.title}, continued."] if number else [f"{display.title}.", *display.notes]
        lines += [rf"\begin{{{environment}}}[tp]", r"\centering", rf"\caption{{{_caption(caption)}}}"]
        if not number:
            lines.append(rf"\label{{tab:{label}}}")
        lines.append(rf"\footnotesize\setlength{{\tabcolsep}}{{{_PADDING}pt}}")
        for part in parts:
            lines += [r"\par\smallskip", r"\sbox0{%", *_tabular(part), "}%", _SET_THE_BOX]
        lines.append(rf"\end{{{environment}}}")
    return "\n".join(lines) + "\n"


def _caption(sentences: list[str]) -> str:
    """A mark stays on the line of the words that explain it."""
    return escaped(" ".join(sentences)).replace("dagger$ ", "dagger$~")


def _text_width(cell: Any) -> float:
    text = str(cell)
    if isinstance(cell, Number):
        return _DIGIT_WIDTH * len(text)
    width = _USUAL_WIDTH * len(text)
    for characters, each in _CHARACTER_WIDTHS.items():
        text, count = re.subn(characters, "", text)
        width += count * (each - _USUAL_WIDTH)
    return width


def _column_widths(display: Display) -> list[float]:
    columns = zip(display.head, *display.rows, strict=True)
    return [min(max(map(_text_width, set(cells))), _LONGEST_TEXT) + 2 * _PADDING for cells in columns]


def _spans(display: Display) -> list[tuple[list[int], float]]:
    """The columns that belong together, and their width: a group, or else a single column."""
    widths, spans, first = _column_widths(display), [], 0
    for title, count in display.groups or [("", len(widths))]:
        columns = list(range(first, first + count))
        together = max(sum(widths[column] for column in columns), _text_width(title) + 2 * _PADDING)
        if title and together + sum(widths[: display.keys]) <= _PAGE_WIDTH:
            spans.append((columns, together))
        else:
            spans += [([column], widths[column]) for column in columns]
        first += count
    return spans


def _table_width(display: Display) -> float:
    return sum(width for _, width in _spans(display))


def _split_columns(display: Display) -> list[Display]:
    """Tables that are no wider than the page, each with the columns that name the rows."""
    spans = _spans(display)
    room = _PAGE_WIDTH - sum(width for _, width in spans[: display.keys])
    blocks: list[list[int]] = [[]]
    used = 0.0
    for columns, width in spans[display.keys :]:
        if blocks[-1] and used + width > room:
            blocks.append([])
            used = 0
        blocks[-1] += columns
        used += width
    return [display.with_columns([*range(display.keys), *columns]) for columns in blocks]


def _floats(blocks: list[Display]) -> list[list[Display]]:
    """For each float, the tables that stand in it one below the other."""
    floats: list[list[Display]] = [[]]
    used = 0
    for block in blocks:
        for rows, lines in _pages(block):
            if floats[-1] and used + lines > _LINES_A_FLOAT:
                floats.append([])
                used = 0
            floats[-1].append(block.with_rows(rows))
            used += lines
    return floats


def _pages(display: Display) -> list[tuple[list[int], int]]:
    """The rows that fit a page together, and the lines that they take."""
    pages: list[tuple[list[int], int]] = []
    rows: list[int] = []
    used = _LINES_AROUND_ROWS
    for index, row in enumerate(display.rows):
        lines = 1 + int(max(map(_text_width, row)) // _LONGEST_TEXT)
        if rows and used + lines > _LINES_A_FLOAT:
            pages.append((rows, used))
            rows, used = [], _LINES_AROUND_ROWS
        rows.append(index)
        used += lines
    return [*pages, (rows, used)]


def _cell(cell: Any) -> str:
    if not isinstance(cell, Number):
        if _text_width(cell) > _LONGEST_TEXT:
            return rf"\parbox[t]{{{_LONGEST_TEXT}pt}}{{\raggedright {escaped(cell)}\strut}}"
        return f"{{{escaped(cell)}}}"  # The braces keep a leading [ or * from being read as part of a command.
    text = rf"\textbf{{{cell}}}" if cell.best else rf"\underline{{{cell}}}" if cell.second else str(cell)
    return rf"{text}\rlap{{{escaped(cell.mark)}}}" if cell.mark else text


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _group_lines(display: Display) -> list[str]:
    cells, rules, first = [], [], 1
    for title, count in display.groups:
        cells.append(rf"\multicolumn{{{count}}}{{c}}{{{escaped(title)}}}")
        if title:
            rules.append(rf"\cmidrule(lr){{{first}-{first + count - 1}}}")
        first += count
    return [_line(cells), "".join(rules)] if cells else []


def _tabular(display: Display) -> list[str]:
    columns = "".join("r" if numeric else "l" for numeric in display.numeric)
    head = [*_group_lines(display), _line([_cell(name) for name in display.head])]
    rows = [_line([_cell(cell) for cell in row]) for row in display.rows]
    return [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        *head,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}%",
    ]
