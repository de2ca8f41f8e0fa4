"""The formats of birdsong research, which crowsetta reads, and the table that it writes."""

import warnings
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from earmark.core.errors import EarmarkError, first_line, require_extra
from earmark.formats.tables.table import NotLabelsError, Table, plain

_HEADER = ["filename", "onset", "offset", "event_label"]
_COUNTERS = ("annotation", "sequence")


def read_birdsong(path: Path) -> Table:
    """evsonganaly's `.not.mat`, the `Annotation.xml` of BirdsongRecognition, or SongAnnotationGUI's `.mat`."""
    with path.open("rb") as file:
        start = file.read(1024)
    if path.name.lower().endswith(".not.mat"):
        kind = "notmat"
    elif b"<Sequences" in start:
        kind = "birdsong-recognition-dataset"
    elif path.suffix.lower() == ".mat" and "annot" in path.name.lower():
        kind = "yarden"
    else:
        raise NotLabelsError(f"{path}: only .not.mat, *annot*.mat and BirdsongRecognition's XML are read as labels")
    require_extra("birdsong", "crowsetta", f"{path}: reading it")
    import crowsetta

    try:
        with warnings.catch_warnings(action="ignore"):  # of missing audio, which is an error below
            found = crowsetta.formats.by_name(kind).from_file(path).to_annot(round_times=False)
    except Exception as error:  # scipy, the XML parser and crowsetta each have errors of their own
        raise EarmarkError(f"{path}: crowsetta cannot read it as '{kind}' ({first_line(error)})") from error
    rows: list[tuple[object, ...]] = []
    for annotation in found if isinstance(found, list) else [found]:
        name, song = _recording(str(annotation.notated_path)), annotation.seq
        if len(song.labels) and (song.onsets_s is None or song.onsets_s.dtype == object):
            raise EarmarkError(f"{path}: its times are in samples, so {annotation.notated_path} must be there")
        rows.append((name, None, None, None))
        rows += [(name, *event) for event in zip(song.onsets_s, song.offsets_s, map(str, song.labels), strict=True)]
    return Table.from_rows(str(path), _HEADER, rows)


def is_crowsetta_table(table: Table) -> bool:
    return {"notated_path", "annot_path"} <= set(map(plain, table.columns))


def as_events(table: Table) -> Table:
    """Its `annotation` column only counts the label files."""
    audio, label_files = (table.texts(table.headers_like(name)[0]) for name in ("notated_path", "annot_path"))
    names = [
        _without_cbin(path) if path not in ("", "None") else _recording(file).partition(".")[0]
        for path, file in zip(audio, label_files, strict=True)
    ]
    columns = {name: cells for name, cells in table.columns.items() if plain(name) not in (*_COUNTERS, "notated_path")}
    return replace(table, columns={"filename": names, **columns})


def _recording(path: str) -> str:
    return _without_cbin(PureWindowsPath(path).name)


def _without_cbin(name: str) -> str:
    """evsonganaly's own audio has to be converted, and then has another suffix."""
    return name.removesuffix(".cbin")
