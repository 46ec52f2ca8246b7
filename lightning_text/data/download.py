"""Find a file in `LT_DATA_DIR` or the cache, or download it there: checked, and never half-written."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lightning_text.errors import UserError
from lightning_text.files import atomic_path, cache_dir, data_dir, make_in_cache

TIMEOUT = (4, 30)  # Seconds to connect, and to wait for more data.


class DownloadError(UserError):
    """A source could not be fetched. Another source, or a local copy, may still do."""


@dataclass(frozen=True)
class File:
    """A file, as named in its dataset's folder, and where it comes from."""

    name: str
    url: str | None = None
    checksum: str | None = None  # Of what `url` serves: SHA-256, or MD5 where only that is published.
    member: str | None = None  # If `url` is an archive: the end of this file's path within it.
    also: tuple[str, ...] = ()  # Other files that its parser takes in its place.


def _download_folder(folder: str) -> Path:
    return cache_dir() / "downloads" / folder


def find(folder: str, file: File) -> Path | None:
    """The file, plain or gzipped, in `LT_DATA_DIR/folder` or else among earlier downloads."""
    local = data_dir()
    roots = ([local / folder] if local else []) + [_download_folder(folder)]
    paths = (root / (name + end) for root in roots for name in (*file.also, file.name) for end in ("", ".gz"))
    return next((path for path in paths if path.is_file()), None)


def fetch(folder: str, file: File) -> Path:
    """`find` the file, or else download it."""
    if found := find(folder, file):
        return found
    if file.url is None:
        raise DownloadError(f"{file.name} has no direct download")
    from filelock import FileLock

    target = _download_folder(folder) / file.name
    served = target if file.member is None else _download_folder(folder) / file.url.rsplit("/", 1)[-1]
    make_in_cache(target.parent)
    with FileLock(served.with_name(f".{served.name}.lock")):
        if not served.exists():
            download(file.url, served, file.checksum)
        if file.member is not None and not target.exists():
            _extract(served, file.member, target)
    return target


def download(url: str, target: Path, checksum: str | None = None) -> None:
    import requests
    from rich import progress
    from rich.console import Console

    state = hashlib.md5(usedforsecurity=False) if checksum and len(checksum) == 32 else hashlib.sha256()
    columns = (progress.TextColumn("{task.description}", markup=False), progress.BarColumn(), progress.DownloadColumn())
    try:
        with requests.get(url, stream=True, timeout=TIMEOUT) as response:
            if not response.ok:
                raise DownloadError(f"{url} answered HTTP {response.status_code}")
            bar = progress.Progress(*columns, progress.TimeRemainingColumn(), console=Console(stderr=True))
            with atomic_path(target) as partial, partial.open("wb") as output, bar:
                task = bar.add_task(target.name, total=int(response.headers.get("Content-Length", 0)) or None)
                for chunk in response.iter_content(1 << 18):
                    if not output.tell() and chunk.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
                        raise DownloadError(f"{url} gave a web page instead of the file")
                    output.write(chunk)
                    state.update(chunk)
                    bar.update(task, completed=response.raw.tell())
                if checksum and state.hexdigest() != checksum:
                    raise DownloadError(f"{url} has checksum {state.hexdigest()}, not {checksum}")
    except requests.RequestException as error:
        raise DownloadError(f"{url} could not be fetched ({type(error).__name__})") from error


def _extract(archive: Path, member: str, target: Path) -> None:
    """Copy one member out. Paths inside the archive are only matched, never written to."""
    import tarfile
    import zipfile

    def pick(names: list[str]) -> str:
        return next(name for name in names if f"/{name}".endswith(f"/{member}"))

    try:
        with atomic_path(target) as partial, partial.open("wb") as output:
            if zipfile.is_zipfile(archive):
                with zipfile.ZipFile(archive) as zipped:
                    shutil.copyfileobj(zipped.open(pick(zipped.namelist())), output)
            else:
                with tarfile.open(archive) as tarred:
                    content = tarred.extractfile(pick([item.name for item in tarred if item.isfile()]))
                    assert content is not None
                    shutil.copyfileobj(content, output)
    except (StopIteration, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        archive.unlink()
        raise DownloadError(f"the downloaded {archive.name} is damaged or lacks {member}") from error


def unavailable(what: str, folder: str, files: Sequence[File], reasons: Sequence[object]) -> UserError:
    """The error for files that are neither here nor downloadable: which they are, and where to put them."""
    local = data_dir()
    where = str(local / folder) if local else f"a folder named {folder}, and set LT_DATA_DIR to the folder above it"
    lines = [f"{what} is not on this machine and could not be downloaded: {'; '.join(map(str, reasons))}."]
    lines.append(f"Put these files, gzipped or not, in {where}:")
    for file in files:
        origin = f"  ({'inside' if file.member else 'from'} {file.url})" if file.url else ""
        lines.append(f"  {file.name}{origin}")
    return UserError("\n".join(lines))
