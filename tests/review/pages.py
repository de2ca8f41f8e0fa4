"""Recordings with boxes, and what a user does with a page and sees on it."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from earmark import Events

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

RATE = 16000
MARKUP = '</script><img src=x onerror="window.broken=1"><b>x</b>'
BOXES = [
    ("a/x.wav", 1.0, 2.0, "dog", 0.9),
    ("a/x.wav", 5.0, 6.0, "clock_tick", 0.8),
    ("b/x.wav", 95.0, 96.0, "dog", 0.7),
]
WEAK_BOX = ("a/x.wav", 3.0, 4.0, "dog", 0.2)
# Keeps what each call of `start` is about to play.
LISTENER = """{
    window.heard = [];
    const start = AudioBufferSourceNode.prototype.start;
    AudioBufferSourceNode.prototype.start = function () { heard.push(this); start.call(this); };
}"""


def chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


def write_audio(folder):
    """Faint noise, with a tone in each box."""
    for name, seconds in (("a/x.wav", 8), ("b/x.wav", 100)):
        times = np.arange(seconds * RATE) / RATE
        sounding = sum((times >= onset) & (times < offset) for own, onset, offset, *_ in BOXES if own == name)
        noise = np.random.default_rng(0).normal(0, 1e-3, len(times))
        (folder / name).parent.mkdir()
        soundfile.write(folder / name, noise + 0.2 * sounding * np.sin(2 * np.pi * 2000 * times), RATE)
    return folder


def candidates_of(rows, **options):
    events = Events.from_rows(rows, **options)
    return replace(events, detected=events.confidences > 0.5)


def drawn(page):
    page.wait_for_selector("#view[data-rate]")
    return page


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def saved(page):
    expect(page.locator("#saved")).to_have_class("saved")


def marks(page):
    """The list's last column, with a dot for a box that has no decision."""
    return "".join(mark or "." for mark in page.locator(".row span:last-child").all_inner_texts())


def counts(page, name):
    """A class's boxes, and the reviewed ones."""
    row = page.locator("#class-rows tr").filter(has=page.get_by_text(name, exact=True))
    return [int(cell) for cell in row.locator("td").all_inner_texts()[1:]]


def choose_class(page, name):
    page.locator("#class-rows").get_by_text(name, exact=True).click()


def point(page, x, y=0.5, on="#picture"):
    """In pixels, from shares of an element's width and height."""
    area = page.locator(on).bounding_box()
    return area["x"] + x * area["width"], area["y"] + y * area["height"]


def drag(page, start, end):
    page.mouse.move(*point(page, *start))
    page.mouse.down()
    page.mouse.move(*point(page, *end), steps=2)
    page.mouse.up()


def heard(page, count):
    """The samples of the latest sound, once that many have been played."""
    for _ in range(100):
        if page.evaluate("heard.length") >= count:
            break
        page.wait_for_timeout(50)
    assert page.evaluate("heard.length") == count
    return np.array(page.evaluate("Array.from(heard.at(-1).buffer.getChannelData(0)).join()").split(","), float)


def tone_in_view(page, rate=RATE):
    """Where the tone is drawn: from and to which share of the width, and at which share of the height."""
    expect(page.locator("#view")).to_have_attribute("data-rate", str(rate))
    return page.evaluate("""() => {
        const view = document.getElementById("view"), {width, height} = view;
        const pixels = view.getContext("2d").getImageData(0, 0, width, height).data;
        const bright = [];
        for (let at = 0; at < pixels.length; at += 4)
            if (pixels[at] > 245 && pixels[at + 1] > 230 && Math.abs(pixels[at + 2] - 185) < 15) bright.push(at / 4);
        const across = bright.map((at) => at % width / width);
        return [Math.min(...across), Math.max(...across), 1 - bright[bright.length >> 1] / width / height];
    }""")
