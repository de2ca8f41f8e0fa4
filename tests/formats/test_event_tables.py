"""Tables as people save them give the clean table's events, or an error that names the cause."""

import json
import logging
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
import soundfile

from earmark import EarmarkError, evaluate, read_events
from earmark.core.events import Span
from earmark.formats.events.reading import read_durations, read_spans
from earmark.formats.groups import read_groups
from earmark.formats.tables import delimited

HEADER = "filename\tonset\toffset\tevent_label\n"
CLEAN = HEADER + "a.wav\t0.5\t2.25\tGrünfink\na.wav\t1200.5\t1203\tdog\nb.wav\t\t\t\n"
EVENTS = [("a.wav", 0.5, 2.25, "Grünfink", None), ("a.wav", 1200.5, 1203.0, "dog", None)]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="labels.tsv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


SAME = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "spaces after commas": CLEAN.replace("\t", ", "),
    "semicolons and decimal commas": CLEAN.replace("\t", ";").replace(".5", ",5").replace(".25", ",25"),
    "thousands": CLEAN.replace("1200.5", "1,200.5"),
    "CRLF and a byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "clock-style times": CLEAN.replace("1200.5", "20:00.5").replace("1203", "0:20:03"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "title, comment and blank rows": "Survey 2024\n\n" + CLEAN + "# checked\n\t\t\t\n",
    "two files joined": CLEAN.replace("b.wav", HEADER + "b.wav"),
    "no header": CLEAN.removeprefix(HEADER),
    "a name alone on its line": CLEAN.replace("b.wav\t\t\t", "b.wav"),
    "R's missing values": CLEAN.replace("b.wav\t\t\t", "b.wav\tNA\tNA\tNA"),
    "a name with and without its extension": CLEAN.replace("a.wav\t1200", "a\t1200"),
    "other headers": CLEAN.replace(HEADER, "File\tStart (s)\tEnd (s)\tLabel\n"),
    "unknown headers": CLEAN.replace(HEADER, "Aufnahme\tstart\tend\tArt\n"),
    "AudioSet": CLEAN.replace(HEADER, "segment_id\tstart_time_seconds\tend_time_seconds\tlabel\n"),
    "order and index": ",label,offset,onset,file\n0,dog,1203,1200.5,a.wav\n1,Grünfink,2.25,.5,a.wav\n2,,,,b.wav",
    "R's row numbers": "file,start,end,label\n1,a.wav,.5,2.25,Grünfink\n2,a.wav,1200.5,1203,dog\n3,b.wav,,,\n",
    "lengths": "file,start,duration,label,notes\na.wav,.5,1.75,Grünfink,far\na.wav,1200.5,2.5,dog,\nb.wav,,,,\n",
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_same_as_clean(saved, content):
    events = read_events(saved(content))
    assert (list(events), events.recordings) == (EVENTS, ("a.wav", "b.wav"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2.25", "0.25"), r"labels.tsv, row 2: the offset 0.25 is before the onset 0.5"),
        (CLEAN.replace("2.25", ""), "row 2: there is an onset, 0.5, but no offset"),
        (CLEAN.replace("0.5\t2.25", "\t"), "row 2: the event 'Grünfink' has no onset"),
        (CLEAN.replace("2.25", "inf"), "row 2: .* must be finite"),
        (CLEAN.replace("1203", "20:03"), "row 3: .*'20:03'.* hours"),
        (CLEAN.replace("1203", "1,203"), "row 3: the comma .* decimals or thousands"),
        (CLEAN.replace("1203", "1.203").replace("2.25", "2,25"), "row 3: the point .* decimals or thousands"),
        ("start\tend\tlabel\tlow_hz\thigh_hz\n0.5\t2\tdog\t0\t15,000\n", "row 2: the comma .* decimals or thousands"),
        ("start\tend\tlabel\tlow_hz\thigh_hz\n0,5\t2\tdog\t0\t15.000\n", "row 2: the point .* decimals or thousands"),
        (CLEAN + "\0" * 99, "row 5: there are zero bytes"),
        (CLEAN.replace("dog", ""), "row 3: the event has no label"),
        (CLEAN.replace("a.wav\t1200", "\t1200"), "row 3: the file name is missing"),
        (CLEAN.replace("\t", ",").replace("dog", "dog, small"), "row 3: 5 cells for 4 columns"),
        (CLEAN.replace("\t", ",").replace("dog", '"dog'), "row 3: a quotation mark"),
        (CLEAN.replace("onset", "start (ms)"), "no 'onset' column"),
        (CLEAN.replace("onset\toffset", "t1\tt2"), "no 'onset' column"),
        ("filename\na.wav\n", "no header"),
        ("filename\tduration\na.wav\t10\n", "no times and no labels"),
        ("filename,onset,offset\na.wav,1,2\n", "no column holds labels"),
        ("filename,onset,offset,label,confidence,detected\na.wav,1,2,dog,nan,True\n", "row 2: .*confidence"),
        ("segment_id,start,end,label,present\nx_0,0,0.96,/m/0,NOT_PRESENT\n", "AudioSet's table of frames"),
    ],
)
def test_errors_name_the_cause(saved, content, message):
    with pytest.raises(EarmarkError, match=message):
        read_events(saved(content))


def test_labels_stay_as_written(saved):
    labels = ["1", "007", "NA", "None", "Male speech, man speaking", "炽陈侗患", '"chip" call', "'=1", "# 2"]
    table = HEADER + "".join(f"Y0_350.000_360.000\t{n}\t{n + 1}\t{label}\n" for n, label in enumerate(labels))
    events = read_events(saved(table))
    assert [event.event_label for event in events] == labels
    assert events.recordings == ("Y0_350.000_360.000",)


def test_a_table_without_rows_names_no_recording(saved):
    assert read_events(saved(HEADER)).recordings == ()
    assert read_events(saved("onset,offset,label\n", "dawn.csv")).recordings == ("dawn",)


def test_weak_labels_are_tags(saved):
    listed = read_events(saved("filename\tevent_labels\na.wav\tdog, rain\nb.wav\t\n"))
    one_per_row = read_events(saved("filename,label\na.wav,dog\na.wav,rain\nb.wav,\n"))
    for events in (listed, one_per_row):
        assert (len(events), events.classes) == (0, ("dog", "rain"))
        assert events.tags == {"a.wav": {"dog", "rain"}, "b.wav": set()}


def test_frames_dictionaries_and_json(saved):
    rows = [event[:4] for event in EVENTS] + [("b.wav", None, None, None)]
    header = HEADER.split()
    by_name = {"a.wav": [event[1:4] for event in EVENTS], "b.wav": []}
    for source in (
        pd.DataFrame(rows, columns=header),
        pd.DataFrame(rows, columns=header).set_index("filename"),
        pl.DataFrame(rows, schema=header, orient="row"),
        by_name,
        saved(json.dumps(by_name), "a.json"),
        saved("\n".join(json.dumps(dict(zip(header, row, strict=True))) for row in rows), "a.jsonl"),
    ):
        events = read_events(source)
        assert (list(events), events.recordings) == (EVENTS, ("a.wav", "b.wav"))


def test_durations_cover_the_labels_and_add_no_recording(saved, caplog):
    caplog.set_level(logging.INFO)
    events = read_events(saved(CLEAN), durations=saved("filename;duration\nc;5\nb;9,5\na;1300\n", "d.csv"))
    assert (events.recordings, events.durations.tolist()) == (("a.wav", "b.wav"), [1300, 9.5])
    assert "left out 1 recordings" in caplog.text
    with pytest.raises(EarmarkError, match=r"no duration for 1 recordings: b\.wav"):
        read_events(saved(CLEAN), durations={"a": 1300})
    with pytest.raises(EarmarkError, match="row 3: a has two durations"):
        read_durations(saved("filename,duration\na,1\na,2\n"))


def test_durations_from_audio(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(4000), 8000)
    assert read_durations(tmp_path) == {"a.wav": 0.5}


def test_reviewed_spans(saved):
    spans = saved("file,start,end,label\na,0,60,\na,1190,1210,dog\nc.wav,0,30,\n", "spans.csv")
    events = read_events(saved(CLEAN), reviewed=spans)
    assert events.recordings == ("a.wav", "b.wav", "c.wav")
    assert events.reviewed == {"a.wav": [Span(0, 60), Span(1190, 1210, "dog")], "c.wav": [Span(0, 30)]}
    assert read_spans(saved("filename,onset,offset\na.wav,0,60\n")) == {"a.wav": [Span(0, 60)]}


def test_desed(shared):
    folder = shared / "data/desed_validation"
    truth = read_events(folder / "validation.tsv", durations=folder / "validation_durations.tsv")
    assert (len(truth.recordings), len(truth.classes)) == (1168, 10)
    assert len(read_events(folder / "predictions0.5.csv")) == len(pd.read_csv(folder / "predictions0.5.csv"))


def test_only_a_line_end_or_a_comma_parts_tags(saved):
    assert read_events(saved("filename\tevent_labels\na.wav\tdog\u2028bark\n")).classes == ("dog\u2028bark",)


def test_tags_may_be_a_list(saved, tmp_path):
    rows = [{"filename": "a.wav", "labels": ["dog", "speech, male"], "about": {"site": 1}}]
    pl.DataFrame(rows).cast({"filename": pl.Binary, "labels": pl.List(pl.Binary)}).write_parquet(tmp_path / "a.parquet")
    for source in (saved(json.dumps(rows), "a.json"), tmp_path / "a.parquet", pd.DataFrame(rows)):
        assert read_events(source).tags == {"a.wav": {"dog", "speech, male"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": [[1, 2, "dog"]], "a": []}', "'a' is named twice"),
        ('{"a": [[1, 2, ["dog"]]]}', "the event_label must be one value"),
        ('{"a": [[[1], [2], "dog"]]}', "the onset must be one value"),
        ('{"a": [[1, 2, "\\ud800"]]}', "not valid JSON"),
        ('{"a": [[1, ' + "9" * 500 + ', "dog"]]}', "too long for a number"),
        ('{"a": [[1, ' + "9" * 5000 + ', "dog"]]}', "not valid JSON"),
        ('{"a": [[1, 2, "d\\u0000g"]]}', "has a zero byte"),
    ],
    ids=range(7),
)
def test_json_that_holds_no_plain_events(saved, content, message):
    with pytest.raises(EarmarkError, match=message):
        read_events(saved(content, "a.json"))


def test_a_name_is_one_recording_however_its_accents_are_stored(saved):
    events = read_events(saved(HEADER + "nörd.wav\t1\t2\tdog\nno\u0308rd.wav\t3\t4\tdog\n"))
    assert events.recordings == ("nörd.wav",)


@pytest.mark.parametrize("read", [read_durations, read_spans])
def test_an_empty_table_of_durations_or_spans(saved, read):
    with pytest.raises(EarmarkError, match="the file is empty"):
        read(saved(""))


@pytest.mark.parametrize("seed", range(4))
def test_a_large_table_reads_as_a_small_one_does(seed, tmp_path, monkeypatch):
    """Polars parses the large ones, unless a row is out of the ordinary."""
    rng, path = random.Random(seed), tmp_path / "events.csv"
    odd = ["", " ", "NA", "nan", "1,5", "1e-3", " 2 ", "007", "# note", "filename", "'=1", '"a"', "\n", "inf", "é"]

    def outcome(large):
        monkeypatch.setattr(delimited, "LARGE", large)
        try:
            events = read_events(path)
        except EarmarkError as error:
            return str(error)
        return list(events), events.recordings, None if events.detected is None else events.detected.tolist()

    for _ in range(60):
        rows = [["filename", "onset", "offset", "event_label", "confidence", "detected"]]
        rows += [[rng.choice("ab"), str(rng.random()), str(3 + rng.random()), "dog", "0.5", "True"] for _ in range(3)]
        rows += [["quiet", "", "", "", "", ""]]
        for _ in range(rng.randrange(3)):
            rng.choice(rows[1:])[rng.randrange(6)] = rng.choice(odd)
        path.write_text("".join(",\t"[seed % 2].join(row) + "\n" for row in rows), "utf-8")
        assert outcome(0) == outcome(10**9), path.read_text("utf-8")


def test_a_span_may_end_at_any_large_number():
    events = read_events({"a": [(1, 2, "dog")]}, reviewed={"a": [(0, 1e9)]}, durations={"a": 10})
    assert evaluate(events, events)["segment_f1"] == 1


@pytest.mark.parametrize("header", ["filename,site", "FILENAME,SITE"])
def test_a_table_of_groups_needs_no_other_column(header, tmp_path):
    (tmp_path / "sites.csv").write_text(f"{header}\na.wav,north\nb.wav,south\n")
    assert read_groups(tmp_path / "sites.csv", "site") == {"a.wav": "north", "b.wav": "south"}
