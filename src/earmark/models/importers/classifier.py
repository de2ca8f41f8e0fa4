"""A LiteRT or ONNX classifier as a model: what its file shows, and what the user has to add."""

import json
import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import torch

from earmark.config.architecture import Architecture
from earmark.config.classifier import (
    CLASSIFIER_RUNTIMES,
    MAX_GRAPH_BYTES,
    YAMNET_BANDS,
    YAMNET_FRAMES,
    YAMNET_RATE,
    YAMNET_WINDOW,
    ClassifierSettings,
)
from earmark.core.arrays import Floats
from earmark.core.errors import EarmarkError, first_line, some_of
from earmark.core.files import PathLike
from earmark.core.inputs import ClassList
from earmark.core.limits import check_count
from earmark.formats.classes import read_classes
from earmark.models import yamnet
from earmark.models.model import Model
from earmark.nn.classifiers.graph import Graph, open_graph
from earmark.nn.network import Network
from earmark.postprocessing import SAFE_METHOD
from earmark.postprocessing.params import Params

log = logging.getLogger(__name__)

BIRDNET_RATE, BIRDNET_WINDOW, BIRDNET_THRESHOLD = 48_000, 144_000, 0.25
BIRDNET_LICENCE = (
    "CC BY-NC-SA 4.0, for non-commercial use only (BirdNET, by the Cornell Lab of Ornithology and TU Chemnitz)"
)
_SPECIES = re.compile(r"([^_]+)_([^_]+)")
"""A line of BirdNET's lists: the scientific name, then the common one."""


@dataclass(frozen=True)
class Told:
    """The options of `earmark.import_checkpoint` that describe a classifier."""

    classes: ClassList | None = None
    sample_rate: int | None = None
    window: float | None = None
    hop: float | None = None
    logits: bool | None = None


def is_classifier(path: PathLike) -> bool:
    return Path(path).suffix.lower() in CLASSIFIER_RUNTIMES or Path(path).is_dir()


def model_of_classifier(source: PathLike, told: Told, runtime: str | None = None) -> Model:
    path = _only_classifier(Path(source)) if Path(source).is_dir() else Path(source)
    check_count(path.stat().st_size, MAX_GRAPH_BYTES, "bytes", path)
    content, runtime = path.read_bytes(), runtime or CLASSIFIER_RUNTIMES[path.suffix.lower()]
    try:
        graph = open_graph(runtime, content)
        names = _class_names(path, graph, told.classes)
        found = _input_of(graph, told)
        found |= _outputs_of(graph, found, len(names), told.logits)
    except EarmarkError as error:
        raise EarmarkError(f"{path}: {error}") from error
    except OSError:
        raise
    except Exception as error:  # each runtime has errors of its own
        raise EarmarkError(f"{path} is damaged, or is no classifier that can be run: {first_line(error)}") from error
    settings = ClassifierSettings.parse(found | {"runtime": runtime, "file_bytes": len(content)}, path)
    is_birdnet = (settings.sample_rate, settings.window_samples) == (BIRDNET_RATE, BIRDNET_WINDOW)
    is_yamnet = settings.features == "yamnet" and settings.classes == yamnet.CLASS_COUNT
    if told.hop is not None:
        settings = settings.with_hop(told.hop)
    elif not is_birdnet:  # which is slow, and whose own default is no overlap
        settings = settings.model_copy(update={"steps": 2})
    network = Network(Architecture(head="classifier", classifier=settings), len(names))
    network.classifier.file.copy_(torch.frombuffer(bytearray(content), dtype=torch.uint8))
    classes, other_names = _by_common_name(names) if is_birdnet else (names, {})
    params, provenance = Params.default(classes, method=SAFE_METHOD), {"imported_from": path.name}
    if is_birdnet:
        params = replace(params, thresholds=(BIRDNET_THRESHOLD,) * len(classes))
        provenance["licence"] = BIRDNET_LICENCE
    elif is_yamnet:
        params, provenance["licence"] = yamnet.params_for(classes), yamnet.LICENCE
    log.info(
        "%s hears %.3g s at %d Hz, and gives %s for %d classes.",
        path.name, settings.window_samples / settings.sample_rate, settings.sample_rate,
        "logits" if settings.logits else "probabilities", len(classes),
    )  # fmt: skip
    return Model(network.eval(), classes, params, provenance, other_names=other_names)


def _only_classifier(folder: Path) -> Path:
    """BirdNET's folder also has its model of species' ranges, and the same classifier in fewer bits."""
    files = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in CLASSIFIER_RUNTIMES]
    files = [path for path in files if not re.search(r"mdata|meta-model|^\.", path.name, re.IGNORECASE)]
    files = [path for path in files if "fp32" in path.name.lower() or path.stem == "audio-model"] or files
    if len(files) != 1:
        listed = some_of(path.relative_to(folder) for path in files)
        raise EarmarkError(
            f"{folder} holds {listed}: name one" if files else f"{folder} holds no .tflite or .onnx file"
        )
    return files[0]


def _class_names(path: Path, graph: Graph, classes: ClassList | None) -> tuple[str, ...]:
    if classes is None and isinstance(stated := _stated(graph, "classes"), list):
        classes = list(map(str, stated))
    # As BirdNET-Analyzer names the list beside a classifier, its own or one that it trained
    beside = path.with_name(re.sub(r"_Model(_\w+)?$", "", path.stem) + "_Labels.txt"), path.parent / "labels/en_us.txt"
    if (classes := classes or next(filter(Path.is_file, beside), None)) is None:
        raise EarmarkError("it does not name its classes: give --classes, a file with a name for each output")
    return read_classes(classes)


def _stated(graph: Graph, name: str) -> Any:
    with suppress(KeyError, ValueError, RecursionError):
        return json.loads(graph.metadata[name])
    return None


def _input_of(graph: Graph, told: Told) -> dict[str, Any]:
    sizes = [size for size in graph.inputs[0].shape if size not in (1, None)] if len(graph.inputs) == 1 else []
    if sizes == [YAMNET_FRAMES, YAMNET_BANDS]:
        return {"features": "yamnet", "sample_rate": told.sample_rate or YAMNET_RATE, "window_samples": YAMNET_WINDOW}
    if len(graph.inputs) != 1 or len(sizes) > 1 or not (sizes or None in graph.inputs[0].shape):
        shapes = " and ".join(" × ".join(str(size or "any") for size in each.shape) for each in graph.inputs)
        raise EarmarkError(f"it reads {shapes} values, and only a waveform or YAMNet's 96 × 64 frames can be given")
    samples = sizes[0] if sizes else None
    usual = {BIRDNET_WINDOW: BIRDNET_RATE, YAMNET_WINDOW: YAMNET_RATE}.get(samples or 0)
    if not (rate := told.sample_rate or _stated(graph, "sample_rate") or usual):
        raise EarmarkError("it does not state the rate of its audio: give --sample-rate")
    if told.window is not None and samples not in (None, wanted := round(told.window * rate)):
        raise EarmarkError(f"it reads {samples:,} samples, and --window asks for {wanted:,}")
    if samples is None and not (told.window and 0 < told.window * rate < 1 << 24):
        raise EarmarkError("it reads audio of any length: give --window, the seconds that it was trained on")
    return {"sample_rate": rate, "window_samples": samples or round((told.window or 0) * rate)}


def _outputs_of(graph: Graph, given: dict[str, Any], classes: int, logits: bool | None) -> dict[str, Any]:
    """Found by running it, since a file may leave sizes open, and does not say whether it gives logits."""
    values = YAMNET_FRAMES * YAMNET_BANDS if "features" in given else given["window_samples"]
    noises = [np.random.default_rng(0).uniform(-peak, peak, values).astype(np.float32) for peak in (1, 0.1, 0.001)]
    numbers = [output.number for output in graph.outputs]
    trials = list(map(graph.start(numbers, values), noises))
    sizes = [len(tensor) for tensor in trials[0]]
    if classes not in sizes:
        raise EarmarkError(f"it gives {' and '.join(f'{size:,}' for size in sizes)} scores, but {classes:,} are named")
    output = graph.outputs[sizes.index(classes)]
    if prod(size or 1 for size in output.shape) not in (1, max(size or 1 for size in output.shape)):
        raise EarmarkError("it gives several rows of scores for a window, and a classifier gives one")
    scores: Floats = np.stack([trial[sizes.index(classes)] for trial in trials])
    outside = bool(scores.min() < 0 or scores.max() > 1)
    if not np.isfinite(scores).all() or (outside and logits is False):
        raise EarmarkError("its scores for noise are not numbers from 0 to 1")
    embedding = graph.embedding(output.number)
    (vector,) = graph.start([embedding], values)(noises[0])
    found = {"output": output.number, "classes": classes, "embedding": embedding, "width": len(vector)}
    return found | {"logits": outside or bool(logits)}


def _by_common_name(lines: Sequence[str]) -> tuple[tuple[str, ...], dict[str, tuple[str, ...]]]:
    """As BirdNET's tables are read. A common name that two classes share stays with its scientific one."""
    parts = [match.groups() if (match := _SPECIES.fullmatch(line)) else (line, line) for line in lines]
    counts = Counter(common for _, common in parts)
    named = {
        common if counts[common] == 1 else line: (line, scientific)
        for line, (scientific, common) in zip(lines, parts, strict=True)
    }
    return tuple(named), {name: others for name, others in named.items() if others != (name, name)}
