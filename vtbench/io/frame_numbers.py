"""How a user names a frame, in every command: as vtbench prints it, or by the number in that name."""

from vtbench.io.names import last_number
from vtbench.support.errors import InputError


def frame_index(names: list[str], frame: int | str, sequence: str) -> int:
    """The position of a frame among the `names` of a sequence's frames, which are without suffixes.

    So 28 is the file `0028.jpg`, wherever its folder starts counting, and a video's frames count from 0. Frames whose
    names have no numbers, or the same ones, count from 0 as well.
    """
    text = str(frame).strip()
    if text in names:
        return names.index(text)
    numbers = [number for name in names if (number := last_number(name)) is not None]
    if len(set(numbers)) < len(names):
        numbers = list(range(len(names)))
    if text.isdecimal() and int(text) in numbers:
        return numbers.index(int(text))
    first, last = min(numbers), max(numbers)
    gaps = ", with gaps" if last - first >= len(names) else ""
    raise InputError(f"{sequence} has no frame {text!r}; its frames are {first} to {last}{gaps}")
