"""Sound event detection: what sounded, and when.

>>> import earmark
>>> events = earmark.load("starter").detect("garden.wav")
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from earmark.api.boxes import boxes as boxes
    from earmark.api.check import check as check
    from earmark.api.convert import convert as convert
    from earmark.api.demo import demo as demo
    from earmark.api.detect import detect as detect
    from earmark.api.evaluate import evaluate as evaluate
    from earmark.api.export import export as export
    from earmark.api.import_checkpoint import import_checkpoint as import_checkpoint
    from earmark.api.listen import listen as listen
    from earmark.api.load import load as load
    from earmark.api.report import report as report
    from earmark.api.review import review as review
    from earmark.api.summary import summary as summary
    from earmark.api.synth import synth as synth
    from earmark.api.train import train as train
    from earmark.api.tune import compare as compare
    from earmark.api.tune import tune as tune
    from earmark.core.errors import EarmarkError as EarmarkError
    from earmark.core.events import Event as Event
    from earmark.core.events import Events as Events
    from earmark.core.scores import Scores as Scores
    from earmark.detection.detector import Detector as Detector
    from earmark.detection.results import BadAudio as BadAudio
    from earmark.formats.events.reading import read_events as read_events
    from earmark.formats.events.writing import write_events as write_events
    from earmark.formats.scores.files import read_scores as read_scores
    from earmark.formats.scores.files import write_scores as write_scores
    from earmark.metrics.accumulator import Accumulator as Accumulator
    from earmark.metrics.results import Evaluation as Evaluation
    from earmark.models.listing import list_classes as list_classes
    from earmark.models.listing import list_models as list_models
    from earmark.models.stored_params import read_params as read_params
    from earmark.postprocessing.params import Params as Params
    from earmark.postprocessing.tuning import Tuned as Tuned
    from earmark.reviewing.server import ReviewServer as ReviewServer

# Imported on first use, so that `evaluate` does not wait for torch nor `--help` for numpy.
_HOMES = {
    "Accumulator": "metrics.accumulator",
    "BadAudio": "detection.results",
    "Detector": "detection.detector",
    "EarmarkError": "core.errors",
    "Evaluation": "metrics.results",
    "Event": "core.events",
    "Events": "core.events",
    "Params": "postprocessing.params",
    "ReviewServer": "reviewing.server",
    "Scores": "core.scores",
    "Tuned": "postprocessing.tuning",
    "boxes": "api.boxes",
    "compare": "api.tune",
    "check": "api.check",
    "convert": "api.convert",
    "demo": "api.demo",
    "detect": "api.detect",
    "evaluate": "api.evaluate",
    "export": "api.export",
    "import_checkpoint": "api.import_checkpoint",
    "list_classes": "models.listing",
    "list_models": "models.listing",
    "listen": "api.listen",
    "load": "api.load",
    "read_events": "formats.events.reading",
    "read_params": "models.stored_params",
    "read_scores": "formats.scores.files",
    "report": "api.report",
    "review": "api.review",
    "summary": "api.summary",
    "tune": "api.tune",
    "synth": "api.synth",
    "train": "api.train",
    "write_events": "formats.events.writing",
    "write_scores": "formats.scores.files",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'earmark' has no attribute {name!r}")
    return getattr(import_module(f"earmark.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
