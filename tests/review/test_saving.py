"""No change that the page showed as saved is lost, and none that it could not save goes unsaid."""

import resource
import subprocess
import sys
from contextlib import contextmanager

import pytest

from earmark import read_events, write_events
from earmark.core.events import Span
from tests.review.pages import expect, marks, press, saved


@pytest.fixture
def command(audio, candidates, labels, tmp_path):
    write_events(candidates, events := tmp_path / "events.tsv")

    @contextmanager
    def running():
        arguments = "review", audio, "--events", events, "-o", labels, "--no-browser"
        with subprocess.Popen(
            [sys.executable, "-m", "earmark", *arguments], stderr=subprocess.PIPE, text=True
        ) as server:
            try:
                yield server, next(line for line in server.stderr if "http://" in line).split()[-1]
            finally:
                server.kill()

    return running


def test_a_killed_server_and_a_closed_tab_lose_nothing(command, visit, labels):
    with command() as (server, address):
        page = visit(address)
        press(page, "a r")
        saved(page)
        server.kill()
        server.wait()
        press(page, "a")
        expect(page.locator("#notices")).to_contain_text("1 change not saved")
        expect(page.locator("#saved")).to_have_text("Not saved")
        with page.expect_event("dialog") as warning:
            page.close(run_before_unload=True)
        warning.value.accept()
    with command() as (server, address):
        page = visit(address)
        assert marks(page) == "✓✗."
        press(page, "a")
        saved(page)
        page.close()
        server.terminate()
        assert (server.wait(), "Traceback" in server.stderr.read()) == (0, False)
    assert len(read_events(labels)) == 2


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_a_disk_without_room_keeps_the_file_and_the_change_is_saved_once_there_is(command, visit, labels):
    with command() as (server, address):
        page = visit(address)
        press(page, "a")
        saved(page)
        before, unlimited = labels.read_bytes(), resource.RLIM_INFINITY
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (len(before) + 10, unlimited))  # the write fails midway
        press(page, "a")
        expect(page.locator("#notices")).to_contain_text("1 change not saved")
        assert (labels.read_bytes(), list(labels.parent.glob(".*.csv"))) == (before, [])
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        saved(page)
        expect(page.locator("#notices")).to_be_empty()
    assert len(read_events(labels)) == 2


def test_two_tabs_keep_each_others_changes(either, visit, candidates):
    first = either(candidates)
    second = visit(first.url)
    press(first, "a")
    press(second, "ArrowDown r")
    for page in (first, second):
        expect(page.locator(".row :is(.accepted, .rejected)")).to_have_count(2)
        saved(page)
        assert marks(page) == "✓✗."


def test_a_box_that_was_decided_elsewhere_meanwhile_is_not_overwritten_in_silence(served, candidates, labels):
    page = served(candidates)
    page.route(
        "**/decisions?*known=*",
        lambda route: route.continue_() if "known=null" in route.request.url else route.fulfill(status=204),
    )
    with labels.open("a") as file:  # and the page has not yet looked
        file.write("a/x.wav,1,2,dog,,,1,2,dog,\n")
    press(page, "r r")
    expect(page.locator("#notices")).to_contain_text("1 change of yours could not be made")
    saved(page)
    assert marks(page) == "✓✗."
    assert read_events(labels).reviewed == {"a/x.wav": [Span(1, 2, "dog"), Span(5, 6, "clock_tick")]}


def test_an_edit_in_a_spreadsheet_is_kept_and_what_it_dropped_can_be_put_back(served, candidates, labels):
    page = served(candidates)
    press(page, "a a")
    saved(page)
    header = "filename;onset;offset;event_label;reviewed_onset;reviewed_offset;reviewed_label;Notes\r\n"
    labels.write_bytes((header + "a/x.wav;1;2;dog;1;2;dog;très loin\r\nc/y.wav;0,5;1;owl;;;;\r\n").encode("cp1252"))
    page.get_by_role("button", name="Put them back").click()
    page.locator(".row").first.click()
    press(page, "}")
    saved(page)
    events = read_events(labels)
    assert [event[:4] for event in events if event.filename == "a/x.wav"] == [
        ("a/x.wav", 1, 2.04, "dog"),
        ("a/x.wav", 5, 6, "clock_tick"),
    ]
    assert ("c/y.wav", 0.5, 1, "owl", None) in list(events)
    assert "très loin" in labels.read_text("utf-8")


def test_a_file_that_an_edit_broke_is_left_alone_until_it_is_mended(served, candidates, labels):
    page = served(candidates)
    header = labels.read_text()
    labels.write_text(broken := header + "b/x.wav,3,2,dog,,,2,3,dog,\n")
    press(page, "a")
    expect(page.locator("#notices")).to_contain_text("row 2: the offset 2.0 is before the onset 3.0")
    assert labels.read_text() == broken
    labels.write_text(header + "b/x.wav,2,3,dog,,,2,3,dog,\n")
    saved(page)
    assert len(read_events(labels)) == 2


def test_changes_that_waited_are_saved_together_but_for_a_faulty_one(served, candidates, labels):
    page = served(candidates)
    page.context.set_offline(True)
    press(page, "r u a l")
    page.keyboard.type('"\n')
    press(page, "r")
    expect(page.locator("#notices")).to_contain_text("5 changes not saved")
    page.context.set_offline(False)
    saved(page)
    assert marks(page) == "✓.✗"
    assert read_events(labels).reviewed == {"a/x.wav": [Span(1, 2, "dog")], "b/x.wav": [Span(95, 96, "dog")]}


def test_a_label_that_could_not_be_read_back_is_refused(served, candidates, labels):
    page = served(candidates)
    press(page, "l")
    page.keyboard.type('"\n')
    expect(page.locator("#notices")).to_contain_text("was taken back")
    assert (marks(page), len(read_events(labels))) == ("...", 0)
