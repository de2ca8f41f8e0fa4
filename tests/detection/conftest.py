import pytest
import soundfile

import earmark
from tests.detection.models import bursts, loudness_model


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    loudness_model().write(folder)
    return folder


@pytest.fixture(scope="session")
def detector(model):
    return earmark.load(model)


@pytest.fixture
def archive(tmp_path):
    """Six recordings at two sites, of which one is silent."""
    for index in range(6):
        path = tmp_path / "archive" / "ab"[index % 2] / f"20240501_0{index // 2}3000.WAV"
        path.parent.mkdir(parents=True, exist_ok=True)
        spans = [(0.5 + index / 2, 1.5 + index)] if index else []
        soundfile.write(path, bursts(3 + index * 1.3, spans, seed=index), 8000)
    return tmp_path / "archive"
