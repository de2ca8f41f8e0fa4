"""What differs between Linux, macOS and Windows."""

import os
import subprocess
import sys
import unicodedata

import pytest
import torch

import earmark
from earmark.cli import expand_wildcards
from earmark.core.files import atomic
from earmark.training.distributed import process_group
from tests.data.sounds import write_recording

EARMARK = [sys.executable, "-m", "earmark"]
HEADER = "filename\tonset\toffset\tevent_label\n"


def test_wildcards_expand_and_brackets_stay_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("b.wav", "a.wav", "._a.wav", "[a] 1.flac", "a 1.flac"):
        (tmp_path / name).touch()
    given = ["*.wav", "[a] ?.flac", "[ab].wav", "dog?", str(tmp_path / "b*")]
    assert expand_wildcards(given) == ["a.wav", "b.wav", "[a] 1.flac", "[ab].wav", "dog?", str(tmp_path / "b.wav")]


def test_pipes_carry_a_files_bytes_whatever_the_locale(tmp_path):
    (labels := tmp_path / "鳥.tsv").write_bytes(f"{HEADER}ü.wav\t1.0\t2.0\t鳥\n".encode())
    options = {"capture_output": True, "env": os.environ | {"PYTHONIOENCODING": "cp1252"}}
    assert subprocess.run([*EARMARK, "convert", labels], **options).stdout == labels.read_bytes()
    assert "魚.tsv".encode() in subprocess.run([*EARMARK, "convert", tmp_path / "魚.tsv"], **options).stderr


@pytest.mark.parametrize("rows", [1, 1000], ids=["in the buffer", "past it"])
def test_a_reader_that_leaves_early_is_no_error(tmp_path, monkeypatch, rows):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (labels := tmp_path / "labels.tsv").write_text(HEADER + "".join(f"{row}.wav\t1\t2\tdog\n" for row in range(rows)))
    with subprocess.Popen([*EARMARK, "convert", labels], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_the_null_device_is_written_to_and_not_replaced():
    with atomic(os.devnull) as draft:
        assert os.fspath(draft) == os.devnull


def test_names_as_macos_spells_them_find_their_labels(tmp_path):
    on_disk, typed = (unicodedata.normalize(form, "Grünfink.wav") for form in ("NFD", "NFC"))
    write_recording(tmp_path / "audio" / on_disk, 2)
    (labels := tmp_path / "labels.tsv").write_bytes(f"{HEADER}{typed}\t0.5\t1\tsong\n".encode())
    earmark.convert(labels, audio=tmp_path / "audio", clips=tmp_path / "clips")
    assert len(list((tmp_path / "clips/song").iterdir())) == 1


def test_several_processes_cannot_share_apples_gpu(monkeypatch):
    monkeypatch.setattr("earmark.training.distributed.choose_device", torch.device)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(earmark.EarmarkError, match="not on mps"), process_group("mps"):
        pass


def test_a_local_cluster_passes_over_gpus_that_cuda_does_not_reach(tmp_path, monkeypatch):
    """Ray counts Apple's among them. Workers are stopped short, as other tests start real ones."""
    ray = pytest.importorskip("ray")
    asked = {}

    def remote(**needs):
        asked.update(needs)
        raise InterruptedError

    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(ray, "cluster_resources", lambda: {"CPU": 8, "GPU": 1})
    monkeypatch.setattr(ray, "remote", remote)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    write_recording(tmp_path / "clip.wav", 1)
    with pytest.raises(InterruptedError):
        earmark.detect(tmp_path / "clip.wav", cluster="local")
    assert asked["num_gpus"] == 0
