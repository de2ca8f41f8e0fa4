"""A small file that asks for a lot is refused by the real command, within a cap on memory and time."""

import hashlib
import io
import json
import os
import shutil
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
import soundfile

from earmark.core import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on a process's memory")

STORED = Path(__file__).parent / "stored/1"
HEADER = "filename\tonset\toffset\tevent_label\n"
# One child runs many commands, as starting it takes longer than any of them. RLIMIT_DATA counts what is allocated,
# and not the gigabytes of libraries that torch maps.
CHILD = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from earmark.cli import main
for arguments in json.load(sys.stdin):
    with contextlib.redirect_stderr(io.StringIO()) as messages, contextlib.redirect_stdout(io.StringIO()):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
    print(json.dumps([status, messages.getvalue()]))
"""


def assert_refused(cases):
    """Each case is the message that is expected, and a command."""
    child = subprocess.run(
        [sys.executable, "-c", CHILD],
        input=json.dumps([list(map(str, command)) for _, command in cases]),
        env=os.environ | dict.fromkeys(["OMP_NUM_THREADS", "POLARS_MAX_THREADS", "NUMBA_NUM_THREADS"], "1"),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert child.returncode == 0, child.stderr
    for (expected, command), line in zip(cases, child.stdout.splitlines(), strict=True):
        status, message = json.loads(line)
        assert status == 1, (command, message)
        assert expected in message
        assert len(message) < 1000


def saved(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def sparse(path, size):
    with path.open("wb") as file:
        file.truncate(size)
    return path


def npz(path, shape, unpacked=None):
    """Scores whose header states a shape, in an archive that may state their size too."""
    np.savez(path, ids=["a"], classes=["dog"], edges=[0, 1])
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("scores.npy", header.getvalue() + bytes(1 << 20))
        archive.filelist[-1].file_size = unpacked or archive.filelist[-1].file_size
    return path


def parquet(path, rows, text):
    pl.select(filename=pl.repeat(text, rows), onset=0, offset=1, event_label=pl.lit("dog")).write_parquet(path)
    return path


def workbook(path, rows):
    """A real workbook, with these pieces of XML for its sheet's rows."""
    openpyxl.Workbook().save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            before, marker, after = source.read(name).partition(b"</sheetData>")
            with archive.open(name, "w") as part:
                part.writelines([before, *(rows if marker else ()), marker, after])
    return path


def test_workbooks(tmp_path):
    far_right = [b'<row r="%d"><c r="XFD%d"><v>1</v></c></row>' % (row, row) for row in range(1, 2000)]
    files = {
        "bytes unpacked": workbook(tmp_path / "long.xlsx", [b" " * (1 << 20)] * 200),
        "cells or more": workbook(tmp_path / "wide.xlsx", far_right),
        "cannot be read as an Excel workbook": saved(tmp_path / "text.xlsx", HEADER),
    }
    assert_refused([(message, ["convert", file]) for message, file in files.items()])


def test_tables(tmp_path):
    wide = ",".join(["onset", "offset", *(f"c{n}" for n in range(10_000))]) + "\n" + "1\n" * 100_000
    files = {
        "shorter than 49 days": saved(tmp_path / "late.tsv", HEADER + "a\t0\t1e300\tdog\n"),
        "50,001 different labels": saved(
            tmp_path / "c.tsv", HEADER + "".join(f"a\t0\t1\t{n}\n" for n in range(50_001))
        ),
        "characters in a file name": saved(tmp_path / "name.tsv", HEADER + "a/" * 50_000 + "a\t0\t1\tdog\n"),
        "wide.csv: it would unpack": saved(tmp_path / "wide.csv", wide),
        "keys.json: it would unpack": saved(tmp_path / "keys.json", json.dumps([{n: 0} for n in range(50_000)])),
        "nested too deeply": saved(tmp_path / "deep.json", "[" * 1_000_000),
        "bytes, and the limit": sparse(tmp_path / "huge.tsv", limits.MAX_TEXT_BYTES + 1),
        "rows, and the limit": saved(tmp_path / "rows.tsv", b"\n" * (limits.MAX_ROWS + 1)),
        "rows.parquet: it would unpack": parquet(tmp_path / "rows.parquet", 17_000_000, "a"),
        "text.parquet: it would unpack": parquet(tmp_path / "text.parquet", 100_000, "a" * 100_000),
    }
    truth = saved(tmp_path / "truth.tsv", HEADER + "".join(f"{n}\t0\t4e6\tdog\n" for n in range(1000)))
    durations = saved(tmp_path / "durations.tsv", "filename\tduration\n0\t1e300\n")
    segments = ["evaluate", truth, "--truth", truth, "--metrics", "segment_f1"]
    assert_refused(
        [
            *((message, ["convert", file]) for message, file in files.items()),
            ("4,000,000,000 segments", segments),
            ("shorter than 49 days", [*segments, "--durations", durations]),
        ]
    )
    for file in files.values():
        file.unlink()


def test_scores_and_settings(tmp_path):
    def settings(name, method, **own):
        stored = {"format": "earmark-params", "version": 1, "method": method}
        classes = dict.fromkeys(["beep", "hiss"], own | {"threshold": 0.5})
        return [STORED / "scores.npz", "--params", saved(tmp_path / name, json.dumps(stored | {"classes": classes}))]

    learned = json.loads((STORED / "params.json").read_bytes())["classes"]["beep"]["learned"]
    cases = {
        "larger than this machine's memory": [npz(tmp_path / "huge.npz", (1, 10**12, 1))],
        "not a whole .npz file": [npz(tmp_path / "short.npz", (1, 10**7, 1))],
        "bomb.npz: it would unpack to 4.0 GB": [npz(tmp_path / "bomb.npz", (1, 10**9, 1), 4 * 10**9)],
        "shorter than 49 days": [saved(tmp_path / "late.tsv", "onset\toffset\tdog\n0\t1e300\t0.5\n")],
        "length must be": settings("length.json", "median", length=1e9),
        "frames must be": settings("frames.json", "median", frames=10**30),
        "step must be": settings("step.json", "csebb", step=1e9),
        "weight must": settings("weights.json", "auto", learned=learned | {"onset": [1e300] * len(learned["onset"])}),
        "100,000 steps": settings("steps.json", "auto", learned=learned | {"steps": [0.1] * 100_000}),
        "nested too deeply": [STORED / "scores.npz", "--params", saved(tmp_path / "deep.json", '{"a":' * 100_000)],
    }
    assert_refused([(message, ["boxes", *arguments]) for message, arguments in cases.items()])


def test_audio_and_models(tmp_path):
    def audio(name, position, stated):
        soundfile.write(tmp_path / name, np.zeros(100_000), 8000)
        stored = (tmp_path / name).read_bytes()
        changed = stored[:position] + stated + stored[position + len(stated) :]
        return [saved(tmp_path / name, changed), "--model", STORED / "model"]

    def model(name, *, weights=slice(None), **changes):
        folder = shutil.copytree(STORED / "model", tmp_path / name)
        saved(folder / "model.json", json.dumps(json.loads((folder / "model.json").read_bytes()) | changes))
        saved(folder / "weights.safetensors", (folder / "weights.safetensors").read_bytes()[weights])
        return [STORED / "clip.flac", "--model", folder]

    def encoder(name, **config):
        return model(name, architecture={"head": "linear", "encoders": [{"name": "x", "config": config}]})

    long_window = {"window_samples": 8191 * 512, "hop": 512, "bands": 512}
    wide = {"widths": [1024] * 9, "channels": "2", "branches": "(1)x60", "branch_width": "1/64"}
    quick = {"front_end": {"hop": 32}, "network": {"time_poolings": 0}}
    cases = [
        ("the sample rate must be", audio("slow.wav", 24, struct.pack("<I", 1))),
        ("the sample rate must be", audio("fast.wav", 24, struct.pack("<I", 2 * 10**9))),
        ("channels", audio("channels.wav", 22, struct.pack("<H", 60_000))),
        ("cut short", audio("long.wav", 40, struct.pack("<I", 10**9))),
        ("shorter than 49 days", audio("long.flac", 21, b"\xff" * 5)),
        ("cut short", audio("days.flac", 22, b"\xff" * 4)),
        ("cut short or altered", model("cut", weights=slice(-1))),
        ("does not fit", model("empty", weights=slice(0), weights_sha256=hashlib.sha256().hexdigest())),
        ("format version 3", model("newer", version=3)),
        ("values in a layer", model("layers", architecture={"front_end": long_window, "network": wide})),
        ("does not fit", model("weights", architecture={"network": wide | {"widths": [1024] * 7, "gru_layers": 8}})),
        ("scores for a second", model("scores", classes=list(map(str, range(50_000))), architecture=quick)),
        ("num_mel_bins", encoder("bands", model_type="whisper", num_mel_bins=10**9)),
        ("conv_stride", encoder("strides", model_type="wavlm", conv_stride=[1] * 7)),
    ]
    assert_refused([(message, ["detect", *arguments]) for message, arguments in cases])
