import struct

import av
import numpy as np
import pytest
import soundfile
import soxr

from earmark import EarmarkError
from earmark.audio.files import find_audio
from earmark.audio.reading import audio_info, open_audio, read_audio
from earmark.audio.samples import Resampler

RATE = 16_000


def tone(seconds=6.0, onset=4.0, offset=5.0, rate=RATE):
    time = np.arange(round(seconds * rate)) / rate
    return (0.5 * np.sin(2 * np.pi * 440 * time) * ((onset <= time) & (time < offset))).astype(np.float32)


def loud_span(samples, rate=RATE):
    return np.flatnonzero(np.abs(samples) > 0.2)[[0, -1]] / rate


def noise(seconds):
    return np.random.default_rng(0).uniform(-0.1, 0.1, round(seconds * RATE)).astype(np.float32)


def encode(path, samples, codec, *, rate=RATE, delay=0.0, video=False, options=None):
    with av.open(str(path), "w", container_options=options or {}) as file:
        track = file.add_stream(codec, rate=rate, layout="mono")
        if video:
            pictures = file.add_stream("mpeg4", rate=2, width=16, height=16)
            for _ in range(4):
                file.mux(pictures.encode(av.VideoFrame(16, 16, "yuv420p")))
            file.mux(pictures.encode())
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = rate, round(delay * rate)
        file.mux([*track.encode(frame), *track.encode()])
    return path


def mp3_frames(path, samples):
    """An MP3 of variable bit rate, without the header that states its length."""
    soundfile.write(path, samples, RATE)
    with av.open(str(path)) as file:
        return b"".join(map(bytes, file.demux()))


@pytest.mark.parametrize(
    ("name", "rate", "subtype"),
    [
        ("x.WAV", 8000, "PCM_U8"),
        ("x.wav", 44_100, "PCM_24"),
        ("x.wav", 96_000, "PCM_32"),
        ("x.wav", 250_000, "FLOAT"),
        ("x.wav", 8000, "IMA_ADPCM"),
        ("x.aiff", 22_050, None),
        ("x.flac", 48_000, None),
        ("x.ogg", 32_000, None),
        ("Grünfink.mp3", 44_100, None),
    ],
)
def test_times_are_the_files_own(tmp_path, name, rate, subtype):
    soundfile.write(tmp_path / name, tone(rate=rate), rate, subtype)
    assert audio_info(tmp_path / name).duration == pytest.approx(6, abs=0.07)
    assert loud_span(read_audio(tmp_path / name, sample_rate=RATE)) == pytest.approx([4, 5], abs=0.003)
    part = read_audio(tmp_path / name, sample_rate=RATE, start=3.5, stop=5.5)
    assert len(part) == 2 * RATE
    assert loud_span(part) == pytest.approx([0.5, 1.5], abs=0.003)
    assert not len(read_audio(tmp_path / name, start=7))


def test_channels_are_averaged_unless_one_is_chosen(tmp_path):
    channels = np.random.default_rng(0).uniform(-1, 1, (1000, 3)).astype(np.float32)
    soundfile.write(tmp_path / "x.wav", channels, RATE, "FLOAT")
    np.testing.assert_allclose(read_audio(tmp_path / "x.wav"), channels.mean(axis=1), atol=1e-6)
    np.testing.assert_array_equal(read_audio(tmp_path / "x.wav", channel=2), channels[:, 1])
    with pytest.raises(EarmarkError, match=r"x\.wav: there is no channel 4"):
        read_audio(tmp_path / "x.wav", channel=4)


@pytest.mark.parametrize("rate", [8000, 44_100, 48_000, 31_999])
def test_resampling_does_not_depend_on_the_blocks(rate):
    samples, resampler = noise(3), Resampler(rate, RATE)
    blocks = np.split(samples, np.sort(np.random.default_rng(1).integers(len(samples), size=40)))
    pieces = [*map(resampler.push, blocks), resampler.finish()]
    np.testing.assert_array_equal(np.concatenate(pieces), soxr.resample(samples, rate, RATE))


@pytest.mark.parametrize("suffix", ["wav", "aiff", "au", "caf", "w64", "rf64", "flac", "ogg", "mp3"])
def test_a_truncated_file_is_an_error(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    soundfile.write(path, noise(10), RATE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(EarmarkError, match=f"cut.{suffix}: (the file is cut short|cannot be read)"):
        read_audio(path)


@pytest.mark.parametrize("suffix", ["flac", "ogg", "mp3"])
def test_a_hole_that_would_shift_later_times_is_an_error(tmp_path, suffix):
    path = tmp_path / f"hole.{suffix}"
    soundfile.write(path, noise(20), RATE)
    stored = path.read_bytes()
    path.write_bytes(stored[: len(stored) // 2] + bytes(3000) + stored[len(stored) // 2 + 3000 :])
    with pytest.raises(EarmarkError, match=f"hole.{suffix}"):
        read_audio(path)


@pytest.mark.parametrize(
    ("contents", "cause"), [(b"", "the file is empty"), (b"not audio" * 99, "cannot be read"), (None, "no such file")]
)
@pytest.mark.parametrize("name", ["x.wav", "x.mp3", "x.m4a"])
def test_what_is_not_audio_is_named(tmp_path, name, contents, cause):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    with pytest.raises(EarmarkError, match=f"{name}: {cause}"):
        read_audio(tmp_path / name)


def test_samples_that_are_not_numbers_are_an_error(tmp_path):
    soundfile.write(tmp_path / "x.wav", np.array([0, np.nan, 0]), RATE, "FLOAT")
    with pytest.raises(EarmarkError, match="not numbers"):
        read_audio(tmp_path / "x.wav")


def wav_stating(path, size, samples, tail=b""):
    soundfile.write(path, samples, RATE)
    stored = path.read_bytes()
    riff = struct.pack("<I", min(size + 36, 0xFFFFFFFF))
    path.write_bytes(stored[:4] + riff + stored[8:40] + struct.pack("<I", size) + stored[44:] + tail)
    return path


@pytest.mark.parametrize("samples", [noise(6), tone()], ids=["noise", "silence first"])
@pytest.mark.parametrize(("size", "cause"), [(0, "less audio"), (1000, "less audio"), (10**9, "cut short")])
def test_a_header_that_lies_is_an_error(tmp_path, size, cause, samples):
    with pytest.raises(EarmarkError, match=cause):
        read_audio(wav_stating(tmp_path / "x.wav", size, samples))


@pytest.mark.parametrize(
    ("size", "tail"),
    [
        (0xFFFFFFFF, b""),
        (0x7FFFF000, b""),
        (2 * RATE + 44, b""),
        (2 * RATE, bytes(5000)),
        (2 * RATE, b"ID3\3" + b"\1" * 5000),
        (2 * RATE, b"guan\4\0\0\0text"),
    ],
    ids=["ffmpeg pipe", "sox pipe", "header counted", "padding", "ID3", "GUANO"],
)
def test_harmless_oddities_of_wav_files_are_read(tmp_path, size, tail):
    assert len(read_audio(wav_stating(tmp_path / "x.wav", size, noise(1), tail))) == RATE


def test_flac_that_states_no_length_is_read(tmp_path):
    soundfile.write(tmp_path / "x.flac", tone(), RATE)
    stored = bytearray((tmp_path / "x.flac").read_bytes())
    stored[22:26] = bytes(4)
    (tmp_path / "x.flac").write_bytes(stored)
    assert audio_info(tmp_path / "x.flac").duration == 6
    assert len(read_audio(tmp_path / "x.flac")) == 6 * RATE


@pytest.mark.parametrize("loud_first", [True, False])
def test_an_mp3_without_a_header_is_read_to_its_end(tmp_path, capfd, loud_first):
    samples, path = tone(20, 18, 19), tmp_path / "x.mp3"
    samples[0 if loud_first else 2 * RATE :][: 3 * RATE] += noise(3) / 2
    path.write_bytes(b"ID3\3\0\0\0\0\1\0" + bytes(128) + mp3_frames(path, samples) + b"APETAGEX" + bytes(99))
    decoded = read_audio(path)
    assert len(decoded) == audio_info(path).samples == pytest.approx(len(samples), abs=3 * 576)
    assert loud_span(decoded) == pytest.approx([18, 19], abs=0.04)  # no header says how long the encoder's delay is
    assert not capfd.readouterr().err
    np.testing.assert_allclose(read_audio(path, start=17.5), decoded[round(17.5 * RATE) :], atol=1e-4)


def test_joined_mp3_files_are_read_to_the_end(tmp_path):
    path = tmp_path / "x.mp3"
    soundfile.write(path, tone(), RATE)
    path.write_bytes(b"TAG".ljust(128).join([path.read_bytes()] * 3))
    decoded = read_audio(path)
    assert loud_span(decoded)[0] == pytest.approx(4, abs=0.003)
    assert loud_span(decoded)[1] == pytest.approx(len(decoded) / RATE - 1, abs=0.003)
    assert len(decoded) / RATE == pytest.approx(18, abs=0.3)


def test_the_last_page_of_an_ogg_file_must_be_whole(tmp_path):
    soundfile.write(path := tmp_path / "x.ogg", noise(10), RATE)
    stored = path.read_bytes()
    path.write_bytes(stored + b"TAG".ljust(128))
    assert len(read_audio(path)) == 10 * RATE
    last = stored.rindex(b"OggS")
    for damaged in (stored[:-1], stored[: last + 10], stored[:last] + bytes(5000)):
        path.write_bytes(damaged)
        with pytest.raises(EarmarkError, match="cut short"):
            read_audio(path)


def test_joined_ogg_files_are_not_read_in_part(tmp_path):
    for name in "ab":
        soundfile.write(tmp_path / f"{name}.ogg", tone(), RATE)
    (tmp_path / "x.ogg").write_bytes((tmp_path / "a.ogg").read_bytes() + (tmp_path / "b.ogg").read_bytes())
    with pytest.raises(EarmarkError, match="several Ogg streams"):
        read_audio(tmp_path / "x.ogg")


@pytest.mark.parametrize("options", [{}, {"compression_level": 0.95}], ids=["usual", "low bit rate"])
def test_an_mp3_decodes_alike_in_blocks_and_at_once(tmp_path, capfd, options):
    if options:
        pytest.importorskip("soundfile", "0.13")
    soundfile.write(tmp_path / "x.mp3", noise(70), RATE, **options)
    np.testing.assert_allclose(read_audio(tmp_path / "x.mp3"), soundfile.read(tmp_path / "x.mp3")[0], atol=1e-6)
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    ("name", "codec", "options", "tolerance"),
    [
        ("x.m4a", "aac", {}, 0.003),
        ("x.mp4", "aac", {"video": True}, 0.003),
        ("x.mov", "pcm_s16le", {"video": True, "delay": 2.0}, 0.003),
        ("x.mkv", "flac", {"video": True, "delay": 2.0}, 0.003),
        ("x.webm", "libopus", {"rate": 48_000}, 0.003),
        ("x.aac", "aac", {}, 0.07),  # a bare stream does not state the encoder's delay
    ],
)
def test_containers_keep_a_players_times(tmp_path, name, codec, options, tolerance):
    path, delay = (
        encode(tmp_path / name, tone(rate=options.get("rate", RATE)), codec, **options),
        options.get("delay", 0),
    )
    assert audio_info(path).duration == pytest.approx(6 + delay, abs=0.1)
    assert loud_span(read_audio(path, sample_rate=RATE)) == pytest.approx([4 + delay, 5 + delay], abs=tolerance)
    part = read_audio(path, sample_rate=RATE, start=3.5 + delay, stop=5.5 + delay)
    assert loud_span(part) == pytest.approx([0.5, 1.5], abs=tolerance)


@pytest.mark.parametrize(("name", "options"), [("x.m4a", {}), ("x.m4a", {"movflags": "faststart"}), ("x.mkv", {})])
def test_a_truncated_container_is_an_error(tmp_path, name, options):
    path = encode(tmp_path / name, noise(10), "aac", options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(EarmarkError, match=name):
        read_audio(path)


def test_a_truncated_avi_is_an_error(tmp_path):
    path = encode(tmp_path / "x.avi", noise(3), "pcm_s16le", video=True)
    assert audio_info(path).duration == 3
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(EarmarkError, match="cut short"):
        audio_info(path)


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    path = encode(tmp_path / "x.mkv", tone(), "flac")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4vf"))
    assert len(read_audio(path)) == 6 * RATE


def test_a_playlist_is_not_followed(tmp_path):
    soundfile.write(tmp_path / "other.wav", tone(), RATE)
    (tmp_path / "x.mp4").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(EarmarkError, match="cannot be read"):
        read_audio(tmp_path / "x.mp4")


def test_folders_are_searched_without_hidden_files(tmp_path):
    for name in ("b/x.wav", "a/x.WAV", "a/._x.wav", ".trash/y.wav", "a/notes.txt", "empty/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(find_audio(tmp_path)) == ["a/x.WAV", "b/x.wav"]
    with pytest.raises(EarmarkError, match=r"no audio was found in .*empty"):
        find_audio(tmp_path / "empty")


@pytest.mark.parametrize("name", ["x.wav", "x.mp3", "x.m4a"])
def test_an_open_file_can_be_read_in_any_order(tmp_path, name):
    path = tmp_path / name
    encode(path, tone(), "aac") if name == "x.m4a" else soundfile.write(path, tone() + noise(6), RATE)
    whole = read_audio(path)
    with open_audio(path) as decoder:
        for first, stop in [(70_000, 75_000), (75_000, 90_000), (0, 68_000)]:
            part = np.concatenate(list(decoder.blocks(first, stop)))
            np.testing.assert_allclose(part[:, 0], whole[first:stop], atol=0.01)


@pytest.mark.parametrize("suffix", ["wav", "aiff"])
def test_long_comments_do_not_hide_a_wrong_length(tmp_path, suffix):
    path = tmp_path / f"x.{suffix}"
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        file.title = file.comment = "x" * 1500
        file.write(noise(2))
    assert len(read_audio(path)) == 2 * RATE
    stored = path.read_bytes()
    for damaged, cause in ((stored[:-9999], "cut short"), (stored + noise(1).tobytes(), "less audio")):
        path.write_bytes(damaged)
        with pytest.raises(EarmarkError, match=cause):
            read_audio(path)


def test_a_truncated_flac_has_no_duration(tmp_path):
    soundfile.write(path := tmp_path / "x.flac", noise(10), RATE)
    path.write_bytes(path.read_bytes()[:50_000])
    with pytest.raises(EarmarkError, match="cut short"):
        audio_info(path)


def test_an_mp3_header_with_an_impossible_length(tmp_path):
    soundfile.write(path := tmp_path / "x.mp3", noise(10), RATE)
    stored = path.read_bytes()
    count = stored.index(b"Xing") + 8
    path.write_bytes(stored[:count] + (3).to_bytes(4) + stored[count + 4 :])
    with pytest.raises(EarmarkError, match="the header is damaged"):
        audio_info(path)


def test_an_mp3_beside_the_attributes_that_macos_leaves(tmp_path):
    soundfile.write(tmp_path / "x.mp3", noise(1), RATE)
    (tmp_path / "._x.mp3").write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X".ljust(4096, b"\0"))
    assert len(read_audio(tmp_path / "x.mp3")) == RATE


@pytest.mark.parametrize("name", ["x.raw", "x.au", "x.gsm"])
def test_bytes_without_a_header_are_not_taken_for_audio(tmp_path, name):
    (tmp_path / name).write_bytes(b"not audio" * 99)
    with pytest.raises(EarmarkError, match="no header"):
        audio_info(tmp_path / name)


def test_an_encoding_that_cannot_seek_is_read_in_any_order(tmp_path):
    soundfile.write(path := tmp_path / "x.wav", tone(), RATE, "GSM610")
    whole = read_audio(path)
    with open_audio(path) as decoder:
        for first, stop in [(70_000, 75_000), (66_000, 71_000), (76_000, 79_000)]:
            np.testing.assert_array_equal(np.concatenate(list(decoder.blocks(first, stop)))[:, 0], whole[first:stop])
