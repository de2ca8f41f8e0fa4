"""`earmark.load`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from earmark.core.inputs import Models, Precision

if TYPE_CHECKING:
    from earmark.detection.detector import Detector


def load(model: Models = "starter", *, device: str = "auto", precision: Precision = "auto") -> Detector:
    """Load a model once, to run it on any number of recordings.

    Parameters
    ----------
    model
        A model's name or folder. Several models with the same classes are averaged.
    device
        auto, cpu, mps, cuda, cuda:1 and so on.
    precision
        The network's number format. auto takes bfloat16 where the processor multiplies in it, and otherwise float32.

    Returns
    -------
    Detector
        The model, ready to run.

    Examples
    --------
    >>> events = earmark.load("starter").detect("garden.wav")
    """
    from earmark.detection.choices import read_models
    from earmark.detection.detector import Detector

    return Detector(read_models(model), device=device, precision=precision)
