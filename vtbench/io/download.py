"""Downloads that resume."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import FileLock
from rich.progress import DownloadColumn, Progress, TransferSpeedColumn

from vtbench.io.archives import DamagedArchive, Placer, require_space, unpack
from vtbench.io.names import slug
from vtbench.io.writing import write_text
from vtbench.support import limits
from vtbench.support.console import say, stderr
from vtbench.support.errors import InputError
from vtbench.support.hands_off import before_download

ATTEMPTS = 6
"""Tries in a row that may fail without bringing any new bytes."""
PAUSE_SECONDS = 1.0
"""Before a retry, multiplied by the number of failures."""


def _client() -> httpx.Client:
    return httpx.Client(follow_redirects=True, timeout=60, headers={"Accept-Encoding": "identity"})


def _partial(path: Path) -> Path:
    return path.with_name(path.name + ".part")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def fetch(url: str, path: Path, verify: Callable[[Path], bool] | None = None) -> None:
    """Download `url` to `path` unless that exists. A broken transfer goes on from where it was, in a later call too."""
    if path.exists():
        return
    before_download(url)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if path.exists():
            return
        part, failures = _partial(path), 0
        columns = (*Progress.get_default_columns(), DownloadColumn(), TransferSpeedColumn())
        with _client() as client, Progress(*columns, console=stderr, transient=True) as progress:
            while True:
                before = _size(part)
                try:
                    _transfer(client, url, part, progress)
                    break
                except httpx.HTTPError as error:
                    refused = isinstance(error, httpx.HTTPStatusError) and error.response.is_client_error
                    failures = 0 if _size(part) > before else failures + 1
                    if refused or failures >= ATTEMPTS:
                        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
                        raise InputError(f"{url}: cannot be downloaded: {cause}. Try again to resume") from error
                    time.sleep(PAUSE_SECONDS * failures)
        part.with_suffix(".tag").unlink(missing_ok=True)
        if verify and not verify(part):
            part.unlink()
            raise InputError(f"{url}: the download does not have the expected checksum, and was discarded")
        part.replace(path)


def _transfer(client: httpx.Client, url: str, part: Path, progress: Progress) -> None:
    tag, have = part.with_suffix(".tag"), _size(part)
    headers = {"Range": f"bytes={have}-"} if have else {}
    if have and _size(tag):  # So that the server sends the whole file if it has changed.
        headers["If-Range"] = tag.read_text()
    with client.stream("GET", url, headers=headers) as response:
        if response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE and have:
            if response.headers.get("Content-Range") == f"bytes */{have}":
                return
            part.unlink()
            raise httpx.ReadError("the file on the server has changed")
        response.raise_for_status()
        have = have if response.status_code == httpx.codes.PARTIAL_CONTENT else 0
        tag.write_text(response.headers.get("ETag") or response.headers.get("Last-Modified", ""))
        length = response.headers.get("Content-Length")
        task = progress.add_task(slug(part.stem.lower()), completed=have, total=have + int(length) if length else None)
        with part.open("ab" if have else "wb") as file:
            for chunk in response.iter_bytes():
                file.write(chunk)
                progress.advance(task, len(chunk))
                if file.tell() > limits.ARCHIVE_BYTES:
                    raise InputError(f"{url}: larger than the limit of {limits.ARCHIVE_BYTES >> 30} GiB")
        progress.remove_task(task)


@dataclass(frozen=True)
class Archive:
    url: str
    place: Placer
    name: str = ""
    """Needed where the addresses of several archives end alike."""

    def file(self, root: Path) -> Path:
        return root / ".downloads" / slug(self.name or self.url.split("/")[-1])


def install(archives: list[Archive], root: Path) -> None:
    """Download, unpack and delete each zip file that is not yet marked as done. Checks the free space first."""
    (root / ".downloads").mkdir(parents=True, exist_ok=True)
    pending = [archive for archive in archives if not _done_mark(archive.file(root)).exists()]
    with _client() as client:
        sizes = [_remote_size(client, archive.url) for archive in pending]
    have = sum(_size(archive.file(root)) + _size(_partial(archive.file(root))) for archive in pending)
    # Images do not shrink in an archive, so all of them unpacked, and one archive beside them, is the most needed.
    require_space(root, sum(sizes) + max(sizes, default=0) - have)
    for archive in pending:
        say(f"Downloading {archive.url}")
        fetch(archive.url, file := archive.file(root))
        try:
            unpack(file, root, archive.place, source=archive.url)
        except DamagedArchive as error:
            file.unlink()
            raise InputError(f"{error}; try again to fetch it anew") from error
        write_text(_done_mark(file), archive.url + "\n")
        file.unlink()


def _done_mark(file: Path) -> Path:
    return file.with_name(file.name + ".done")


def _remote_size(client: httpx.Client, url: str) -> int:
    try:
        response = client.head(url)
    except httpx.HTTPError as error:
        raise InputError(f"{url}: cannot be reached: {error}") from error
    return int(response.headers.get("Content-Length", 0)) if response.is_success else 0
