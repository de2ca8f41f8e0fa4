"""`earmark review` in Chromium, and `earmark summary`, on a season's table and on a ten-hour MP3."""

import io
import os
import subprocess
import sys
import time
from contextlib import chdir, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from playwright.sync_api import sync_playwright

import earmark
from benchmarks.inputs import RATE, soundscape
from benchmarks.timing import print_table, python, short
from earmark.audio.files import find_audio
from earmark.detection.effort import Effort, keep_effort
from tests.review.pages import LISTENER, chromium

RECORDINGS, BOXES, DECISIONS, PRESSES = 10_000, 1_000_000, 50_000, 20
# From the key until the page says "Saved", or until the frame in which the next box is both drawn and playing.
TIMED_PRESS = """async ([key, goal]) => {
    const [start, sounds, status] = [performance.now(), heard.length, document.getElementById("saved")];
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
    if (goal === "saved") {
        while (status.className !== "saved")
            await new Promise((resolve) => new MutationObserver(resolve).observe(status, {childList: true}));
    } else {
        do await new Promise(requestAnimationFrame);
        while (heard.length === sounds || !document.querySelector("#view[data-rate]"));
    }
    return performance.now() - start;
}"""


def run(options):
    with TemporaryDirectory() as temporary, sync_playwright() as driver:
        (folder := (options.folder or Path(temporary)).resolve() / "review").mkdir(parents=True, exist_ok=True)
        with chdir(folder):
            if not Path("night.csv").exists():
                _write_season()
                _write_night()
            print_table(("Work", "Time", "Target"), _rows(driver.chromium.launch(executable_path=chromium())))


def _rows(browser):
    with _reviewing(browser, "season", "events.csv") as (page, seconds):
        yield "From the command to a usable page", f"{short(seconds)} s", "5 s"
        yield "The next box is shown and plays", _presses(page, "ArrowDown", "shown"), "200 ms"
    with _reviewing(browser, "season", "events.csv", Path("decisions.csv").read_bytes()) as (page, seconds):
        yield f"A usable page, with {DECISIONS:,} decisions", f"{short(seconds)} s", ""
        yield "A moved edge is saved, beside those", _presses(page, "}", "saved"), "100 ms"
        yield "A decision is saved, while the next box is drawn", _presses(page, "a", "saved"), "100 ms"
        yield "A decision, then the next box is shown and plays", _presses(page, "a", "shown"), "200 ms"
    with _reviewing(browser, "season", "theirs.csv") as (page, seconds):
        yield "A usable page, for another tool's table", f"{short(seconds)} s", ""
    with _reviewing(browser, "night.mp3", "night.csv") as (page, seconds):
        yield "A usable page, 9 hours into a 10-hour MP3", f"{short(seconds)} s", ""
        yield "The next box is shown and plays, there", _presses(page, "ArrowDown", "shown"), "200 ms"
    for options in ("--by folder date hour", "--by folder --review decisions.csv"):
        command = "-m", "earmark", "summary", "events.csv", *options.split(), "-o", "out.csv"
        yield f"`summary {options}`", f"{short(python(*command).seconds)} s", "3 s"


@contextmanager
def _reviewing(browser, audio, events, decisions=b""):
    """The page, and the seconds until its first picture."""
    Path("labels.csv").write_bytes(decisions)
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.add_init_script(LISTENER)
    command = sys.executable, "-m", "earmark", "review", audio, "--events", events, "-o", "labels.csv", "--no-browser"
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            page.goto(next(line for line in server.stderr if "http://" in line).split()[-1])
            page.wait_for_selector("#view[data-rate]")
            yield page, time.perf_counter() - start
        finally:
            page.close()
            server.terminate()


def _presses(page, key, goal):
    """Half a second apart, which is quicker than anybody listens."""
    times = []
    for _ in range(PRESSES):
        page.wait_for_timeout(500)
        times.append(page.evaluate(TIMED_PRESS, [key, goal]))
    return f"{median(times):.0f} ms (slowest {max(times):.0f})"


def _write_season():
    """Twenty sites, each with a minute of every hour. A site's files are links to one."""
    random, names = np.random.default_rng(0), []
    for site in range(20):
        (folder := Path(f"season/site{site:02}")).mkdir(parents=True)
        starts = (datetime(2024, 5, 1) + timedelta(hours=hour) for hour in range(RECORDINGS // 20))
        first, *others = paths = [folder / f"{start:%Y%m%d_%H%M%S}.wav" for start in starts]
        soundfile.write(first, soundscape(60, RATE, site)[0], RATE)
        for path in others:
            os.link(first, path)
        names += [path.relative_to("season").as_posix() for path in paths]
    onsets = random.uniform(0, 57, BOXES).round(3)
    events = earmark.Events.from_columns(
        random.integers(RECORDINGS, size=BOXES),
        onsets,
        (onsets + random.uniform(0.1, 3, BOXES)).round(3),
        random.integers(20, size=BOXES),
        recordings=names,
        classes=[f"class {index}" for index in range(20)],
        confidences=random.random(BOXES),
    )
    for table in ("events.csv", "theirs.csv"):
        earmark.write_events(events, table)
    keep_effort(Effort.of_audio(find_audio("season")), "events.csv")
    decided = events.where(random.permutation(BOXES) < DECISIONS)
    Path("decisions.csv").write_text(
        "filename,onset,offset,event_label,reviewed_onset,reviewed_offset,reviewed_label\n"
        + "".join(f"{name}{f',{onset},{offset},{label}' * 2}\n" for name, onset, offset, label, _ in decided)
    )


def _write_night():
    """Joined minutes, so that no header states the length. The boxes lie in the last hour, in no order."""
    soundfile.write(minute := io.BytesIO(), soundscape(60, 44_100, 0)[0], 44_100, format="MP3")
    with Path("night.mp3").open("wb") as file:
        file.writelines([minute.getvalue()] * 600)
    random = np.random.default_rng(0)
    rows = [("night.mp3", onset, onset + 1, "owl", random.random()) for onset in random.uniform(32_400, 35_900, 500)]
    earmark.write_events(earmark.Events.from_rows(rows), "night.csv")
