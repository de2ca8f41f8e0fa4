"""Names for what the public functions accept. `--help` reads these, so nothing heavy is imported."""

from collections.abc import Mapping

Threshold = float | Mapping[str, float] | None
"""One decision threshold for all classes, or one for each of some."""
