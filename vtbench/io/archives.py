"""Zip files, unpacked safely."""

import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from vtbench.io.writing import atomic
from vtbench.support import limits
from vtbench.support.console import progress_bar
from vtbench.support.errors import InputError

_QUICK_BYTES = 32 * 2**20
"""Less is unpacked at once, and needs no progress bar."""


class DamagedArchive(InputError):
    pass


def require_space(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise InputError(
            f"{folder}: {needed / 1e9:.1f} GB of free disk space are needed, but there are {free / 1e9:.1f}"
        )


Placer = Callable[[tuple[str, ...]], tuple[str, ...] | None]
"""From the parts of an archive member's name to those of its place under the root, or None to skip it."""


def unpack(file: Path, root: Path, place: Placer, source: str) -> None:
    """Write the wanted members as plain files under `root`. Those that are there already are skipped."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            if len(members) > limits.ARCHIVE_MEMBERS or sum(m.file_size for m in members) > limits.ARCHIVE_BYTES:
                raise InputError(
                    f"{source}: unpacks to more than the limit of {limits.ARCHIVE_MEMBERS:,} files "
                    f"or {limits.ARCHIVE_BYTES >> 30} GiB"
                )
            wanted = [(member, target) for member in members if (target := _target(member, root, place, source))]
            if not wanted:
                raise InputError(f"{source}: holds none of the expected files")
            wanted = [
                (member, target)
                for member, target in wanted
                if not target.exists() or target.stat().st_size != member.file_size
            ]
            root.mkdir(parents=True, exist_ok=True)
            needed = sum(member.file_size for member, _ in wanted)
            require_space(root, needed)
            with progress_bar("files", hidden=needed < _QUICK_BYTES) as progress:
                for member, target in progress.track(wanted, description="unpacking"):
                    with atomic(target) as scratch, archive.open(member) as packed, scratch.open("wb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DamagedArchive(f"{source}: the archive is truncated or damaged ({error})") from error


def _target(member: zipfile.ZipInfo, root: Path, place: Placer, source: str) -> Path | None:
    name = PurePosixPath(member.filename.replace("\\", "/"))
    if name.is_absolute() or ".." in name.parts:
        raise InputError(f"{source}: the member {member.filename!r} would be written outside the folder")
    if member.is_dir() or any(part.startswith((".", "__MACOSX")) for part in name.parts):
        return None
    parts = place(name.parts)
    if parts and not root.joinpath(*parts).resolve().is_relative_to(root.resolve()):
        raise InputError(f"{source}: the member {member.filename!r} would be written outside the folder")
    return root.joinpath(*parts) if parts else None


def pack(folder: Path, file: Path) -> Path:
    """A zip file of the folder's contents. It holds no times, so the same contents give the same bytes."""
    with zipfile.ZipFile(file, "w") as archive:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            member = zipfile.ZipInfo(path.relative_to(folder).as_posix())
            member.external_attr = 0o100644 << 16
            archive.writestr(member, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return file
