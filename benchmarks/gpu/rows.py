"""The check's findings: a CSV file, to which each trial's process adds its rows as it goes."""

import csv
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

OK, SKIPPED, FAILED, TIMED_OUT = "ok", "skipped", "failed", "timed out"


class Row(NamedTuple):
    stage: str
    trial: str
    case: str
    outcome: str
    milliseconds: str = ""
    """For a frame, or for a call of the attention."""
    ratio: str = ""
    """To vtbench's time with its defaults. Above 1, this row is slower."""
    agreement: str = ""
    """A mask IoU, unless the note says otherwise."""
    note: str = ""

    def line(self) -> str:
        forms = {"milliseconds": "{} ms", "ratio": "{}x", "agreement": "agreement {}", "note": "{}"}
        findings = ", ".join(form.format(getattr(self, name)) for name, form in forms.items() if getattr(self, name))
        return f"{self.outcome:9} {self.trial:22} {self.case:34} {findings}".rstrip()


@dataclass(frozen=True)
class Rows:
    file: Path

    @classmethod
    def start(cls, file: Path) -> Self:
        """An earlier check's rows and logs move into a numbered folder beside the file."""
        file.parent.mkdir(parents=True, exist_ok=True)
        if file.exists():
            folders = (file.with_name(f"earlier-{number}") for number in count(1))
            earlier = next(folder for folder in folders if not folder.exists())
            earlier.mkdir()
            for path in filter(Path.exists, (file, cls(file).logs)):
                path.rename(earlier / path.name)
        file.write_text(",".join(Row._fields) + "\n")
        return cls(file)

    @property
    def logs(self) -> Path:
        return self.file.with_name("logs")

    def add(self, row: Row) -> None:
        """In one write of one line, so that the rows of several processes do not mix."""
        with self.file.open("a", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(" ".join(cell.split()) for cell in row)

    def read(self) -> list[Row]:
        _header, *lines, _unfinished = self.file.read_text(encoding="utf-8").split("\n")
        return [Row(*cells) for cells in csv.reader(lines)]
