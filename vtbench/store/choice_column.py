"""A track's choices as one column of its Parquet file."""

from collections.abc import Iterator, MutableMapping
from typing import Any

import numpy as np
import pyarrow as pa

from vtbench.data.choices import Candidate, Choice

_WHOLE_NUMBERS = pa.list_(pa.int32())
_CANDIDATE = pa.struct(
    [
        ("score", pa.float32()),
        ("box", _WHOLE_NUMBERS),
        ("area", pa.int32()),
        ("shape", pa.binary()),
        ("mask_iou", pa.float32()),
    ]
)
_CHOICE = pa.struct(
    [
        ("candidates", pa.list_(_CANDIDATE)),
        ("chosen", pa.int8()),
        ("present", pa.bool_()),
        ("object_score", pa.float32()),
        ("memories", _WHOLE_NUMBERS),
        ("pointers", _WHOLE_NUMBERS),
        ("notes", pa.string()),
    ]
)
"""The fields of `Choice` and `Candidate`, in their order."""


class Choices(MutableMapping[int, Choice]):
    """A track's choices by row. Those that are read from a file become objects only when they are asked for."""

    def __init__(self, column: pa.ChunkedArray | None = None) -> None:
        self._column = column
        self._made: dict[int, Choice | None] = {}
        """None for a row that is still only in the column."""
        if column is not None:
            self._made = dict.fromkeys(np.flatnonzero(column.is_valid().to_numpy()).tolist())

    def __getitem__(self, row: int) -> Choice:
        if (choice := self._made[row]) is None:
            assert self._column is not None
            choice = _choice(self._column[row].as_py())
        return choice

    def __setitem__(self, row: int, choice: Choice) -> None:
        self._made[row] = choice

    def __delitem__(self, row: int) -> None:
        del self._made[row]

    def __iter__(self) -> Iterator[int]:
        return iter(self._made)

    def __len__(self) -> int:
        return len(self._made)

    def column(self, rows: int) -> pa.Array:
        """Null on the rows that have no choice."""
        return pa.array([self.get(row) for row in range(rows)], _CHOICE)


def _choice(fields: dict[str, Any]) -> Choice:
    candidates = (Candidate(**item | {"box": item["box"] and tuple(item["box"])}) for item in fields["candidates"])
    recalled: dict[str, Any] = {name: tuple(fields[name]) for name in ("memories", "pointers")}
    return Choice(**fields | recalled)._replace(candidates=tuple(candidates))
