"""Parquet, with the columns of the text tables."""

from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_ROWS, check_count, check_unpacked
from earmark.formats.tables.rows import Sheet
from earmark.formats.tables.table import CELL_BYTES, NUMBER_ROLES, Table

_ROWS_IN_MEMORY = 100_000


def read_parquet(path: Path) -> Table:
    size = path.stat().st_size
    try:
        stored = pl.scan_parquet(path, glob=False)
        rows = stored.select(pl.len()).collect().item()  # from the footer
        check_count(rows, MAX_ROWS, "rows", path)
        check_unpacked(rows * len(stored.collect_schema()) * CELL_BYTES, size, path)
        frame = stored.collect()
        check_unpacked(int(frame.estimated_size()), size, path)  # polars holds a repeated text once, and we would not
        return Table.from_frame(frame, str(path))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise EarmarkError(f"{path}: cannot be read as Parquet ({cause})") from error


def write_parquet(sheet: Sheet, path: Path) -> None:
    types = {"detected": pl.Boolean(), "channel": pl.Int64(), **dict.fromkeys(NUMBER_ROLES, pl.Float64())}
    schema = {name: types.get(name, pl.String()) if name in sheet.columns else pl.String() for name in sheet.header}
    cells = sheet.cells()
    # A Parquet file cannot be appended to, so the rows wait on disk.
    with TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        parts: list[Path] = []
        while (rows := list(islice(cells, _ROWS_IN_MEMORY))) or not parts:
            parts.append(Path(folder, f"{len(parts)}.parquet"))
            pl.DataFrame(dict(zip(schema, zip(*rows, strict=True), strict=False)), schema).write_parquet(parts[-1])
        pl.scan_parquet(parts, glob=False).sink_parquet(path)
