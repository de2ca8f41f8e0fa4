"""Reading and writing frame scores: a folder of DCASE tables, or one `.npz`."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from earmark.core.errors import EarmarkError, some_of
from earmark.core.files import PathLike, atomic, files_below
from earmark.core.inputs import ScoresLike
from earmark.core.limits import MAX_CLASSES, MAX_ROWS, check_count, check_unpacked
from earmark.core.scores import Scores, one_model
from earmark.formats.folders import files_for
from earmark.formats.replacing import Output
from earmark.formats.scores.dcase import in_one_set, read_score_tables, scores_of_frame, write_score_tables
from earmark.formats.tables.delimited import read_table
from earmark.formats.tables.table import ROLES, is_number, plain
from earmark.formats.text import read_json

VERSION = 1
_NUMBERS = ("version", "scores", "offsets", "edges", "durations", "clip_scores")
_NAMES = {"ids": MAX_ROWS, "classes": MAX_CLASSES, "model": 1}
_MODELS_FILE = ".earmark-models"
"""In a folder of tables: which model gave each."""


def read_runs(runs: ScoresLike | Sequence[ScoresLike]) -> list[Scores]:
    """The scores of one training run, or of each in a list."""
    sources: Sequence[Any] = runs if isinstance(runs, list | tuple) else [runs]
    if not sources:
        raise EarmarkError("there are no scores to compare methods on")
    return [read_scores(source) for source in sources]


def read_scores(source: ScoresLike) -> Scores:
    """Read frame scores.

    Parameters
    ----------
    source
        A folder with a table per recording, one such table, an .npz, or a dictionary with a data frame per recording.

    Returns
    -------
    Scores
        The scores of all recordings.

    Examples
    --------
    >>> first = earmark.read_scores("scores/").values_of(0)
    """
    if isinstance(source, Scores):
        return source
    if isinstance(source, Mapping) and source and all(hasattr(frame, "columns") for frame in source.values()):
        return in_one_set([scores_of_frame(str(name), frame) for name, frame in source.items()])
    if not isinstance(source, str | os.PathLike):
        raise EarmarkError("scores are a path or a dictionary of data frames; for arrays, use Scores.from_arrays")
    path = Path(source)
    if not path.exists():
        raise EarmarkError(f"{path}: no such file or folder")
    if is_npz(path) and not path.is_dir():
        return _read_npz(path)
    if not (files := _tables_in(path)):
        raise EarmarkError(f"{path}: there are no score tables (.tsv) in it")
    scores = read_score_tables(files)
    return replace(scores, model=one_model(map(_models_in(path).get, files)))


def holds_scores(source: Any) -> bool:
    """Whether a source is one for `read_scores`, rather than for `read_events`.

    >>> holds_scores("run.npz"), holds_scores({"yard": [(1.0, 2.5, "dog")]})
    (True, False)
    """
    if isinstance(source, Mapping):
        return any(hasattr(frame, "columns") for frame in source.values())
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Scores)
    path = Path(source)
    if is_npz(path):
        return True
    first = next(iter(_tables_in(path).values()), None)
    if first is None or first.suffix.lower() not in (".tsv", ".csv") or not first.is_file():
        return False
    try:
        table = read_table(first, characters=1 << 16)
    except EarmarkError:
        return False
    roles = {header: ROLES.get(plain(header)) for header in table.columns}
    others = [header for header, role in roles.items() if role not in ("onset", "offset")]
    if not others or len(roles) - len(others) < 2 or "Selection" in roles:
        return False
    # Labels and names may look like numbers. Yet among many classes, one may well be called 'Sound'.
    if len(others) < 6 and {"filename", "event_label"} & set(roles.values()):
        return False
    return all(
        is_number(cell) or cell.lower() in {"inf", "-inf", "nan"}
        for header in others
        for cell in table.texts(header)[:1]
    )


def write_scores(scores: Scores, path: PathLike, *, overwrite: bool = False) -> None:
    """Write frame scores, keeping every value exactly.

    Parameters
    ----------
    scores
        The scores.
    path
        An .npz file, or a folder for a table per recording. Tables have no place for durations and clip scores.
    overwrite
        Replace any other file than unchanged scores that this function wrote.

    Examples
    --------
    >>> earmark.write_scores(scores, "scores.npz")
    """
    write_scores_to(Output(path, "scores", overwrite), scores)


def write_scores_to(output: Output, scores: Scores) -> None:
    if not is_npz(output.path):
        with output.folder() as drafts:
            write_score_tables(scores, drafts)
        models = _models_in(Path(output.path)) | dict.fromkeys(_table_names(scores.recordings), scores.model)
        if any(models.values()) or Path(output.path, _MODELS_FILE).exists():
            with atomic(Path(output.path, _MODELS_FILE)) as draft:
                draft.write_text(json.dumps(models))
        return
    arrays: dict[str, Any] = {
        "version": VERSION,
        "scores": scores.values,
        "offsets": scores.bounds,
        "edges": scores.edges,
        "ids": scores.recordings,
        "classes": scores.classes,
        "durations": scores.durations,
        "clip_scores": scores.clip_scores,
        "model": scores.model,
    }
    with output.file() as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **{name: array for name, array in arrays.items() if array is not None})


def is_npz(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".npz"


def _table_names(recordings: Collection[str]) -> list[str]:
    return [file.as_posix() for file in files_for(recordings, "")]


def _models_in(folder: Path) -> dict[str, str | None]:
    return dict(read_json(path)) if (path := folder / _MODELS_FILE).is_file() else {}


def _tables_in(path: Path) -> dict[str, Path]:
    files = (files_below(path, [".tsv"]) or files_below(path, [".csv"])) if path.is_dir() else {path.name: path}
    return dict(sorted((name.rpartition(".")[0] or name, file) for name, file in files.items()))


def _read_npz(path: Path) -> Scores:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            wanted = [entry for entry in archive.zip.infolist() if Path(entry.filename).stem in (*_NUMBERS, *_NAMES)]
            check_unpacked(sum(entry.file_size for entry in wanted), path.stat().st_size, path)
            present = archive.files
            arrays = {name: np.asarray(archive[name]) for name in (*_NUMBERS, *_NAMES) if name in present}
    except (EarmarkError, PermissionError):
        raise
    except MemoryError:
        raise EarmarkError(f"{path}: it states an array that is larger than this machine's memory") from None
    except Exception as error:  # zipfile, its codecs and numpy's header parser each have errors of their own
        pickled = "Object arrays" in str(error)
        cause = "it holds Python objects; save names with dtype=str" if pickled else "this is not a whole .npz file"
        raise EarmarkError(f"{path}: {cause}") from error
    try:
        with np.errstate(over="ignore", invalid="ignore"):  # a value that does not fit its type is refused there
            return _from_arrays(arrays, present)
    except (IndexError, TypeError, ValueError) as error:
        raise EarmarkError(f"{path}: {error}") from error


def _from_arrays(arrays: Mapping[str, Any], present: list[str]) -> Scores:
    if wrong := [name for name in _NUMBERS if name in arrays and arrays[name].dtype.kind not in "fiub"]:
        raise EarmarkError(f"{some_of(wrong)} must hold real numbers")
    if arrays.get("version", VERSION) > VERSION:
        raise EarmarkError(f"a newer Earmark wrote these scores (format {arrays['version']}); upgrade to read them")
    if missing := [name for name in ("scores", "ids", "classes", "edges") if name not in arrays]:
        raise EarmarkError(f"there is no array called {some_of(missing)}, only {some_of(present, 10)}")
    values, edges = arrays["scores"], arrays["edges"]
    recordings, classes = _names(arrays["ids"], "ids"), _names(arrays["classes"], "classes")
    optional = {name: arrays[name] for name in ("durations", "clip_scores") if name in arrays}
    model = _names(arrays["model"], "model")[0] if "model" in arrays and "version" in arrays else None
    if "durations" in optional:
        optional["durations"] = optional["durations"].astype(np.float64)
    if "offsets" not in arrays:
        if values.ndim != 3 or not values.size:
            raise EarmarkError(f"scores must be recording × frame × class, not {values.shape}")
        return Scores.from_arrays(values, classes=classes, edges=edges, recordings=recordings, **optional)
    bounds = arrays["offsets"].astype(np.int64)
    shapes = (values.shape, edges.shape, bounds.shape)
    expected = ((bounds[-1], len(classes)), (bounds[-1] + len(recordings),), (len(recordings) + 1,))
    if shapes != expected or bounds[0] or (np.diff(bounds) < 1).any() or (bounds != arrays["offsets"]).any():
        raise EarmarkError("the scores, edges, ids and classes do not fit the offsets")
    values = np.ascontiguousarray(values, np.float64 if values.itemsize > 4 else np.float32)
    return Scores(values, edges.astype(np.float64), bounds, recordings, classes, **optional, model=model).checked()


def _names(array: Any, key: str) -> tuple[str, ...]:
    if array.ndim > 1 or not array.nbytes:
        raise EarmarkError(f"{key} must be a list of names, not an array of shape {array.shape}")
    check_count(array.size, _NAMES[key], "names", key)
    if array.dtype.kind == "U":  # numpy would pass on numbers that are no characters
        array.astype(array.dtype.newbyteorder("<")).tobytes().decode("utf-32-le")
    return tuple(name.decode() if isinstance(name, bytes) else str(name) for name in array.reshape(-1).tolist())
