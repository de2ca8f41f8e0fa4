"""How large input may be. Each limit lies well above real use, and stops a damaged file from taking the machine.

docs/formats.md lists them. The range of each single setting is stated beside that setting.
"""

from earmark.core.errors import EarmarkError

MAX_DAYS = 49
"""Of a recording. The metrics count its microseconds in 42 bits."""
MAX_SECONDS = MAX_DAYS * 86_400
MAX_CLASSES = 50_000
MAX_RECORDINGS = 1 << 20
"""That the metrics and boxing take at once: a time and its recording share 62 bits."""
MAX_ROWS = 100_000_000
MAX_NAME_LENGTH = 4096
"""Of a recording's name or a column's header."""
MAX_SEGMENTS = 100_000_000
"""In all recordings together, for segment-based metrics."""

MAX_FILTER_FRAMES = 1_000_000
MAX_LEARNED_STEPS = 32
MAX_LEARNED_WEIGHT = 1_000_000

MAX_TEXT_BYTES = 16 << 30
ALWAYS_UNPACKED_BYTES = 1 << 30
MAX_PACKING = 500
MAX_WORKBOOK_BYTES = 128 << 20
MAX_SHEET_CELLS = 5_000_000
"""In all sheets of a workbook, with the empty ones before and between the others."""

SAMPLE_RATES = (100, 2_000_000)
MAX_CHANNELS = 1024
MAX_ARRAY_CHANNELS = 8
"""An array with more is likelier a batch of clips, which must not be averaged."""
MAX_GAP_SECONDS = 3600
"""Between the time stamps of a video's sound."""

MAX_LAYER_VALUES = 1 << 28
"""That one layer of a network puts out for one window."""
MAX_SCORES_PER_SECOND = 2_000_000
"""A model's classes times its frames in a second of audio."""


def check_count(count: int, limit: int, what: str, source: object) -> None:
    if count > limit:
        raise EarmarkError(f"{source}: there are {count:,} {what}, and the limit is {limit:,}")


def check_unpacked(unpacked: int, stored: int, source: object) -> None:
    """Refuse a small file that would take far more bytes in memory."""
    if unpacked > max(ALWAYS_UNPACKED_BYTES, MAX_PACKING * stored):
        raise EarmarkError(
            f"{source}: it would unpack to {unpacked / 1e9:,.1f} GB, over {MAX_PACKING} times its size."
            " If it is not damaged, split it"
        )


def too_long(what: str, seconds: float) -> str:
    """The cause to give for a time of `MAX_SECONDS` or more."""
    return f"{what} is {seconds:.10g} s, and a recording must be shorter than {MAX_DAYS} days"
