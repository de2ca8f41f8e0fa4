"""The post-processing methods. Each module holds one method's setting, its boxer and its search."""

from earmark.core.errors import EarmarkError, some_of
from earmark.postprocessing.methods.auto.setting import Auto
from earmark.postprocessing.methods.base import Setting
from earmark.postprocessing.methods.csebb import CSebb
from earmark.postprocessing.methods.hsebb import HSebb
from earmark.postprocessing.methods.median import Median
from earmark.postprocessing.methods.peaks import Peaks
from earmark.postprocessing.methods.tsebb import TSebb

METHODS: dict[str, type[Setting]] = {
    "median": Median,
    "tsebb": TSebb,
    "csebb": CSebb,
    "hsebb": HSebb,
    "peaks": Peaks,
    "auto": Auto,
}


def setting_type(method: object) -> type[Setting]:
    """The settings class of a named method."""
    if not isinstance(method, str) or method not in METHODS:
        raise EarmarkError(f"there is no method {method!r}: choose from {some_of(METHODS)}")
    return METHODS[method]
