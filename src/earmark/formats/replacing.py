"""What a result may replace. Any other earlier file under its name is taken for an earlier result."""

import filecmp
import os
from collections.abc import Iterable
from pathlib import Path

from earmark.core.errors import EarmarkError
from earmark.core.files import PathLike
from earmark.core.names import AUDIO_SUFFIXES
from earmark.formats.tables.table import NotLabelsError

_WEIGHTS_SUFFIXES = {".safetensors", ".pt", ".pth", ".ckpt"}


def refuse_to_overwrite(output: PathLike, inputs: Iterable[object] = ()) -> None:
    """Stop before a result replaces a recording, a model, or a file that it is made from.

    Inputs that are not paths are passed over.
    """
    target = Path(output)
    if not target.exists():
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike) and Path(source).exists() and target.samefile(source):
            raise EarmarkError(f"{output} is also an input: choose another name for the result")
    if start := _start_of(target):
        if target.suffix.lower() in AUDIO_SUFFIXES:
            raise kept(output, "a recording")
        if target.suffix.lower() in _WEIGHTS_SUFFIXES or b'"earmark-model"' in start:
            raise kept(output, "part of a model")


def refuse_page_over(output: PathLike) -> None:
    """`--report a.tsv b.wav`, with the page's name forgotten, must not cost a file."""
    start = _start_of(Path(output)).lower()
    if start and Path(output).suffix.lower() not in (".html", ".htm") and not start.startswith(b"<!doctype html"):
        raise kept(output, "not a web page")


def refuse_events_over(output: PathLike, draft: Path, *, are_detections: bool) -> None:
    """Stop before the events in `draft` replace tuned settings, or detections replace somebody's labels."""
    refuse_to_overwrite(output)
    if b'"earmark-params"' in _start_of(Path(output)):
        raise kept(output, "a file of tuned settings")
    if are_detections and _holds_labels(Path(output)) and not filecmp.cmp(draft, output, shallow=False):
        raise kept(output, "a file of labels or scores")


def _holds_labels(path: Path) -> bool:
    """Detections have confidences, and a review of them has spans too. A faulty label file is still worth keeping."""
    from earmark.formats.events.reading import read_events

    start = _start_of(path).lower()
    if not start or (b"confidence" in start and b"reviewed_" not in start):  # an archive's table is not read whole
        return False
    try:
        events = read_events(path, default_label="unnamed")
    except EarmarkError as error:
        return not isinstance(error, NotLabelsError)
    return bool(events.reviewed or events.tags or (len(events) and events.confidences is None))


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(1024)


def kept(output: PathLike, what: str) -> EarmarkError:
    return EarmarkError(f"{output} exists and is {what}, so it is not replaced: choose another name, or remove it")
