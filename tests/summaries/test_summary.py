"""Counts, seconds and effort, against a plain calculation."""

import shutil
from collections import defaultdict
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import soundfile

import earmark
from earmark import EarmarkError, Events, summary
from tests.detection.models import CLASSES, bursts, loudness_model

STARTS = {
    "north/20240501_235930.wav": datetime(2024, 5, 1, 23, 59, 30),
    "north/20240502_050000.wav": datetime(2024, 5, 2, 5),
    "south/20240502_043000.wav": datetime(2024, 5, 2, 4, 30),
}
DURATIONS = [90, 3600, 9000]
HEADER = "filename,onset,offset,event_label,reviewed_onset,reviewed_offset,reviewed_label,unsure\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    loudness_model().write(folder := tmp_path_factory.mktemp("summary") / "model")
    return folder


@pytest.fixture
def season():
    for name, spans in zip(STARTS, [[(1, 2), (4, 5)], [], [(2, 3)]], strict=True):
        Path("season", name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(Path("season", name), bursts(6, spans), 8000)


def events_of(rows):
    return Events.from_rows(rows, recordings=list(STARTS), durations=DURATIONS)


@pytest.mark.parametrize("by", [[], ["recording"], ["hour"], ["folder", "date"], ["date", "hour"]], ids=str)
def test_a_summary_is_what_counting_second_by_second_gives(by):
    random, rows = np.random.default_rng(0), []
    for name, duration in zip(STARTS, DURATIONS, strict=True):
        onsets = random.integers(duration, size=20).tolist() if duration != 3600 else []
        rows += [
            (name, at, min(at + random.integers(1, 4000), duration), random.choice(["owl", "wren"])) for at in onsets
        ]

    def group(name, second):
        clock = STARTS[name] + timedelta(seconds=second)
        keys = {"recording": name, "folder": name.split("/")[0], "date": clock.date(), "hour": clock.hour}
        return tuple(keys[key] for key in by)

    expected = defaultdict(lambda: [0, 0, 0])
    for name, duration in zip(STARTS, DURATIONS, strict=True):
        for second in range(duration):
            for label in ("owl", "wren"):
                expected[*group(name, second), label][2] += 1 / 3600
    for name, onset, offset, label in rows:
        expected[*group(name, onset), label][0] += 1
        for second in range(onset, offset):
            expected[*group(name, second), label][1] += 1
    table = summary(events_of(rows), by=by)
    assert [row[:-4] for row in table.rows()] == sorted(expected)
    plain = [[*expected[key], expected[key][0] / expected[key][2]] for key in sorted(expected)]
    np.testing.assert_allclose([row[-4:] for row in table.rows()], plain)


@pytest.mark.parametrize("output", ["events.csv", "events.parquet", "events.selections.txt", "events.rttm", "tables/"])
def test_detect_keeps_the_effort(model, season, output):
    earmark.detect("season", model=model, output=output, classes=CLASSES[::2])
    shutil.rmtree("season")
    table = summary(output, by=["date", "hour"]).filter(event_label="dog")
    assert table.select("date", "hour", "count").rows() == [
        (date(2024, 5, 1), 23, 2),
        (date(2024, 5, 2), 4, 1),
        (date(2024, 5, 2), 5, 0),
    ]
    assert table["per_hour"].to_list() == pytest.approx([1200, 600, 0])


def test_a_class_that_was_never_found_counts_zero(model, season):
    earmark.detect("season/north/20240502_050000.wav", model=model, output="quiet.txt")
    assert summary("quiet.txt", rename={"dog": "fox"}, drop="rain").select("event_label", "count").rows() == [
        (CLASSES[1], 0),
        ("fox", 0),
    ]


def test_a_folder_keeps_the_effort_of_every_run_into_it(model, season):
    for site in ("north", "south"):
        earmark.detect(f"season/{site}", model=model, output="tables/")
    assert summary("tables")["recorded_hours"][0] == pytest.approx(18 / 3600)


def test_other_tables_need_the_audio(season, cli):
    Path("theirs.csv").write_text("file,start,end,species\nnorth/20240501_235930,1,2,=1+1\n")
    assert "give --audio" in cli("summary", "theirs.csv").err
    Path(".theirs.csv.earmark-effort").write_text("[1")
    assert "damaged" in cli("summary", "theirs.csv").err
    assert "not known" in cli("summary", "theirs.csv", "--audio", "season/south").err
    status, out, err = cli("summary", "theirs.csv", "--audio", "season", "--by", "folder")
    assert (status, "2 recordings have no row" in err) == (0, True)
    assert [line.split()[:3] for line in out.splitlines()[1:]] == [["north", "=1+1", "1"], ["south", "=1+1", "0"]]
    assert cli("summary", "theirs.csv", "--audio", "season", "-o", "counts.csv", "--plot", "counts.png").status == 0
    assert Path("counts.csv").read_text().splitlines()[1].startswith("'=1+1,1,1.0,")
    assert Path("counts.png").read_bytes().startswith(b"\x89PNG")


def test_a_review_replaces_the_detections_that_it_speaks_for():
    first, second, third = STARTS
    rows = [(first, 10 * n, 10 * n + 2, "owl", 0.9) for n in range(5)] + [(first, 0, 2, "wren", 0.9)]
    rows += [(second, 5, 6, "owl", 0.9), (second, 50, 51, "owl", 0.9), (third, 5, 6, "owl", 0.9)]
    Path("review.csv").write_text(
        HEADER
        + f"{first},,,,0,2,owl,\n"  # rejected, and not the wren beside it
        + f"{first},10,12,fox,10,12,owl,\n{first},,,,10,12,fox,\n"  # relabelled
        + f"{first},20,21.5,owl,20,22,owl,\n{first},,,,20,21.5,owl,\n"  # shortened
        + f"{first},30,32,owl,30,32,owl,true\n"
        + f"{second},,,,0,30,,\n{second},7,8,wren,7,8,wren,\n"
        + f"{third},1,2,fox,,,,\n"  # without a span, it counts in full
    )
    table = summary(events_of(rows), review="review.csv", by="recording").filter(pl.col("count") > 0)
    assert table.select("recording", "event_label", "count", "seconds").rows() == [
        (first, "fox", 1, 2),
        (first, "owl", 2, 3.5),
        (first, "wren", 1, 2),
        (second, "owl", 1, 1),
        (second, "wren", 1, 1),
        (third, "fox", 1, 1),
    ]


def test_a_threshold_for_all_classes_or_for_some():
    events = events_of([(next(iter(STARTS)), n, n + 1, label, n / 10) for n in range(10) for label in ("owl", "wren")])
    assert summary(events, threshold=0.7)["count"].to_list() == [3, 3]
    assert summary(events, threshold={"wren": 0.9})["count"].to_list() == [10, 1]


def test_recordings_without_a_time_have_rows_without_one():
    events = Events.from_rows([("20240501_050000.wav", 1, 2, "owl"), ("x.wav", 1, 2, "owl")], durations=[60, 7200])
    assert summary(events, by="hour").select("hour", "count", "recorded_hours").rows() == [(5, 1, 1 / 60), (None, 1, 2)]
    with pytest.raises(EarmarkError, match="names with a time"):
        summary(events.take([1]), by="date")
    summary(events.take([1]), plot="sites.png")
    assert Path("sites.png").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "week"}, "--by takes"),
        ({"threshold": 50}, "such as 0.5"),
        ({"output": "counts.txt"}, "must end in"),
        ({"review": {"elsewhere": []}}, "the review is of elsewhere"),
    ],
)
def test_what_cannot_be_counted_is_an_error(options, cause):
    with pytest.raises(EarmarkError, match=cause):
        summary(events_of([(next(iter(STARTS)), 1, 2, "owl", 0.9)]), **options)


def test_labels_for_part_of_the_audio_give_no_rates(season):
    Path("review.csv").write_text(HEADER + "north/20240501_235930.wav,1,2,owl,1,2,owl,\n")
    with pytest.raises(EarmarkError, match="--review"):
        summary("review.csv", audio="season")
