"""Checks a file against the lengths that its container states. FFmpeg reads most truncated files in silence."""

import math
import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from vtbench.io.video import transport
from vtbench.support.errors import InputError

_HEAD_BYTES = 2**16  # Holds the headers that are looked for.
_MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_MATROSKA_HEADER = bytes.fromhex("1a45dfa3")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_ASF_HEADER = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_ASF_DATA = bytes.fromhex("3626b2758e66cf11a6d900aa0062ce6c")
_ASF_PACKET_MARK = 0x82  # Announces error correction data, which all packets of a file have, or none.
_MPEG_PACK = bytes.fromhex("000001ba")
_MXF_HEADER_PARTITION = bytes.fromhex("060e2b34020501010d0102010102")
_FLV_FILE_SIZE = b"\x00\x08filesize\x00"


class _DamageError(Exception):
    """The container's structure breaks off at the byte that is the argument."""


def check_structure(path: Path) -> None:
    """Refuse a file that is shorter than its container says, or whose structure is broken."""
    size = path.stat().st_size
    if size == 0:
        raise InputError(f"{path}: the file is empty")
    with path.open("rb") as file:
        try:
            least = _least_size(path, file, size)
        except struct.error:  # The file ends inside a header.
            least = size + 1
        except _DamageError as error:
            raise InputError(f"{path}: the video is damaged at byte {error}") from error
    if size < least:
        raise InputError(
            f"{path}: the video is truncated: the file has {size:,} bytes, but its container needs at least {least:,}"
        )


def _least_size(path: Path, file: BinaryIO, size: int) -> int:
    """How many bytes the file must have, or 0 if its container does not say."""
    head = file.read(_HEAD_BYTES)
    if head[4:8] in _MP4_FIRST_BOXES:
        return _mp4(file, size)
    if head.startswith(_MATROSKA_HEADER):
        return _matroska(head)
    if head.startswith(b"RIFF"):
        return _avi(file, size)
    if head.startswith(_ASF_HEADER):
        return _asf(file, size, head)
    if head.startswith(_MXF_HEADER_PARTITION):
        return _mxf(head)
    if head.startswith(b"FLV"):
        return _flv(head)
    if head.startswith(b"OggS"):
        return _ogg(file, size)
    if head.startswith(b"GIF8"):
        return _gif(file, size)
    if head.startswith(_MPEG_PACK):
        return _program_stream(file, size)
    if layout := transport.layout_of(path):
        packet_bytes, _mark_at = layout
        return math.ceil(size / packet_bytes) * packet_bytes
    return 0


def _read(file: BinaryIO, position: int, layout: str) -> tuple:
    file.seek(position)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _mp4(file: BinaryIO, size: int) -> int:
    """A row of boxes, each with its length and kind. Cameras append other data, so only boxes of the video count."""
    position = least = 0
    while position + 8 <= size:
        length, kind = _read(file, position, ">I4s")
        if length == 1:  # The length follows, in 64 bits.
            (length,) = _read(file, position + 8, ">Q")
        if length < 8:  # 0 means "up to the end of the file".
            break
        position += length
        if kind in (b"moov", b"moof", b"mdat"):
            least = position
        if kind == b"moof":  # A fragment's index, which its data must follow.
            least += 8
    return least


def _matroska(head: bytes) -> int:
    """One segment holds everything. The leading zeros of its length say how many bytes that number has."""
    if _MATROSKA_SEGMENT not in head:
        return 0
    start = head.index(_MATROSKA_SEGMENT) + len(_MATROSKA_SEGMENT)
    (first_byte,) = struct.unpack_from("B", head, start)
    width = 9 - first_byte.bit_length()
    all_ones = 2 ** (7 * width) - 1
    length = int.from_bytes(head[start : start + width]) & all_ones
    if length == all_ones:  # Written as a stream, before the length was known.
        return 0
    return start + width + length


def _avi(file: BinaryIO, size: int) -> int:
    """A RIFF chunk for each gigabyte."""
    position = 0
    while position + 8 <= size:
        kind, length = _read(file, position, "<4sI")
        if kind != b"RIFF" or length in (0, 0xFFFFFFFF):  # The latter two: written as a stream.
            break
        position += 8 + length
    return position - 8  # Some writers count the chunk's own header into its length.


def _asf(file: BinaryIO, size: int, head: bytes) -> int:
    """A header, then packets of one length that begin alike. FFmpeg skips those that don't."""
    if _ASF_FILE_PROPERTIES not in head or _ASF_DATA not in head:
        return 0
    properties = head.index(_ASF_FILE_PROPERTIES)
    file_size, packets, flags, packet_bytes = struct.unpack_from("<40x Q 8x Q 24x I I", head, properties)
    if not packet_bytes:
        return 0
    first = head.index(_ASF_DATA) + 50  # Past the header of the data.
    is_broadcast = flags & 1  # Written as a stream, before the sizes were known.
    end = size if is_broadcast else min(size, first + packets * packet_bytes)
    places = range(first, end, packet_bytes)
    is_marked = [_read(file, place, "B") == (_ASF_PACKET_MARK,) for place in places]
    if is_broadcast:  # An index may follow the packets.
        is_marked = np.trim_zeros(is_marked, "b")
    if is_marked and is_marked[0] and not all(is_marked):
        raise _DamageError(places[is_marked.index(False)])
    return 0 if is_broadcast else file_size


def _mxf(head: bytes) -> int:
    """The header says where the footer begins, or 0."""
    (length_byte,) = struct.unpack_from("16x B", head)
    more_length_bytes = length_byte - 0x80 if length_byte > 0x80 else 0
    # The version, the alignment, and the places of this partition and the one before come first.
    (footer,) = struct.unpack_from(">24x Q", head, 17 + more_length_bytes)
    return footer


def _flv(head: bytes) -> int:
    if _FLV_FILE_SIZE not in head:
        return 0
    (file_size,) = struct.unpack_from(">d", head, head.index(_FLV_FILE_SIZE) + len(_FLV_FILE_SIZE))
    return int(file_size) if file_size.is_integer() else 0


def _ogg(file: BinaryIO, size: int) -> int:
    """A row of pages, of which the last is marked as the end of its stream."""
    header_bytes, end_of_stream = 27, 4
    position = flags = 0
    while position < size:
        magic, flags, segments = _read(file, position, "4s x B 20x B")
        if magic != b"OggS":  # Damage, which is not a matter of length.
            return 0
        position += header_bytes + segments + sum(file.read(segments))
        if flags & end_of_stream and position + header_bytes > size:
            return position
    return position + header_bytes


def _gif(file: BinaryIO, size: int) -> int:
    """A row of images and extensions. Each ends with pieces that state their lengths, the last of them empty."""

    def palette_bytes(flags: int) -> int:
        has_palette, colours = flags & 0x80, 2 ** ((flags & 7) + 1)
        return 3 * colours if has_palette else 0

    (flags,) = _read(file, 0, "10x B 2x")
    position = 13 + palette_bytes(flags)
    while position < size:
        (kind,) = _read(file, position, "c")
        if kind == b"!":  # An extension, and its label.
            position += 2
        elif kind == b",":  # An image: its rectangle, flags, palette and code size.
            (flags,) = _read(file, position, "9x B")
            position += 11 + palette_bytes(flags)
        elif kind == b";":
            return position
        else:
            raise _DamageError(position)
        while length := _read(file, position, "B")[0]:
            position += 1 + length
        position += 1
    return position + 1  # The semicolon that ends the file.


def _program_stream(file: BinaryIO, size: int) -> int:
    """MPEG's own container: headers of packs, and between them packets that state their lengths."""
    pack, first_packet_kind = 0xBA, 0xBB
    position = 0
    while position + 6 <= size:
        prefix, kind, length = _read(file, position, ">3s B H")
        if prefix != b"\x00\x00\x01" or kind < pack:  # Padding, or the end.
            return 0
        if kind >= first_packet_kind:
            position += 6 + length
        elif length >> 14 == 1:  # These two bits mark the longer header of MPEG-2, whose last three count its padding.
            position += 14 + (_read(file, position, "13x B")[0] & 7)
        else:
            position += 12
    return position
