"""Find a file in `LT_DATA_DIR` or the cache, or download it there: checked, and never half-written."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lightning_text.errors import UserError
from lightning_text.readers.archives import DAMAGE, members
from lightning_text.store.files import (
    atomic_path,
    cache_dir,
    data_dir,
    is_whole,
    make_in_cache,
    seal,
    seal_of,
    writing_cache,
)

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
    local, names = data_dir(), [name + end for name in (*file.also, file.name) for end in ("", ".gz")]
    own = (local / folder / name for name in names) if local else ()
    earlier = (path for name in names if _is_cached(path := _download_folder(folder) / name))
    return next(filter(Path.is_file, own), None) or next(earlier, None)


def _is_cached(path: Path) -> bool:
    return is_whole(path, trust_unsealed=True) and path.is_file()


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
    with writing_cache(), FileLock(served.with_name(f".{served.name}.lock")):
        if not _is_cached(served):
            download(file.url, served, file.checksum)
            seal(served)
        if file.member is not None and not _is_cached(target):
            _extract(served, file.member, target)
            seal(target)
    return target


def download(url: str, target: Path, checksum: str | None = None) -> None:
    """This avoids `pooch.retrieve`, whose files only their owner can read: a cache may be shared."""
    import pooch
    import requests
    from tqdm import tqdm

    with atomic_path(target) as partial, tqdm(desc=target.name, total=1, unit="B", unit_scale=True) as bar:
        try:
            pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 18, timeout=TIMEOUT)(url, str(partial), None)
        except requests.RequestException as error:
            bar.leave = False
            reason = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
            raise DownloadError(f"{url} could not be fetched ({reason})") from error
        with partial.open("rb") as file:
            if file.read(1024).lstrip().lower().startswith((b"<!doctype html", b"<html")):
                raise DownloadError(f"{url} gave a web page instead of the file")
        if checksum:
            found = pooch.file_hash(str(partial), "md5" if len(checksum) == 32 else "sha256")
            if found != checksum:
                raise DownloadError(f"{url} has checksum {found}, not {checksum}")


def _extract(archive: Path, member: str, target: Path) -> None:
    try:
        with archive.open("rb") as file, atomic_path(target) as partial, partial.open("wb") as output:
            wanted = next(found for name, found in members(file).items() if f"/{name}".endswith(f"/{member}"))
            shutil.copyfileobj(wanted.open(), output)
    except (StopIteration, *DAMAGE) as error:
        archive.unlink()
        seal_of(archive).unlink(missing_ok=True)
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
