"""`earmark.load`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from earmark.core.inputs import Models, NetworkLike, Precision

if TYPE_CHECKING:
    from earmark.detection.detector import Detector


def load(
    model: Models = "starter",
    *,
    hop: float | None = None,
    network: NetworkLike | None = None,
    device: str = "auto",
    precision: Precision = "auto",
) -> Detector:
    """Load a model once, to run it on any number of recordings.

    Parameters
    ----------
    model
        A model's name or folder. Several models with the same classes are averaged.
    hop
        For a window classifier such as yamnet or BirdNET, the seconds from one window to the next.
    network
        For a model that was trained with a network of your own, that network or its class.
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

    return Detector(read_models(model, hop, network), device=device, precision=precision)
