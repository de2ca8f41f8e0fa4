"""A file's bytes as text or as JSON."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import webencodings

from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_ROWS, MAX_TEXT_BYTES, check_count


def read_bytes(path: Path) -> bytes:
    """The content of a text file that is within the limits."""
    check_count(path.stat().st_size, MAX_TEXT_BYTES, "bytes", path)
    data = path.read_bytes()
    if len(data) > MAX_ROWS:
        check_count(max(data.count(b"\n"), data.count(b"\r")), MAX_ROWS, "rows", path)
    return data


def read_text(path: Path) -> str:
    """A file's text, with plain line ends. It is UTF-8 unless a byte-order mark says UTF-16, as Praat's does."""
    try:
        text: str = webencodings.decode(read_bytes(path), "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EarmarkError(f"{path}, row {line}: the text is not UTF-8; save it so (in Excel, 'CSV UTF-8')") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_intact(text: str, source: object) -> str:
    """The text, unless it has zero bytes. A crash leaves those in place of rows."""
    if (damage := text.find("\0")) >= 0:
        line = text.count("\n", 0, damage) + 1
        raise EarmarkError(f"{source}, row {line}: there are zero bytes, so the file is damaged or is not UTF-8 text")
    return text


def unquoted(cell: str) -> str:
    """Text without the quotation marks that a spreadsheet or Praat put around it.

    >>> unquoted('"dog, small"'), unquoted('"chip" call')
    ('dog, small', '"chip" call')
    """
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', cell) else cell


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, source: object, first_line: int = 1) -> Any:
    try:
        # In a list of rows, a repeated name loses one cell and looking for it is slow. Elsewhere it loses much.
        value = (_ROWS if text.startswith("[") else _STRICT).decode(text)
        if "\\ud" in text or "\\uD" in text:  # half of a surrogate pair is no text, and could not be written
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise EarmarkError(f"{source}, line {line}: this is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise EarmarkError(f"{source}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise EarmarkError(f"{source}: this is not valid JSON ({error})") from None
    return value


def _each_name_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise ValueError(f"{Counter(name for name, _ in pairs).most_common(1)[0][0]!r} is named twice")
    return entries


_ROWS, _STRICT = json.JSONDecoder(), json.JSONDecoder(object_pairs_hook=_each_name_once)
