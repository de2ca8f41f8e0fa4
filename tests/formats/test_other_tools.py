"""Other tools' labels read with no option, however they were saved."""

import csv
import io
import json
import logging
import random

import numpy as np
import openpyxl
import pytest
import soundfile

from earmark import EarmarkError, read_events
from earmark.core.events import Span
from earmark.formats.events.coverage import TO_THE_END
from earmark.formats.text import read_text

RAVEN = "Selection|View|Channel|Begin Time (s)|End Time (s)|"
TABLES = {
    "Kaleidoscope's clusters": (
        "INDIR|FOLDER|IN FILE|OFFSET|DURATION|TOP1MATCH|TOP1DIST\n"
        "/card|north|x.wav|3.25|2|Grünfink|0.8\n/card|south|x.wav|6|2|Owl|0.7",
        [("north/x.wav", 3.25, 5.25, "Grünfink", None), ("south/x.wav", 6, 8, "Owl", None)],
    ),
    "Kaleidoscope's manual labels": (
        "FOLDER|IN FILE|CHANNEL|OFFSET|DURATION|AUTO ID|MANUAL ID\n.\\north\\|x.wav|0|1.5|2|Owl|Grünfink",
        [("north/x.wav", 1.5, 3.5, "Grünfink", None)],
    ),
    "BirdNET's selection table": (
        RAVEN + "Common Name|Species Code|Confidence|Begin Path|File Offset (s)\n"
        "1|Spectrogram 1|1|3|6|Grünfink|eurgre1|0.81|a.wav|3\n2|Spectrogram 1|1|10|13|nocall|nocall|1|b.wav|0",
        [("a.wav", 3, 6, "Grünfink", 0.81)],
    ),
    "BirdNET's CSV": (
        "Start (s)|End (s)|Scientific name|Common name|Confidence|File\n1.5|4.5|Chloris chloris|Grünfink|0.75|a.wav",
        [("a.wav", 1.5, 4.5, "Grünfink", 0.75)],
    ),
    "DCASE's few-shot task": (
        "Audiofilename|Starttime|Endtime|Q\na.wav|1|1.5|POS\na.wav|3|3.4|UNK\na.wav|4|4.5|NEG\na.wav|5|5.6|POS",
        [("a.wav", 1, 1.5, "Q", None), ("a.wav", 5, 5.6, "Q", None)],
    ),
    "OpenSoundscape": (
        "file|start_time|end_time|wren|owl\na.wav|0|2.5|1|0\na.wav|2.5|5|0|0\na.wav|5|7.5|1|1",
        [("a.wav", 0, 2.5, "wren", None), ("a.wav", 5, 7.5, "owl", None), ("a.wav", 5, 7.5, "wren", None)],
    ),
    "crowsetta": (
        "label|onset_s|offset_s|notated_path|annot_path|sequence|annotation\n"
        "ü|1|1.2|s1.cbin|s1.not.mat|0|0\nb|1.1|1.3|s2.cbin|s2.not.mat|0|1",
        [("s1", 1, 1.2, "ü", None), ("s2", 1.1, 1.3, "b", None)],
    ),
    "TUT": (
        "audio/street/a.wav|street|0.5|1.75|Grünfink|mixture|a\naudio/street/b.wav|street|2|3|car|mixture|b",
        [("audio/street/a.wav", 0.5, 1.75, "Grünfink", None), ("audio/street/b.wav", 2, 3, "car", None)],
    ),
    "Raven with ditto marks": (
        RAVEN + 'Annotation|Notes\n1|Spectrogram 1|1|1|2.5|dog|faint\n2|Spectrogram 1|1|3|4|dog|"\n'
        '3|Spectrogram 1|1|5|6|owl|\n4|Spectrogram 1|1|7|8|dog|"',
        [("x", *event, None) for event in [(1, 2.5, "dog"), (3, 4, "dog"), (5, 6, "owl"), (7, 8, "dog")]],
    ),
}


def number_or_text(cell):
    try:
        return float(cell)
    except ValueError:
        return cell


def as_text(rows, delimiter=",", encoding="utf-8"):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
    return "x.csv", text.getvalue().encode(encoding)


def as_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(list(map(number_or_text, row)))
    workbook.save(content := io.BytesIO())
    return "x.xlsx", content.getvalue()


def with_decimal_commas(rows):
    return [[cell if number_or_text(cell) == cell else cell.replace(".", ",") for cell in row] for row in rows]


def with_header_in_capitals(rows):
    is_header = all(number_or_text(cell) == cell for cell in rows[0])
    return [[cell if cell in ("wren", "owl") or not is_header else cell.upper() for cell in rows[0]], *rows[1:]]


SAVED = {
    "commas": as_text,
    "tabs, without quoting": lambda rows: ("x.txt", "\n".join(map("\t".join, rows)).encode()),
    "semicolons and decimal commas": lambda rows: as_text(with_decimal_commas(rows), ";"),
    "capitals": lambda rows: as_text(with_header_in_capitals(rows)),
    "blank rows": lambda rows: as_text([rows[0], [], *rows[1:], [""] * len(rows[0])]),
    "a title": lambda rows: as_text([["Survey of 2024"], [], *rows]),
    "Windows-1252": lambda rows: as_text(rows, encoding="cp1252"),
    "UTF-16": lambda rows: as_text(rows, "\t", "utf-16"),
    "a workbook": as_workbook,
    "a workbook with a title": lambda rows: as_workbook([["Survey of 2024"], [], *rows]),
}


@pytest.fixture
def read(tmp_path):
    def saved_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_events(tmp_path / name, **options)

    return saved_and_read


def table(name):
    return as_text([line.split("|") for line in TABLES[name][0].splitlines()])


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("tool", TABLES)
def test_each_tools_table_as_people_save_it(read, tool, saved):
    text, expected = TABLES[tool]
    name, content = SAVED[saved]([line.split("|") for line in text.splitlines()])
    if tool == "TUT" and "title" in saved:  # without a header, a title could be a damaged row
        with pytest.raises(EarmarkError, match=r"no header.*it starts 'Survey of 2024"):
            read(name, content)
    else:
        assert list(read(name, content)) == expected


def test_nocall_is_a_recording_without_events(read):
    events = read(*table("BirdNET's selection table"))
    assert (events.recordings, events.classes) == (("a.wav", "b.wav"), ("Grünfink",))


def test_an_unknown_stretch_is_not_reviewed(read):
    events = read(*table("DCASE's few-shot task"))
    assert events.classes == ("Q",)
    assert [span[:2] for span in events.reviewed["a.wav"]] == [(0, 3), (3.4, TO_THE_END)]


@pytest.mark.parametrize(
    ("name", "label", "expected"),
    [("a.BirdNET.results.txt", "Strix aluco, Tawny Owl", "Tawny Owl"), ("a.txt", "footsteps", "footsteps")],
)
def test_a_fourth_column_from_0_to_1_is_a_confidence(read, name, label, expected):
    events = read(name, f"0\t3\t{label}\t0.81\n6\t9\t{label}\t0.5\n")
    assert [event[1:] for event in events] == [(0, 3, expected, 0.81), (6, 9, expected, 0.5)]


REGION = {"start": 1, "end": 2.5, "channel": 0, "labels": ["dog"]}
UPLOAD = "/data/upload/1/0a1b2c3d-a.wav"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "full.json",
            json.dumps(
                [
                    {"data": {"audio": UPLOAD}, "annotations": [{"result": [{"value": REGION}]}]},
                    {"data": {"audio": "not-yet-labelled.wav"}, "annotations": []},
                ]
            ),
        ),
        ("short.json", json.dumps([{"audio": UPLOAD, "label": [REGION], "annotator": 1, "annotation_id": 1}])),
        as_text([["annotation_id", "annotator", "audio", "label"], [1, 1, UPLOAD, json.dumps([REGION])]]),
    ],
    ids=["JSON", "JSON-MIN", "CSV"],
)
def test_label_studio(read, name, content):
    events = read(name, content)
    assert (list(events), events.recordings) == ([("a.wav", 1, 2.5, "dog", None)], ("a.wav",))


def test_timits_times_are_samples(read):
    assert [event[1:4] for event in read("a.phn", "0 8000 h#\n8000 9600 sh\n")] == [(0, 0.5, "h#"), (0.5, 0.6, "sh")]


def test_evsonganalys_times_are_milliseconds(tmp_path):
    pytest.importorskip("crowsetta")
    from scipy.io import savemat

    savemat(tmp_path / "s1.cbin.not.mat", {"onsets": [1000.0, 1500], "offsets": [1200.0, 1600], "labels": "ab"})
    assert list(read_events(tmp_path)) == [("s1", 1, 1.2, "a", None), ("s1", 1.5, 1.6, "b", None)]


def test_birdsong_recognitions_times_are_samples_of_its_audio(tmp_path):
    pytest.importorskip("crowsetta")
    (tmp_path / "Annotation.xml").write_text(
        "<Sequences><NumSequence>1</NumSequence><Sequence><WaveFileName>0.wav</WaveFileName>"
        "<Position>32000</Position><Length>32000</Length><NumNote>1</NumNote>"
        "<Note><Position>8000</Position><Length>3200</Length><Label>7</Label></Note></Sequence></Sequences>"
    )
    with pytest.raises(EarmarkError, match="its times are in samples"):
        read_events(tmp_path / "Annotation.xml")
    (tmp_path / "Wave").mkdir()
    soundfile.write(tmp_path / "Wave/0.wav", np.zeros(64_000), 32_000)
    assert list(read_events(tmp_path / "Annotation.xml")) == [("0.wav", 1.25, 1.35, "7", None)]


def test_a_workbook_among_labels_is_read_or_named(tmp_path, caplog):
    (tmp_path / "a.txt").write_text("1\t2\tdog\n")
    (tmp_path / "b.xlsx").write_bytes(as_workbook([["start", "end", "label"], ["3", "4", "owl"]])[1])
    assert [event[:4] for event in read_events(tmp_path)] == [("a", 1, 2, "dog"), ("b", 3, 4, "owl")]
    (tmp_path / "c.xls").write_bytes(b"\xd0\xcf\x11\xe0")
    read_events(tmp_path)
    assert "c.xls" in caplog.text
    with pytest.raises(EarmarkError, match=r"c\.xls.*\.xlsx"):
        read_events(tmp_path / "c.xls")


def test_windows_text_is_reported_with_a_label_as_it_was_read(read, caplog):
    content = "1\t2\tżuraw\n".encode("cp1250")
    with caplog.at_level(logging.WARNING):
        read("a.txt", content)
    assert "Windows-1252, with '¿uraw'" in caplog.text
    assert "--encoding" in caplog.text
    assert read("a.txt", content, encoding="cp1250").classes == ("żuraw",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_western_text_comes_back_as_it_was_saved(tmp_path, encoding):
    rng = random.Random(0)
    for _ in range(200):
        words = [
            f"{rng.choice('GMcp')}{rng.choice('üéñøßàç–€')}{rng.choice(['nfink', 'sange', 's', ''])}" for _ in "ab"
        ]
        text = "".join(f"{row}\t{row + 1}\t{rng.choice(words)}\n" for row in range(rng.randint(1, 9)))
        (tmp_path / "a.txt").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "a.txt") == text


MESSY = "Beg,Fin,Species,Call\n1,2,Wren,song\n3,4,,buzz\n5,6,?,\n7,8,car,\n"


def test_the_reading_options_together(read):
    events = read(
        "a.csv",
        MESSY,
        columns=["onset=Beg", "offset=Fin"],
        label_column=["Species", "Call"],
        rename={"Wren": "wren", "buzz": "wren"},
        drop="car",
        unsure="?",
    )
    assert [event[1:4] for event in events] == [(1, 2, "wren"), (3, 4, "wren")]
    assert list(events.reviewed["a"]) == [Span(0, 5), Span(6, TO_THE_END)]


def test_a_selection_without_a_label_can_be_left_unreviewed(read):
    content = (RAVEN + "Species\n1|Spectrogram 1|1|1|2|wren\n2|Spectrogram 1|1|3|4|\n").replace("|", "\t")
    with pytest.raises(EarmarkError, match="--unsure"):
        read("a.selections.txt", content)
    events = read("a.selections.txt", content, unsure=[""])
    assert (len(events), list(events.reviewed["a"])) == (1, [Span(0, 3), Span(4, TO_THE_END)])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "1\t1\tpulse\n2\t2\tpulse\n"),
        ("a.csv", "name,start_seconds,stop_seconds\npulse,1,1\npulse,2,2\n"),
        ("a.rttm", "".join(f"SPEAKER a 1 {time} 0 <NA> <NA> pulse <NA> <NA>\n" for time in (1, 2))),
    ],
)
def test_points_get_a_length_or_leave_their_recording_unreviewed(read, caplog, name, content):
    assert [event[1:3] for event in read(name, content, point_length=0.5)] == [(0.75, 1.25), (1.75, 2.25)]
    events = read(name, content)
    assert (len(events), list(events.reviewed["a"])) == (0, [])
    assert "2 point labels" in caplog.text
    assert "--point-length" in caplog.text
