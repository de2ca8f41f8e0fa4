"""Published files, fetched once into the user's cache. Only a whole file of the right kind gets its final name."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from urllib.request import urlretrieve

import platformdirs
from rich.console import Console

from earmark.core.errors import EarmarkError
from earmark.core.files import atomic

log = logging.getLogger(__name__)

TIMEOUT = 30
"""Seconds of silence after which a server counts as gone."""


def cache_folder() -> Path:
    return Path(os.environ.get("EARMARK_CACHE") or platformdirs.user_cache_path("earmark", False)).expanduser()


def fetch[Contents](url: str, read: Callable[[Path], Contents], sha256: str | None = None) -> Contents:
    """What `read` makes of a published file. It must raise `EarmarkError` for a wrong one.

    `EARMARK_MIRROR` is the URL of a folder that holds the same files, to be asked instead. A download must
    match `sha256`, where that is known.
    """
    path = cache_folder() / "downloads" / url.rpartition("/")[2]
    if mirror := os.environ.get("EARMARK_MIRROR"):
        url = f"{mirror.rstrip('/')}/{path.name}"
    if path.exists():  # the user may have put it there, so it is never removed
        try:
            return read(path)
        except EarmarkError as error:
            raise EarmarkError(f"{error}\nDelete {path}, or replace it with {url}") from error
    remedy = f"Try again, or fetch that file yourself and save it as {path}"
    with atomic(path) as draft:
        try:
            _download(url, draft, sha256)
            return read(draft)
        except EarmarkError as error:
            cause = str(error).replace(str(draft), "it")
            raise EarmarkError(f"{url} gave a wrong file: {cause}\n{remedy}") from error
        except (OSError, ValueError) as error:
            raise EarmarkError(f"could not download {url}: {_first_cause(error)}\n{remedy}") from error


def _download(url: str, path: Path, sha256: str | None) -> None:
    import pooch

    log.info("Downloading %s", url)
    console = Console(stderr=True)
    if url.lower().startswith("http"):
        # Not `pooch.retrieve`, which prints advice for programmers and leaves a file that only its owner can read.
        pooch.HTTPDownloader(console.is_terminal or console.is_jupyter, 1 << 18, timeout=TIMEOUT)(url, path, None)
    else:  # a mirror such as file:///mnt/models, which pooch cannot read
        urlretrieve(url, path)
    if sha256 and pooch.file_hash(path) != sha256:
        raise EarmarkError(f"its SHA-256 is not {sha256}")


def _first_cause(error: BaseException) -> BaseException:
    """requests wraps "Connection refused" in several lines about its pool of connections."""
    return _first_cause(error.__context__) if error.__context__ else error
