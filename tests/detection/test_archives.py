import logging
import shutil
import subprocess
import sys
import time
from datetime import datetime, timedelta

import numpy as np
import pytest
import soundfile

import earmark
from earmark.detection import progress
from tests.detection.models import bursts, loudness_model


def command(*arguments):
    return [sys.executable, "-m", "earmark", "detect", *map(str, arguments)]


def finished(output):
    return list(output.with_name(f".{output.name}.earmark-progress").glob("[!.]*"))


def many_files(folder, count):
    folder.mkdir()
    for index in range(count):
        soundfile.write(folder / f"{index:03}.wav", bursts(4, [(1, 2 + index / count)], seed=index), 8000)
    return folder


def test_bad_files_are_listed_and_the_rest_processed(cli, model, archive, tmp_path):
    clean, output = cli("detect", archive, "--model", model).out, tmp_path / "out.tsv"
    soundfile.write(archive / "a/cut.flac", bursts(100, [(0, 100)]), 8000)
    (archive / "a/cut.flac").write_bytes((archive / "a/cut.flac").read_bytes()[:-9999])  # after windows were scored
    (archive / "a/empty.wav").touch()
    (archive / "0.mp3").write_text("not audio")
    (archive / "a/._hidden.wav").write_text("not audio")
    for options in ([], ["-o", output], ["-o", output]):
        status, out, err = cli("detect", archive, "--model", model, *options)
        rows = (out or output.read_text()).splitlines(keepends=True)
        assert (status, "".join(row for row in rows if "cut.flac" not in row)) == (1, clean)
        assert max(float(row.split("\t")[2]) for row in rows if "cut.flac" in row) > 95
        assert all(name in err for name in ("3 of 9 recordings", "cut.flac", "empty.wav", "0.mp3"))
    assert "Resuming: 6 of 9" in err
    with pytest.raises(earmark.BadAudio) as raised:
        earmark.detect(archive, model=model)
    assert (list(raised.value.failures), len(raised.value.result.recordings)) == (
        ["0.mp3", "a/cut.flac", "a/empty.wav"],
        7,
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.wav"], "absent.wav"),
        (["empty.wav"], "empty.wav: the file is empty"),
        (["empty.wav", "-o", "out.tsv", "--scores", "scores.npz"], "empty.wav: the file is empty"),
        (["archive", "--model", "absent"], "unknown model 'absent'"),
        (["empty.wav", "-o", "empty.wav", "--format", "csv"], "also an input"),
        (["archive", "-o", "out.txt"], "write to a folder"),
        (["archive", "-o", "out.xls"], "names no format"),
        (["archive", "-o", "empty.wav/out.tsv"], "empty.wav"),
        (["archive", "--scores", "scores.tsv"], ".npz"),
        (["archive", "--scores", "same", "-o", "same"], "name of their own"),
        (["empty.wav", "--clock-times"], "names with a time"),
        (["archive", "--workers", "2"], "--cluster"),
    ],
)
def test_a_failure_is_one_line_and_writes_nothing(cli, model, archive, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.wav").touch()
    status, out, err = cli("detect", *arguments, "--model", model)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert cause in err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["archive", "empty.wav"]


def test_a_folder_gets_a_file_per_recording(detector, model, archive, tmp_path):
    earmark.detect(archive, model=model, output=tmp_path / "labels", format="audacity", scores=tmp_path / "scores")
    assert len(list(tmp_path.glob("labels/[ab]/*.txt"))) == len(earmark.read_scores(tmp_path / "scores")) == 6
    assert len(earmark.read_events(tmp_path / "labels")) == len(detector.detect(archive))
    assert {path.name for path in tmp_path.rglob(".*")} == {".earmark", ".earmark-effort", ".earmark-models"}


def test_clock_times_are_added(cli, model, archive):
    shutil.copy(archive / "b/20240501_013000.WAV", archive / "undated.wav")
    _, out, err = cli("detect", archive, "--model", model, "--classes", "dog", "--clock-times")
    rows = {line.split("\t")[0]: line.split("\t") for line in out.splitlines()}
    row, start = rows["b/20240501_013000.WAV"], datetime(2024, 5, 1, 1, 30)
    assert rows["filename"][-2:] == ["clock_onset", "clock_offset"]
    assert list(map(datetime.fromisoformat, row[-2:])) == [start + timedelta(seconds=float(cell)) for cell in row[1:3]]
    assert rows["undated.wav"][-2:] == ["", ""]
    assert "undated.wav" in err


@pytest.mark.parametrize("change", ["nothing", "threshold", "model", "audio", "power cut"])
def test_only_results_that_still_hold_are_resumed(cli, model, archive, tmp_path, change):
    output, options = tmp_path / "out.tsv", ["--model", model]
    (archive / "empty.wav").touch()  # keeps the journal
    cli("detect", archive, "-o", output, *options)
    (archive / "empty.wav").unlink()
    if change == "threshold":
        options += ["--threshold", 0.001]
    elif change == "model":
        loudness_model(seed=1).write(tmp_path / "other")
        options = ["--model", tmp_path / "other"]
    elif change == "audio":
        soundfile.write(archive / "a/20240501_003000.WAV", bursts(3, [(1, 2)]), 8000)
    elif change == "power cut":
        finished(output)[0].write_bytes(b"")
    err = cli("detect", archive, "-o", output, *options).err
    assert {"nothing": "6 of 6", "audio": "5 of 6", "power cut": "5 of 6"}.get(change, "afresh") in err
    assert output.read_text() == cli("detect", archive, *options).out
    assert {path.name for path in tmp_path.glob(".*")} == {".out.tsv.earmark", ".out.tsv.earmark-effort"}


def test_a_killed_run_goes_on_without_losing_or_repeating_an_event(cli, model, tmp_path):
    audio, output = many_files(tmp_path / "audio", 120), tmp_path / "out.tsv"
    for wanted in np.sort(np.random.default_rng(0).integers(1, 60, 2)):
        with subprocess.Popen(command(audio, "--model", model, "-o", output)) as process:
            while len(finished(output)) < wanted and process.poll() is None:
                time.sleep(0.002)
            process.kill()
        assert not output.exists()
    assert "Resuming" in cli("detect", audio, "--model", model, "-o", output).err
    assert output.read_text() == cli("detect", audio, "--model", model).out


@pytest.mark.parametrize("room", [40, 700], ids=["in the journal", "in the table"])
def test_a_full_disk_loses_nothing(cli, model, archive, tmp_path, room):
    resource, output = pytest.importorskip("resource"), tmp_path / "out.tsv"
    clean, limits = cli("detect", archive, "--model", model).out, resource.getrlimit(resource.RLIMIT_FSIZE)
    output.write_text("earlier")
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        status, _, err = cli("detect", archive, "--model", model, "-o", output, "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, len(err.splitlines()), output.read_text()) == (1, 1, "earlier")
    assert len(finished(output)) == (6 if room > 40 else 0)
    assert cli("detect", archive, "--model", model, "-o", output, "--overwrite").status == 0
    assert output.read_text() == clean


def test_progress_is_in_hours_of_audio(model, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_WAIT", 0)
    with caplog.at_level(logging.INFO, "earmark"):
        earmark.detect(np.zeros(72 * 8000), sample_rate=8000, model=model)
    assert caplog.messages[-1].startswith("0.02 of 0.02 hours of audio")


def test_ray_gives_the_same_although_a_worker_is_killed(cli, model, tmp_path):
    pytest.importorskip("ray")
    import psutil  # comes with Ray

    audio, output = many_files(tmp_path / "audio", 120), tmp_path / "out.tsv"
    (audio / "bad.wav").touch()
    arguments = command(audio, "--model", model, "-o", output, "--cluster", "local", "--workers", 2, "--device", "cpu")
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while not finished(output) and process.poll() is None:
            time.sleep(0.002)
        family = psutil.Process(process.pid).children(recursive=True)
        workers = [member for member in family if member.name().startswith("ray::Worker")]
        listening = {link.laddr.ip for member in family for link in member.net_connections()}
        commands = [part for member in family for part in member.cmdline()]
        assert not output.exists()
        workers[0].kill()
        err = process.communicate()[1]
    assert (process.returncode, "1 of 121 recordings" in err) == (1, True), err
    assert output.read_text() == cli("detect", audio, "--model", model, "--device", "cpu").out
    assert listening <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not any("dashboard.py" in part for part in commands)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_in_another_encoding_is_read_and_written(model, archive, tmp_path):
    shutil.copy(archive / "b/20240501_013000.WAV", archive / "Gr\udcfcnfink.wav")
    earmark.detect(archive, model=model, output=tmp_path / "out.csv")
    assert "Gr%FCnfink.wav" in earmark.read_events(tmp_path / "out.csv").recordings
