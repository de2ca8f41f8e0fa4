"""What PretrainedSED (Schmid et al., arXiv:2409.09546) publishes: checkpoints for AudioSet Strong, and its classes."""

import ast
from pathlib import Path

from earmark.core.errors import EarmarkError
from earmark.formats.classes import read_classes
from earmark.models.downloads import fetch

REPOSITORY = "https://github.com/fschmid56/PretrainedSED"
CHECKPOINTS = {
    "atst_frame": f"{REPOSITORY}/releases/download/v0.0.1/ATST-F_strong_1.pt",
    "beats": f"{REPOSITORY}/releases/download/v0.0.1/BEATs_strong_1.pt",
    "frame_mn06": f"{REPOSITORY}/releases/download/v0.0.1/frame_mn06_strong_1.pt",
    "frame_mn10": f"{REPOSITORY}/releases/download/v0.0.1/frame_mn10_strong_1.pt",
}
CLASS_COUNT = 447
LICENCE = "MIT"
"""The repository's. It states no other terms for the weights."""
_CLASS_LIST = "https://raw.githubusercontent.com/fschmid56/PretrainedSED/1aa47e4/data_util/audioset_classes.py"
_CLASS_LIST_SHA256 = "771adb63768b349171a1668b4b0c2f932f6db1b21e10450c7e9136c0397e076f"
_CLASS_VARIABLE = "as_strong_train_classes"


def fetch_classes() -> tuple[str, ...]:
    return fetch(_CLASS_LIST, read_class_list, _CLASS_LIST_SHA256)


def read_class_list(path: Path) -> tuple[str, ...]:
    """The names in the authors' `audioset_classes.py`, which is parsed and never run."""
    try:
        [names] = (
            ast.literal_eval(statement.value)
            for statement in ast.parse(path.read_bytes()).body
            if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == _CLASS_VARIABLE
        )
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        names = None
    if not isinstance(names, list) or [type(name) for name in names] != [str] * CLASS_COUNT:
        raise EarmarkError(f"{path} has no list {_CLASS_VARIABLE} of {CLASS_COUNT} names")
    return read_classes(names)
