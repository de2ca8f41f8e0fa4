"""The files of labelling tools, alone and in folders."""

import numpy as np
import pytest
from praatio import textgrid

from earmark import EarmarkError, read_events
from earmark.formats.classes import read_classes
from earmark.formats.events.reading import read_spans

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"


def raven(columns, *rows):
    lines = ["\t".join([RAVEN, *columns])]
    for number, (view, onset, *cells) in rows:
        lines.append("\t".join(map(str, [number, f"{view} 1", 1, onset, onset + 1, 2000.0, 8000.0, *cells])))
    return "\n".join(lines) + "\n"


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder / next(iter(files))


def rows(events):
    return [event[:4] for event in events]


@pytest.mark.parametrize("column", ["Annotation", "Species", "Vogelart", "Art (deutsch)"])
def test_raven_selection_in_two_views_is_one_event(tmp_path, column):
    table = raven(
        ["Delta Time (s)", "Notes", column],
        (1, ("Waveform", 1.5, 1, "far", "wren")),
        (1, ("Spectrogram", 1.5, 1, "far", "wren")),
        (2, ("Spectrogram", 1.5, 1, "", "robin")),
    )
    events = read_events(save(tmp_path, {"dawn.Table.1.selections.txt": table}))
    assert rows(events) == [("dawn", 1.5, 2.5, "robin"), ("dawn", 1.5, 2.5, "wren")]
    assert (events.low_hz.tolist(), events.high_hz.tolist()) == ([2000, 2000], [8000, 8000])


def test_raven_label_column_is_never_guessed(tmp_path):
    path = save(tmp_path, {"a.txt": raven(["Species", "Call Type"], (1, ("Spectrogram", 1, "wren", "song")))})
    with pytest.raises(EarmarkError, match="any of Species, Call Type"):
        read_events(path)
    assert read_events(path, label_column="call type").classes == ("song",)
    bare = save(tmp_path, {"b.txt": raven([], (1, ("Spectrogram", 1)))})
    assert read_events(bare, default_label="bat").classes == ("bat",)


def test_raven_sequence_is_in_each_files_own_time(tmp_path):
    selections = [(1, ("Spectrogram", 5, "x.wav", 5, "wren")), (2, ("Spectrogram", 62.5, "y.wav", 2.5, "wren"))]
    path = save(tmp_path, {"all.txt": raven(["Begin File", "File Offset (s)", "Species"], *selections)})
    assert rows(read_events(path)) == [("x.wav", 5, 6, "wren"), ("y.wav", 2.5, 3.5, "wren")]
    for columns in (["Begin File", "Other (s)"], ["Other (s)", "File Offset (s)"]):
        with pytest.raises(EarmarkError, match="run on across several files"):
            read_events(save(tmp_path, {"all.txt": raven([*columns, "Species"], *selections)}))


def test_raven_sequence_of_months_as_events_and_as_spans(tmp_path):
    selections = [(1, ("Spectrogram", 5, "x.wav", 5, "wren")), (2, ("Spectrogram", 1e7, "y.wav", 2.5, "wren"))]
    path = save(tmp_path, {"all.txt": raven(["Begin File", "File Offset (s)", "Species"], *selections)})
    assert rows(read_events(path))[1] == ("y.wav", 2.5, 3.5, "wren")
    assert read_spans(path)["y.wav"] == [(2.5, 3.5, "wren")]


def test_raven_paths_tell_sites_apart(tmp_path):
    selections = [(n, ("Spectrogram", 1, rf"D:\2024\{site}\x.wav", "x.wav", 1, "wren")) for n, site in enumerate("ab")]
    path = save(tmp_path, {"all.txt": raven(["Begin Path", "Begin File", "File Offset (s)", "Species"], *selections)})
    assert read_events(path).recordings == ("a/x.wav", "b/x.wav")


def test_audacity_frequencies_and_points(tmp_path, caplog):
    text = "1,5\t2,25\tgreat tit\n\\\t2000,5\t-1\n3\t3\ta point\n\\\t100\t100\n4\t5\t007\n"
    events = read_events(save(tmp_path, {"dawn.txt": text}))
    assert rows(events) == [("dawn", 1.5, 2.25, "great tit"), ("dawn", 4, 5, "007")]
    np.testing.assert_equal([events.low_hz, events.high_hz], [[2000.5, np.nan], [np.nan, np.nan]])
    assert "left out 1 point label" in caplog.text


@pytest.mark.parametrize("line", ["1.5 2.25 great tit", "1.5,2.25,great tit", "1,5;2,25;great tit"])
def test_audacity_typed_by_hand(tmp_path, line):
    assert rows(read_events(save(tmp_path, {"dawn.txt": line}))) == [("dawn", 1.5, 2.25, "great tit")]


def test_a_faulty_label_file_in_a_folder_is_an_error(tmp_path):
    save(tmp_path, {"good.txt": "1\t2\tdog\n", "bad.txt": "#REF!\t2\tdog\n3\t4\tdog\n"})
    with pytest.raises(EarmarkError, match=r"bad.txt, row 1: the onset '#REF!'"):
        read_events(tmp_path)


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
def test_textgrid_as_praat_saves_it(tmp_path, form):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("calls", [(1.0, 2.5, "Grünfink")], 0, 10))
    grid.addTier(textgrid.PointTier("marks", [(3.0, "peak")], 0, 10))
    path = tmp_path / "dawn.TextGrid"
    grid.save(str(path), form, includeBlankSpaces=True)
    path.write_text(path.read_text("utf-8"), "utf-16")
    assert rows(read_events(path)) == [("dawn", 1.0, 2.5, "Grünfink")]
    text = path.read_text("utf-16")
    path.write_text(text[: text.index('fink"') + 7], "utf-16")
    with pytest.raises(EarmarkError, match=r"dawn\.TextGrid"):
        read_events(path)


def test_rttm(tmp_path):
    text = ";; meeting\nSPKR-INFO m 1 <NA> <NA> <NA> unknown ann <NA>\nSPEAKER m 1  0.1 0.2 <NA> <NA> ann <NA> <NA>\n"
    assert list(read_events(save(tmp_path, {"m.rttm": text}))) == [("m", 0.1, 0.3, "ann", None)]


@pytest.mark.parametrize("name", ["a.TextGrid", "a.rttm", "a.json", "a.parquet", "a.tsv", "a.xlsx"])
def test_junk_is_an_error_that_names_the_file(tmp_path, name):
    with pytest.raises(EarmarkError, match=name):
        read_events(save(tmp_path, {name: "nothing\x00 of the kind"}))


def test_folder_of_any_mix(tmp_path, caplog):
    named = raven(["Begin File", "Species"], (1, ("Spectrogram", 1, "x.wav", "wren")))
    files = {
        "a/x.Table.1.selections.txt": named,
        "a/x.Table.2.selections.txt": raven(["Species"], (1, ("Spectrogram", 7, "dog"))),
        "b/x.Table.1.selections.txt": named,
        "b/Y0_350.000_360.000.txt": "3\t4\tdog\n",
        "b/z.wav.txt": "",
        "quiet.selections.txt": RAVEN + "\n",
        "tables/weak.tsv": "filename\tevent_labels\nw.wav\train\n",
        "CONFIG.TXT": "Device ID : 24F3190\nSample rate (Hz) : 48000\n",
        "._x.txt": "\x00\x05",
    }
    save(tmp_path, files)
    events = read_events(tmp_path)
    assert sorted(events.recordings) == ["a/x.wav", "b/Y0_350.000_360.000", "b/x.wav", "b/z.wav", "quiet", "w.wav"]
    assert sorted(rows(events)) == [
        ("a/x.wav", 1, 2, "wren"),
        ("a/x.wav", 7, 8, "dog"),
        ("b/Y0_350.000_360.000", 3, 4, "dog"),
        ("b/x.wav", 1, 2, "wren"),
    ]
    assert (events.classes, events.tags) == (("dog", "rain", "wren"), {"w.wav": {"rain"}})
    assert "CONFIG.TXT" in caplog.text


def test_tags_yield_only_to_events_that_cover_them(tmp_path):
    save(tmp_path, {"x.txt": "1\t2\tdog\n", "weak.tsv": "filename\tevent_labels\nx.wav\tdog\n"})
    assert read_events(tmp_path).tags == {}
    save(tmp_path, {"weak.tsv": "filename\tevent_labels\nx.wav\tdog,rain\n"})
    with pytest.raises(EarmarkError, match="none for its tag rain"):
        read_events(tmp_path)


def test_rejected_candidates_beside_labels_stay_out(tmp_path):
    boxes = "filename,onset,offset,event_label,confidence,detected\ny,1,2,cat,0.9,True\ny,3,4,cat,0.1,False\n"
    save(tmp_path, {"x.txt": "1\t2\tdog\n", "y.csv": boxes})
    assert rows(read_events(tmp_path)) == [("x", 1, 2, "dog"), ("y", 1, 2, "cat")]


def test_folder_without_labels(tmp_path):
    with pytest.raises(EarmarkError, match="no label files"):
        read_events(tmp_path)


def test_textgrid_is_read_by_praats_rules(tmp_path):
    def grid(onset, label):
        tier = f'class = "IntervalTier" "a" -1 9 size = 1 ! 2 "remarks"\nintervals [1]:\nxmin = {onset}\nxmax=2\n'
        return save(tmp_path, {"a.TextGrid": f'"ooTextFile" "TextGrid" -1 9 <exists> 1 item [1]: {tier}text = {label}'})

    assert rows(read_events(grid("5e-05", '"item [2] ""IntervalTier""!"'))) == [
        ("a", 5e-5, 2, 'item [2] "IntervalTier"!')
    ]
    with pytest.raises(EarmarkError, match=r"onset -0\.5 is before the start"):
        read_events(grid(-0.5, '"dog"'))
    with pytest.raises(EarmarkError, match="more tiers or intervals"):
        read_events(grid(1, '"dog" 2 3 "cat"'))


def test_class_list_as_a_spreadsheet_on_macos_saves_it(tmp_path):
    path = save(tmp_path, {"classes.csv": '"dog, small"\r\n\r\nGru\u0308nfink \r\n'})
    assert read_classes(path) == ("dog, small", "Grünfink")
    path.write_text("dog\ncat\n", "utf-16-le")
    with pytest.raises(EarmarkError, match="zero bytes"):
        read_classes(path)
