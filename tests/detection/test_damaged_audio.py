"""Archives as they come back from the field."""

import os
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

import earmark
from earmark import EarmarkError
from earmark.config.architecture import FrontEndSettings
from tests.detection.models import bursts, loudness_model, tiny_architecture


@pytest.fixture(autouse=True)
def on_a_card(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loudness_model(classes=["dog"]).write("model")
    Path("card").mkdir()
    soundfile.write("card/a.wav", bursts(8, [(1, 2), (6, 7)]), 8000)


def search(cli, *options):
    status, _, err = cli("detect", "card", "--model", "model", "-o", "found.tsv", *options)
    return status, [(event.filename, round(event.onset)) for event in earmark.read_events("found.tsv")], err


WHOLE = [("a.wav", 1), ("a.wav", 6)]


@pytest.mark.parametrize("name", ["b.wav", "b.flac", "b.aiff"])
def test_a_file_cut_short_gives_the_events_that_it_holds_and_is_listed(cli, name):
    soundfile.write(path := Path("card", name), bursts(8, [(1, 2), (6, 7)]), 8000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    status, events, err = search(cli)
    assert (bool(status), events[:3], name in err) == (True, [*WHOLE, (name, 1)], True)


def test_a_header_that_was_never_finished_does_not_hide_the_audio(cli):
    content = bytearray(Path("card/a.wav").read_bytes())
    content[4:8], content[40:44] = struct.pack("<I", 36), bytes(4)
    Path("card/a.wav").write_bytes(content)
    assert search(cli)[1] == WHOLE


@pytest.mark.parametrize("name", ["b.bwf", "b.wave"])
def test_other_names_for_wav_are_read(cli, name):
    soundfile.write(f"card/{name}", bursts(4, [(3, 4)]), 8000, format="WAV")
    assert search(cli)[:2] == (0, [*WHOLE, (name, 3)])


@pytest.mark.parametrize("name", ["b.mka", "b.wv", "b.w4v", "b.wac", "b.sud"])
def test_audio_that_cannot_be_decoded_is_named(cli, name):
    Path("card", name).write_bytes(bytes(range(256)))
    status, events, err = search(cli)
    assert (bool(status), events, name in err) == (True, WHOLE, True)


def test_a_drive_that_is_not_mounted_is_named(cli):
    Path("card/north").symlink_to("/no/such/drive")
    status, events, err = search(cli)
    assert (bool(status), events, "north" in err) == (True, WHOLE, True)


def test_an_unreadable_folder_is_named(cli, monkeypatch):
    Path("card/lost+found").mkdir()
    scandir = os.scandir

    def refusing(path):  # permissions would not stop root
        if str(path).endswith("lost+found"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    _, events, err = search(cli)
    assert (events, "lost+found" in err) == (WHOLE, True)


def test_channels_of_opposite_polarity_do_not_cancel(cli):
    samples = bursts(8, [(1, 2), (6, 7)])
    soundfile.write("card/a.wav", np.stack([samples, -samples], 1), 8000)
    assert search(cli)[:2] == (0, WHOLE)


def test_a_rate_that_cannot_hold_the_models_band_is_an_error_for_that_file():
    bats = FrontEndSettings(
        sample_rate=192_000, window_samples=16_000, fft_size=256, hop=128, bands=8, low_hz=26_000, high_hz=96_000
    )
    loudness_model(tiny_architecture().model_copy(update={"front_end": bats})).write("bats")
    with pytest.raises(EarmarkError, match=r"a\.wav.*Hz"):
        earmark.detect("card/a.wav", model="bats")


def test_a_list_of_pcm_and_a_rate_with_a_point():
    pcm = (bursts(4, [(1, 2)]) * 2**15).astype(np.int16)
    expected = list(earmark.detect(pcm, sample_rate=8000, model="model"))
    assert len(expected) == 1
    assert list(earmark.detect(np.array(pcm.tolist()), sample_rate=8000.0, model="model")) == expected


def test_a_threshold_in_percent_is_an_error(cli):
    status, _, err = cli("detect", "card", "--model", "model", "--threshold", 50)
    assert (status, "threshold" in err) == (1, True)


def test_guanos_time_expansion_slows_the_clock_and_not_the_onsets(cli):
    note = b"GUANO|Version: 1.0\nTimestamp: 2024-05-01T21:30:00\nTE: 10\n\n"
    content = Path("card/a.wav").read_bytes()[8:] + b"guan" + struct.pack("<I", len(note)) + note
    Path("card/a.wav").write_bytes(b"RIFF" + struct.pack("<I", len(content)) + content)
    soundfile.write("card/60010012.wav", bursts(4, [(3, 4)]), 8000)
    _, events, err = search(cli, "--clock-times")
    header, *rows = (line.split("\t") for line in Path("found.tsv").read_text().splitlines())
    assert events == [("60010012.wav", 3), *WHOLE]
    times = [row[header.index("clock_onset")] for row in rows]
    assert (times[0], "60010012.wav" in err) == ("", True)
    assert [time[:17] for time in times[1:]] == ["2024-05-01T21:30:"] * 2
    assert [float(time[17:]) for time in times[1:]] == pytest.approx([0.1, 0.6], abs=0.01)
