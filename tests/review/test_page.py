"""The review page, in a real browser, from disk."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from earmark import Events, Scores, read_events, report, write_events
from earmark.core.events import Span

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

MARKUP = '</script><img src=x onerror="window.broken=1"><b>x</b>'
RATE = 16000
BOXES = [("a/x.wav", 1.0, 2.0, "dog", 0.9), ("a/x.wav", 5.0, 6.0, MARKUP, 0.8), ("b/x.wav", 95.0, 96.0, "dog", 0.7)]
WEAK_BOX = ("a/x.wav", 3.0, 4.0, "dog", 0.2)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    """Faint noise, with a tone in each box."""
    folder = tmp_path_factory.mktemp("audio #1")
    for name, seconds in (("a/x.wav", 8), ("b/x.wav", 100)):
        times = np.arange(seconds * RATE) / RATE
        sounding = sum((times >= onset) & (times < offset) for own, onset, offset, *_ in BOXES if own == name)
        noise = np.random.default_rng(0).normal(0, 1e-3, len(times))
        (folder / name).parent.mkdir()
        soundfile.write(folder / name, noise + 0.2 * sounding * np.sin(2 * np.pi * 2000 * times), RATE)
    return folder


@pytest.fixture
def candidates():
    events = Events.from_rows([*BOXES, WEAK_BOX])
    return replace(events, detected=events.confidences > 0.5)


@pytest.fixture
def opened(browser, audio, tmp_path):
    """Makes a page and opens it. No page may fail, or ask for anything that is not on disk."""
    context, faults = browser.new_context(offline=True, viewport={"width": 1300, "height": 800}), []

    def open_page(events, **options):
        report(events, audio=audio, output=tmp_path / "review.html", **options)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
        page.goto((tmp_path / "review.html").as_uri())
        page.wait_for_selector("#view[data-rate]")
        return page

    yield open_page
    context.close()
    assert not faults


def tone_in_view(page, rate=RATE):
    """Where the tone is drawn, as shares of the view's width."""
    expect(page.locator("#view")).to_have_attribute("data-rate", str(rate))
    return page.evaluate("""() => {
        const view = document.getElementById("view"), width = view.width - 104;
        const pixels = view.getContext("2d").getImageData(104, 0, width, view.height).data;
        const bright = [];
        for (let at = 0; at < pixels.length; at += 4)
            if (pixels[at] > 245 && pixels[at + 1] > 230 && Math.abs(pixels[at + 2] - 185) < 15)
                bright.push(at / 4 % width);
        return [Math.min(...bright) / width, Math.max(...bright) / width];
    }""")


def test_a_click_plays_the_box(opened, candidates):
    page = opened(candidates)
    assert tone_in_view(page) == pytest.approx([1 / 8, 6 / 8], abs=0.005)
    page.evaluate("""() => {
        const start = AudioBufferSourceNode.prototype.start;
        AudioBufferSourceNode.prototype.start = function () {
            window.heard = Array.from(this.buffer.getChannelData(0));
            start.call(this);
        };
    }""")
    width = page.locator("#view").bounding_box()["width"]
    page.click("#view", position={"x": 104 + (width - 104) * 5.5 / 8, "y": 100})
    expect(page.locator("#playhead")).to_be_visible()
    expect(page.locator("#selection")).to_contain_text(MARKUP)
    loud = np.flatnonzero(np.abs(page.evaluate("window.heard")) > 0.25) / RATE
    assert loud[[0, -1]] == pytest.approx([0.2, 1.2], abs=0.005)
    expect(page.locator("#playhead")).to_be_hidden()


def test_the_slider_adds_boxes_and_moves_none(opened, candidates):
    scores = Scores.from_arrays([np.full((8, 1), 0.3)], classes=["dog"], frame_length=1, recordings=["a/x"])
    page = opened(candidates, scores=scores)

    def picture(threshold):
        page.fill("#slider", threshold)
        return page.evaluate("""() => {
            const view = document.getElementById("view"), second = (view.width - 104) / 8;
            const hash = (from, to) => view.getContext("2d")
                .getImageData(104 + from * second, 0, (to - from) * second, view.height)
                .data.reduce((sum, value) => (sum * 31 + value) % 1e9);
            return [hash(0, 2.8), hash(2.9, 4.1)];
        }""")

    expect(page.locator(".row")).to_have_count(3)
    strict = picture("0.85")
    expect(page.locator(".row")).to_have_count(1)
    lenient = picture("0.1")
    expect(page.locator("#summary")).to_contain_text("4 boxes in 2 recordings")
    assert strict[0] == lenient[0]
    assert strict[1] != lenient[1]


def test_decisions_survive_a_reload_and_export_as_labels(opened, candidates, tmp_path):
    page = opened(candidates)
    for key in "ruar":
        page.keyboard.press(key)
    page.keyboard.press("l")
    page.keyboard.type('=fox, "rural"\n')
    page.reload()
    expect(page.locator(".row .accepted, .row .rejected, .row .relabelled")).to_have_count(3)
    expect(page.locator(".row").nth(1)).to_contain_text(MARKUP)
    assert page.evaluate("[window.broken, document.querySelectorAll('img, .row b').length]") == [None, 0]

    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(tmp_path / download.value.suggested_filename)
    labels = read_events(tmp_path / "review-decisions.csv")
    assert list(labels) == [("a/x.wav", 1, 2, "dog", None), ("b/x.wav", 95, 96, '=fox, "rural"', None)]
    assert labels.reviewed == {
        "a/x.wav": [Span(1, 2, "dog"), Span(5, 6, MARKUP)],
        "b/x.wav": [Span(95, 96, "dog"), Span(95, 96, '=fox, "rural"')],
    }
    assert ',"=' not in (tmp_path / "review-decisions.csv").read_text("utf-8")


def test_audio_that_the_page_does_not_carry(opened, candidates, audio, tmp_path):
    page = opened(candidates, megabytes=0)
    assert (tmp_path / "review.html").stat().st_size < 100_000
    expect(page.locator("#absent")).to_be_visible()
    page.evaluate("""() => {
        const play = Audio.prototype.play;
        Audio.prototype.play = function () { window.player = this; return play.call(this); };
    }""")
    page.locator(".row").nth(2).click()
    for _ in range(100):
        if page.evaluate("window.player?.currentTime > 95"):
            break
        page.wait_for_timeout(50)
    assert 95 < page.evaluate("player.currentTime") < 97

    page.set_input_files("#folder", audio)
    assert tone_in_view(page) == pytest.approx([0.5, 0.6], abs=0.005)
    expect(page.locator("#absent")).to_be_hidden()


def test_a_hundred_thousand_events_make_few_elements(opened):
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
    page = opened(events, megabytes=0.2)
    expect(page.locator("#listed")).to_have_text("100,000")
    page.fill("#slider", "0.5")
    expect(page.locator("#listed")).to_have_text(f"{(events.confidences.round(5) >= 0.5).sum():,}")
    assert page.evaluate("document.querySelectorAll('*').length") < 600


def test_labels_and_recordings_without_events(opened):
    page = opened({"a/x": [(1.0, 2.0, "dog")], "elsewhere": []})
    expect(page.locator("#threshold")).to_be_hidden()
    expect(page.locator(".row")).to_have_count(1)
    page = opened({"a/x": []})
    page.keyboard.press("a")
    expect(page.locator("#summary")).to_contain_text("0 boxes in 1 recording")


def test_the_truth_gives_metrics_misses_and_false_alarms(opened, candidates):
    truth = {"a/x": [(1.0, 2.0, "dog"), (3.0, 4.0, "dog"), (6.5, 7.5, MARKUP)], "b/x": [], "another job": []}
    page = opened(candidates, truth=truth)
    expect(page.locator("#assessment img")).to_have_count(3)
    cells = page.locator("#assessment tbody tr", has_text="dog").locator("td").all_inner_texts()
    figures = dict(zip(page.locator("#assessment th").all_inner_texts(), cells, strict=True))
    assert [figures[name] for name in ("True events", "Missed", "False alarms", "Recall")] == ["2", "1", "1", "0.500"]
    expect(page.locator("#assessment")).to_contain_text(MARKUP)

    page.select_option("#show", "false")
    expect(page.locator(".row .label")).to_have_text([MARKUP, "dog"])
    page.select_option("#show", "missed")
    expect(page.locator(".row .label")).to_have_text(["dog", MARKUP])
    expect(page.locator("#accept")).to_be_disabled()
    page.fill("#slider", "0.2")
    expect(page.locator(".row .label")).to_have_text([MARKUP])


def test_labels_without_confidences_against_the_truth(opened):
    page = opened({"a/x": [(1.0, 2.0, "dog")]}, truth={"a/x": [(1.0, 2.0, "dog")], "b/x": [(95.0, 96.0, "dog")]})
    expect(page.locator("#assessment dl div", has_text="Recall")).to_contain_text("0.500")
    page.select_option("#show", "missed")
    expect(page.locator(".row")).to_contain_text(["b/x"])


def test_ultrasound_is_drawn_in_full_and_slowed(browser, tmp_path):
    times = np.arange(256_000 * 4) / 256_000
    call = 0.01 * np.sin(2 * np.pi * 110_000 * times) * (np.abs(times - 2) < 0.01)
    (tmp_path / "audio").mkdir()
    soundfile.write(tmp_path / "audio/bat.wav", np.column_stack([call, call]), 256_000, "PCM_24")
    for megabytes in (1, 0):
        bats = {"bat": [(1.99, 2.01, "bat")]}
        report(bats, audio=tmp_path / "audio", output=tmp_path / "bats.html", megabytes=megabytes)
        page = browser.new_page()
        page.goto((tmp_path / "bats.html").as_uri())
        if not megabytes:
            page.set_input_files("#folder", tmp_path / "audio")
        assert tone_in_view(page, 256_000) == pytest.approx([0.49, 0.51], abs=0.005)
        expect(page.locator("#speed")).to_have_value("0.1")
        page.close()


def test_command(cli, candidates, audio, tmp_path):
    write_events(candidates, table := tmp_path / "boxes.tsv")
    assert cli("report", table, "--audio", audio, "-o", tmp_path / "a.html").status == 0
    assert "also an input" in cli("report", table, "--audio", audio, "-o", table).err
    write_events(Events.from_rows([("other.wav", 1, 2, "dog")]), table, overwrite=True)
    assert "other.wav, but the audio is" in cli("report", table, "--audio", audio, "-o", tmp_path / "b.html").err
