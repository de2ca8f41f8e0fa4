"""Published files, fetched once into the user's cache. Only a whole file of the right kind gets its final name."""

import logging
import os
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import TypeVar
from urllib.request import urlopen

import platformdirs
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from earmark.core.errors import EarmarkError
from earmark.core.files import atomic

log = logging.getLogger(__name__)

Contents = TypeVar("Contents")
TIMEOUT = 30
"""Seconds of silence after which a server counts as gone."""


def cache_folder() -> Path:
    return Path(os.environ.get("EARMARK_CACHE") or platformdirs.user_cache_path("earmark", False)).expanduser()


def fetch(url: str, read: Callable[[Path], Contents]) -> Contents:
    """What `read` makes of a published file. It must raise `EarmarkError` for a wrong one.

    `EARMARK_MIRROR` is the URL of a folder that holds the same files, to be asked instead.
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
            _download(url, draft)
        except (OSError, HTTPException, ValueError) as error:
            raise EarmarkError(f"could not download {url}: {getattr(error, 'reason', error)}\n{remedy}") from error
        try:
            return read(draft)
        except EarmarkError as error:
            cause = str(error).replace(str(draft), "it")
            raise EarmarkError(f"{url} gave a wrong file: {cause}\n{remedy}") from error


def _download(url: str, path: Path) -> None:
    log.info("Downloading %s", url)
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), DownloadColumn())
    is_watched = console.is_terminal or console.is_jupyter
    progress = Progress(*columns, console=console, transient=True, disable=not is_watched)
    with urlopen(url, timeout=TIMEOUT) as response, path.open("wb") as file, progress:
        size = int(response.headers.get("Content-Length", 0))
        task = progress.add_task("", total=size or None)
        while block := response.read(1 << 18):
            progress.advance(task, file.write(block))
        if file.tell() < size:
            raise ConnectionError(f"the connection was cut after {file.tell():,} of {size:,} bytes")
