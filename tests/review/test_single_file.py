"""The review page as one file, in a real browser, from disk."""

import json

import numpy as np
import pytest
import soundfile

from earmark import Events, Scores, read_events, write_events
from earmark.core.events import Span
from tests.review.pages import (
    BOXES,
    MARKUP,
    RATE,
    WEAK_BOX,
    candidates_of,
    drawn,
    expect,
    heard,
    marks,
    point,
    press,
    tone_in_view,
)

HEADER = "filename,onset,offset,event_label,reviewed_onset,reviewed_offset,reviewed_label\n"


@pytest.fixture
def candidates():
    return candidates_of([BOXES[0], ("a/x.wav", 5.0, 6.0, MARKUP, 0.8), BOXES[2], WEAK_BOX])


def exported(page, folder):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def import_text(page, text):
    page.set_input_files("#file", {"name": "theirs.csv", "mimeType": "text/csv", "buffer": text.encode()})


def test_a_click_plays_the_box(either, candidates):
    page = either(candidates)
    assert tone_in_view(page)[:2] == pytest.approx([1 / 8, 6 / 8], abs=0.005)
    page.mouse.click(*point(page, 5.5 / 8))
    expect(page.locator("#playhead")).to_be_visible()
    expect(page.locator("#selection")).to_contain_text(MARKUP)
    samples = np.abs(heard(page, 1))
    assert np.flatnonzero(samples > samples.max() / 2)[[0, -1]] / RATE == pytest.approx([0.2, 1.2], abs=0.005)
    expect(page.locator("#playhead")).to_be_hidden()


def test_the_slider_adds_boxes_and_moves_none(single_file, candidates):
    scores = Scores.from_arrays([np.full((8, 1), 0.3)], classes=["dog"], frame_length=1, recordings=["a/x"])
    page = single_file(candidates, scores=scores)

    def picture(threshold):
        page.fill("#slider", threshold)
        (left, top), (second, bottom) = point(page, 0, 0), point(page, 1 / 8, 1, on="#stage")
        second = point(page, 1 / 8)[0] - left
        return [
            page.screenshot(
                clip={"x": left + start * second, "y": top, "width": length * second, "height": bottom - top}
            )
            for start, length in ((0, 2.8), (2.9, 1.2))
        ]

    expect(page.locator(".row")).to_have_count(3)
    strict = picture("0.85")
    expect(page.locator(".row")).to_have_count(1)
    lenient = picture("0.1")
    expect(page.locator("#summary")).to_contain_text("4 boxes in 2 recordings")
    assert strict[0] == lenient[0]
    assert strict[1] != lenient[1]


def test_decisions_survive_a_reload_and_export_as_labels(either, candidates, tmp_path):
    page = either(candidates)
    press(page, "r u a r l")
    page.keyboard.type('=fox, "rural"\n')
    expect(page.locator("#saved")).to_have_class("saved")
    page.reload()
    assert marks(drawn(page)) == "✓✗✎"
    expect(page.locator(".row").nth(1)).to_contain_text(MARKUP)
    assert page.evaluate("[window.broken, document.querySelectorAll('img, .row b').length]") == [None, 0]

    labels = read_events(table := exported(page, tmp_path))
    assert list(labels) == [("a/x.wav", 1, 2, "dog", None), ("b/x.wav", 95, 96, '=fox, "rural"', None)]
    assert labels.reviewed == {
        "a/x.wav": [Span(1, 2, "dog"), Span(5, 6, MARKUP)],
        "b/x.wav": [Span(95, 96, "dog"), Span(95, 96, '=fox, "rural"')],
    }
    assert ',"=' not in table.read_text("utf-8")


def test_a_table_goes_from_the_file_to_the_server_and_back(single_file, served, candidates, labels, tmp_path):
    page = single_file(candidates)
    press(page, "a q")
    exported(page, tmp_path).rename(labels)
    other = served(candidates)
    assert marks(other) == "✓?."
    press(other, "l")
    other.keyboard.type("=1+1\n")
    other.locator(".row").first.click()
    press(other, "r")
    expect(other.locator("#saved")).to_have_class("saved")
    page.set_input_files("#file", labels)
    expect(page.locator("#notices")).to_contain_text("Imported 3 new rows, in place of 1")
    assert marks(page) == "✗?✎"
    expect(page.locator(".row .label").last).to_have_text("=1+1")
    press(page, "u")
    assert marks(page) == "✓?."


def test_a_table_that_a_spreadsheet_saved_is_imported(single_file, candidates):
    page = single_file(candidates)
    rows = "season/b/x;;;;95,0;96,0;dog\r\n;;;;;;\r\nc/x.wav;1;2;owl;1;2;owl\r\n"
    import_text(page, "\ufeffOur review\r\n" + HEADER.replace(",", ";").upper() + rows)
    expect(page.locator("#notices")).to_contain_text("1 row of other recordings")
    assert marks(page) == "..✗"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("site,notes\nnorth,windy\n", "no column"),
        (HEADER + "a/x.wav,1,2,dog,1,2,dog\na/x.wav,2,1,dog,1,2,dog\n", "row 3"),
        (HEADER + "a/x.wav,one,2,dog,1,2,dog\n", "row 2 has text"),
        (HEADER + "c/x.wav,1,2,dog,1,2,dog\n", "no row for this page's recordings"),
    ],
)
def test_a_faulty_table_is_refused_whole(single_file, candidates, text, cause):
    page = single_file(candidates)
    import_text(page, text)
    expect(page.locator("#notices")).to_contain_text(cause)
    assert marks(page) == "..."


def test_what_a_browser_kept_for_version_0_2_is_not_lost(single_file):
    page = single_file(Events.from_rows(BOXES))
    for box, decision in zip(BOXES, ["dog", "", "fox"], strict=True):
        key = "earmark:69552f951df6e687:" + json.dumps(
            [box[0], int(box[1]), int(box[2]), box[3]], separators=(",", ":")
        )
        page.evaluate("([key, value]) => localStorage.setItem(key, value)", [key, decision])
    page.reload()
    assert marks(drawn(page)) == "✓✗✎"
    page.locator(".row").nth(1).click()
    press(page, "a")
    page.reload()
    assert marks(drawn(page)) == "✓✓✎"


def test_what_version_0_2_exported_goes_on(served, labels):
    labels.write_text(
        '"filename","onset","offset","event_label","reviewed_onset","reviewed_offset","reviewed_label"\n'
        '"a/x.wav",1,2,"dog",1,2,"dog"\n"a/x.wav",,,,5,6,"clock_tick"\n"a/x.wav",5,6,"fox",5,6,"fox"\n'
    )
    before, page = read_events(labels), served(Events.from_rows(BOXES))
    expect(page.locator(".row .label")).to_have_text(["fox", "dog", "clock_tick", "dog"])
    assert marks(page) == "✓✓✗."
    press(page, "r")
    expect(page.locator("#saved")).to_have_class("saved")
    after = read_events(labels)
    assert (list(after), after.reviewed) == (list(before), {**before.reviewed, "b/x.wav": [Span(95, 96, "dog")]})


def test_a_browser_that_keeps_nothing_says_so_and_still_exports(single_file, candidates, tmp_path):
    page = single_file(candidates)
    page.evaluate("""() => {
        for (let size = 1 << 22, count = 0; size; )
            try { localStorage[count++] = "x".repeat(size) } catch { size >>= 1 }
    }""")
    press(page, "a")
    expect(page.locator("#notices")).to_contain_text("1 change not saved")
    assert len(read_events(exported(page, tmp_path))) == 1


def test_a_page_without_audio_carries_none(single_file, candidates, tmp_path):
    page = single_file(candidates, megabytes=0)
    assert 'id="sound-' not in (tmp_path / "review.html").read_text("utf-8")
    expect(page.locator("#missing")).to_contain_text("earmark review")


def test_a_hundred_thousand_events_make_few_elements(single_file):
    random = np.random.default_rng(0)
    onsets = random.uniform(0, 36000, 100_000)
    events = Events.from_columns(
        np.ones(100_000),
        onsets,
        onsets + 0.5,
        random.integers(0, 5, 100_000),
        recordings=["a/x.wav", "b/x.wav"],
        classes=list("abcde"),
        confidences=random.random(100_000),
    )
    page = single_file(events, megabytes=0.2)
    expect(page.locator("#listed")).to_have_text("100,000")
    page.fill("#slider", "0.5")
    expect(page.locator("#listed")).to_have_text(f"{(events.confidences.round(5) >= 0.5).sum():,}")
    assert page.evaluate("document.querySelectorAll('*').length") < 600


def test_labels_and_recordings_without_events(single_file):
    page = single_file({"a/x": [(1.0, 2.0, "dog")], "elsewhere": []})
    expect(page.locator("#threshold")).to_be_hidden()
    expect(page.locator(".row")).to_have_count(1)
    page = single_file({"a/x": []})
    press(page, "a")
    expect(page.locator("#summary")).to_contain_text("0 boxes in 1 recording")


def test_the_truth_gives_metrics_misses_and_false_alarms(single_file, candidates):
    truth = {"a/x": [(1.0, 2.0, "dog"), (3.0, 4.0, "dog"), (6.5, 7.5, MARKUP)], "b/x": [], "another job": []}
    page = single_file(candidates, truth=truth)
    page.click("#show-assessment")
    expect(page.locator("#assessment img")).to_have_count(3)
    cells = page.locator("#per-class tbody tr", has_text="dog").locator("td").all_inner_texts()
    figures = dict(zip(page.locator("#per-class th").all_inner_texts(), cells, strict=True))
    assert [figures[name] for name in ("True events", "Missed", "False alarms", "Recall")] == ["2", "1", "1", "0.500"]
    expect(page.locator("#assessment")).to_contain_text(MARKUP)
    press(page, "Escape")

    page.select_option("#show", "false")
    expect(page.locator(".row .label")).to_have_text([MARKUP, "dog"])
    page.select_option("#show", "missed")
    expect(page.locator(".row .label")).to_have_text(["dog", MARKUP])
    page.locator(".row").first.click()
    expect(page.locator("#selection")).to_contain_text("missed")
    expect(page.locator("#accept")).to_be_disabled()
    page.fill("#slider", "0.2")
    expect(page.locator(".row .label")).to_have_text([MARKUP])


def test_labels_without_confidences_against_the_truth(single_file):
    truth = {"a/x": [(1.0, 2.0, "dog")], "b/x": [(95.0, 96.0, "dog")]}
    page = single_file({"a/x": [(1.0, 2.0, "dog")]}, truth=truth)
    recall = page.locator("#averages th").all_text_contents().index("Recall")
    expect(page.locator("#averages tbody tr").last.locator("td").nth(recall)).to_have_text("0.500")
    page.select_option("#show", "missed")
    expect(page.locator(".row")).to_contain_text(["b/x"])


def test_ultrasound_is_drawn_in_full_and_slowed(either, tmp_path):
    times = np.arange(256_000 * 4) / 256_000
    call = 0.01 * np.sin(2 * np.pi * 110_000 * times) * (np.abs(times - 2) < 0.01)
    soundfile.write(tmp_path / "bat.wav", np.column_stack([call, call]), 256_000, "PCM_24")
    page = either({"bat": [(1.99, 2.01, "bat")]}, audio=tmp_path / "bat.wav")
    assert tone_in_view(page, 256_000) == pytest.approx([0.49, 0.51, (110 / 128) ** 0.5], abs=0.005)
    expect(page.locator("#speed")).to_have_value("0.1")


def test_command(cli, candidates, audio, tmp_path):
    write_events(candidates, table := tmp_path / "boxes.tsv")
    assert cli("report", table, "--audio", audio, "-o", tmp_path / "a.html").status == 0
    assert "also an input" in cli("report", table, "--audio", audio, "-o", table).err
    write_events(Events.from_rows([("other.wav", 1, 2, "dog")]), table, overwrite=True)
    assert "other.wav, but the audio is" in cli("report", table, "--audio", audio, "-o", tmp_path / "b.html").err
