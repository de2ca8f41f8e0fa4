"""A file's bytes as text or as JSON."""

import codecs
import json
import logging
import re
from collections import Counter
from math import inf
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from earmark.core.errors import EarmarkError
from earmark.core.limits import MAX_ROWS, MAX_TEXT_BYTES, check_count

log = logging.getLogger(__name__)

_ASCII = "".join(map(chr, range(128)))


def read_bytes(path: Path) -> bytes:
    """The content of a text file that is within the limits."""
    check_count(path.stat().st_size, MAX_TEXT_BYTES, "bytes", path)
    data = path.read_bytes()
    if len(data) > MAX_ROWS:
        check_count(max(data.count(b"\n"), data.count(b"\r")), MAX_ROWS, "rows", path)
    return data


def read_text(path: Path, encoding: str | None = None) -> str:
    """A file's text, with plain line ends: UTF-8, UTF-16 after a byte-order mark, or else in a code page."""
    # The first that decodes it is taken. Judging how the text looks would misread some UTF-8, and refuse some labels.
    found = from_bytes(
        read_bytes(path),
        steps=1,
        chunk_size=1,
        threshold=inf,
        cp_isolation=_encodings(encoding),
        preemptive_behaviour=False,
    ).best()
    if found is None:
        raise EarmarkError(f"{path}: the text is neither UTF-8 nor {encoding or 'Windows-1252'}: give its --encoding")
    text = str(found)
    if found.encoding == "cp1252" and not encoding and "\0" not in text:
        log.warning("%s: read as Windows-1252, with %r. If that is wrong, give its --encoding.", path, _accented(text))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _encodings(chosen: str | None) -> list[str]:
    try:
        name = codecs.lookup(chosen or "cp1252").name.removesuffix("-sig")
    except LookupError:
        raise EarmarkError(f"there is no encoding {chosen!r}: give one such as cp1250, cp1251 or shift_jis") from None
    return [name] if name.startswith("utf") else ["utf_8", "utf_16", name]


def _accented(text: str) -> str:
    """The last cell that is not ASCII, which is likelier a label than the first."""
    end = len(text.rstrip(_ASCII))
    before, after = (re.split(r'[\t\r\n,;"]', part) for part in (text[max(end - 40, 0) : end], text[end : end + 40]))
    return before[-1] + after[0]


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
