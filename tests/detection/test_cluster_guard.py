"""What a local Ray finds as it starts. `ray.init` is a stand-in here, so a broken guard reaches no other host."""

import os

import pytest

import earmark
from tests.data.sounds import write_recording

ray = pytest.importorskip("ray")
constants, services = ray._private.ray_constants, ray._private.services


@pytest.fixture
def clip(tmp_path):
    write_recording(tmp_path / "clip.wav", 1)
    return tmp_path / "clip.wav"


def ray_settings():
    return dict(os.environ), constants.ENABLE_RAY_CLUSTER, services.start_api_server


def test_a_local_ray_starts_guarded_and_the_callers_settings_return(clip, monkeypatch):
    def init(*_, **__):
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
        assert constants.ENABLE_RAY_CLUSTER is False
        assert services.start_api_server is not real_server
        assert services.start_api_server(False, port=0) == ("", None)
        raise InterruptedError

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    before, real_server = ray_settings(), services.start_api_server
    with pytest.raises(InterruptedError):
        earmark.detect(clip, cluster="local")
    assert ray_settings() == before


@pytest.mark.parametrize(("module", "name"), [(constants, "ENABLE_RAY_CLUSTER"), (services, "start_api_server")])
def test_a_ray_that_cannot_be_guarded_is_not_started(clip, monkeypatch, module, name):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    monkeypatch.delattr(module, name)
    with pytest.raises(AttributeError, match=name):
        earmark.detect(clip, cluster="local")
