"""What a new user does, and a page can easily get wrong."""

import re

import numpy as np
import pytest
import soundfile

from earmark import Events, Scores
from tests.data.sounds import write_recording
from tests.review.pages import (
    BOXES,
    candidates_of,
    choose_class,
    counts,
    drawn,
    expect,
    heard,
    marks,
    point,
    press,
    saved,
)

HIDING = {
    "the slider": lambda page: page.fill("#slider", "0.95"),
    "panning": lambda page: press(page, "+ + ArrowRight ArrowRight ArrowRight"),
    "the chart": lambda page: page.mouse.click(*point(page, 0.5, on="#timeline")),
    "an empty class": lambda page: choose_class(page, "owl"),
    "another recording": lambda page: press(page, "PageDown"),
}


@pytest.mark.parametrize("way", HIDING)
def test_a_box_that_is_hidden_cannot_be_decided(single_file, way):
    page = single_file(candidates_of(BOXES, classes=["clock_tick", "dog", "owl"]))
    HIDING[way](page)
    page.focus("#stage")
    press(page, "r")
    expect(page.locator("#notices")).to_contain_text("No box is selected")
    assert counts(page, "All classes")[1] == 0


def test_the_end_of_a_list_says_so(single_file, candidates):
    page = single_file(candidates)
    page.select_option("#show", "open")
    press(page, "a a a")
    expect(page.locator("#notices")).to_contain_text("The list is empty")
    press(page, "r")
    page.select_option("#show", "all")
    assert marks(page) == "✓✓✓"
    press(page, "ArrowDown ArrowDown ArrowDown ArrowDown")
    expect(page.locator("#notices")).to_contain_text("the end of the list")


def test_undo_takes_back_the_last_action_also_after_a_reload(either, candidates):
    page = either(candidates)
    for row, key in ((1, "a"), (0, "r")):
        page.locator(".row").nth(row).click()
        press(page, key)
    press(page, "u")
    assert marks(page) == ".✓."
    press(page, "u Shift+U")
    assert marks(page) == ".✓."
    press(page, "ArrowUp a ArrowUp r ArrowUp")
    saved(page)
    page.reload()
    drawn(page)
    for expected in ("✓✓.", ".✓.", "...", "..."):
        press(page, "u")
        assert marks(page) == expected


def test_a_double_click_is_one_decision(single_file, candidates):
    page = single_file(candidates)
    page.dblclick("#accept")
    assert marks(page) == "✓.."


def test_a_relabelled_box_is_of_its_new_class(single_file, candidates):
    page = single_file(candidates)
    press(page, "ArrowDown 2 ArrowUp a")
    assert (counts(page, "dog"), counts(page, "clock_tick")) == ([3, 1], [0, 0])
    choose_class(page, "dog")
    assert marks(page) == ".✎."
    assert (
        len(set(page.eval_on_selector_all(".row", "rows => rows.map(r => r.style.getPropertyValue('--colour'))"))) == 1
    )


def test_a_typed_label_is_used_and_a_known_class_is_offered(single_file, candidates):
    page = single_file(candidates)
    page.fill("#label", "fox")
    page.click("#accept")
    press(page, "l")
    page.keyboard.type("Dog\n")
    page.get_by_role("button", name="Use “dog”").click()
    expect(page.locator(".row .label")).to_have_text(["fox", "dog", "dog"])
    expect(page.locator("#class-rows .label")).to_have_text(["All classes", "clock_tick", "dog", "fox"])


def test_boxes_and_reviewed_boxes_count_the_same_set(single_file):
    page = single_file(Events.from_rows([("b/x.wav", 5.0 * n, 5 * n + 1, "dog", 0.05 + n / 13) for n in range(12)]))
    page.select_option("#order", "worst")
    page.locator(".row").first.click()
    press(page, "a a a a a a")
    page.fill("#slider", "0.55")
    assert (counts(page, "dog"), marks(page)) == ([11, 6], "✓" * 6 + "." * 5)


def test_audio_that_is_not_carried_has_a_notice_over_it_and_does_not_play(single_file):
    rows = [("b/x.wav", 20.0, 80.0, "rain", 0.9), ("b/x.wav", 95.0, 96.0, "dog", 0.7)]
    page = single_file(Events.from_rows(rows), megabytes=0.08)  # room for the first ten seconds of the rain
    gaps = [gap.bounding_box() for gap in page.locator("#missing p", has_text="earmark review").all()]
    edges = [edge for gap in gaps for edge in (gap["x"], gap["x"] + gap["width"])]
    assert edges == pytest.approx([point(page, share)[0] for share in (0, 5 / 30, 15 / 30, 1)], abs=1)
    press(page, "ArrowDown")
    expect(page.locator("#notices")).to_contain_text("does not carry")
    assert page.evaluate("heard.length") == 0
    press(page, "ArrowUp")
    expect(page.locator("#notices")).to_be_empty()


def test_the_best_events_are_carried_before_the_surroundings_of_any(single_file, tmp_path):
    write_recording(tmp_path / "long.wav", 2100, rate=4000)
    rows = [("long.wav", 10.0 + 20 * n, 11 + 20 * n, "dog" if n < 50 else f"rare {n}", 1 - n / 200) for n in range(100)]
    page = single_file(Events.from_rows(rows), audio=tmp_path / "long.wav", megabytes=0.6)
    excerpts = page.evaluate("JSON.parse(document.getElementById('data').textContent).excerpts")
    carried = [any(each["start"] <= row[1] and row[2] <= each["stop"] for each in excerpts) for row in rows]
    assert all(carried[:50])
    assert not all(carried)


def test_the_place_stays_through_another_order_a_filter_and_a_reload(either, candidates):
    page = either(candidates)
    press(page, "ArrowDown ArrowDown + +")
    choose_class(page, "dog")
    page.fill("#slider", "0.6")

    def place():
        texts = [
            drawn(page).inner_text(part) for part in ("#recording", "#time-axis", "#selection", "#threshold-value")
        ]
        return [*texts, page.locator("#class-rows tr:has(:checked) .label").inner_text(), page.input_value("#slider")]

    before = place()
    assert (before[0], before[3:]) == ("b/x.wav", ["≥ 0.60", "dog", "0.6"])
    for change in (
        lambda: page.select_option("#order", "time"),
        lambda: page.select_option("#show", "open"),
        page.reload,
    ):
        change()
        assert place() == before


def test_a_click_on_the_chart_goes_where_its_label_says(single_file):
    page = single_file(Events.from_rows([("a/x.wav", 7.0, 8.0, "dog", 0.9), BOXES[2]]))
    choose_class(page, "dog")
    page.mouse.click(*point(page, 8.3 / 108, on="#timeline"))
    expect(page.locator("#timeline-place")).to_have_text("b/x.wav at 0:00")
    expect(page.locator("#recording")).to_have_text("b/x.wav")
    expect(page.locator("#time-axis span").first).to_have_text("0:00")


def test_clock_times_are_shown_and_can_be_gone_to(either, tmp_path):
    names = ["20240501_071900.wav", "20240502_071950.wav"]
    for name in names:
        write_recording(tmp_path / "season" / name, 90, rate=2000)
    page = either({name: [(20.0, 21.0, "dog")] for name in names}, audio=tmp_path / "season")
    expect(page.locator(".row")).to_have_text([re.compile("2024-05-01.*07:19:20"), re.compile("2024-05-02.*07:20:10")])
    expect(page.locator("#timeline-axis")).to_contain_text("2024-05-02 07:19:50")
    expect(page.locator("#borders .border")).to_have_count(1)
    for typed, recording, tick in [
        ("07:20", 0, "07:20:00"),
        ("2024-05-02 07:21", 1, "07:21:00"),
        ("+1:10", 1, "07:21:00"),
        ("0501_", 0, "07:19:00"),
    ]:
        press(page, "g")
        page.keyboard.type(typed + "\n")
        expect(page.locator("#recording")).to_contain_text(names[recording])
        expect(page.locator("#time-axis")).to_contain_text(tick)
    press(page, "g")
    page.keyboard.type("12:00\n")
    expect(page.locator("#notices")).to_contain_text("Nothing was recorded at “12:00”")


@pytest.mark.parametrize("frames", [1000, 110_000], ids=["a small job", "a large job"])
def test_a_box_has_its_score_curve_however_many_classes_score_higher(either, frames):
    values = np.full((frames, 20), 0.9, np.float32)
    values[:, -1] = 0.3
    classes = [*(f"loud {n}" for n in range(19)), "dog"]
    scores = Scores.from_arrays([values], classes=classes, frame_length=100 / frames, recordings=["b/x"])
    page = either(Events.from_rows(BOXES[2:]), scores=scores)
    expect(page.get_by_role("img", name="dog: boxes and score curve")).to_be_visible()


def test_other_classes_are_dimmed(single_file):
    page = single_file(Events.from_rows([BOXES[0], *(("a/x.wav", 0.5, 7.0, f"other {n}", 0.1) for n in range(20))]))
    page.locator("#class-rows input").nth(1).focus()
    press(page, "Space")
    expect(page.locator(".box.dimmed")).to_have_count(20)
    expect(page.locator(".tag")).to_have_text(["dog 0.90"])


def test_controls_keep_their_own_keys(single_file, candidates):
    page = single_file(candidates)
    page.focus("#tuned")
    press(page, "Space")
    expect(page.locator("#tuned")).not_to_be_checked()
    press(page, "Tab ArrowDown ArrowDown")
    expect(page.locator("#class-rows tr:has(:checked) .label")).to_have_text("dog")
    press(page, "Tab r")
    expect(page.locator("#show")).to_have_value("reviewed")
    page.focus("#show-help")
    press(page, "Space")
    expect(page.locator("#help")).to_be_visible()
    press(page, "r Escape")
    assert (counts(page, "All classes")[1], page.evaluate("heard.length")) == (0, 0)


def test_both_averages_are_named_and_one_agrees_with_the_lists(single_file, candidates):
    truth = {"a/x": [(1.0, 2.0, "dog"), (3.0, 4.0, "dog"), (7.0, 7.5, "dog"), (5.0, 6.0, "clock_tick")], "b/x": []}
    page = single_file(candidates, truth=truth)
    lengths = {}
    for name in ("false", "missed"):
        page.select_option("#show", name)
        lengths[name] = page.locator(".row").count()
    found = 4 - lengths["missed"]
    page.click("#show-assessment")
    titles, micro, macro = (row.locator("th, td").all_inner_texts() for row in page.locator("#averages tr").all())
    figures = dict(zip(titles, zip(micro, macro, strict=True), strict=True))
    assert figures["Average"] == ("Over all events (micro)", "Over the classes (macro)")
    assert figures["Precision"] == (f"{found / (found + lengths['false']):.3f}", "0.750")
    assert figures["Recall"] == (f"{found / 4:.3f}", "0.667")


def test_loudness_is_even_and_the_speed_changes_at_once(either, tmp_path):
    times = np.arange(60 * 8000) / 8000
    levels = 0.5 * (np.abs(times - 10) < 2) + 0.01 * (np.abs(times - 40) < 2)
    soundfile.write(tmp_path / "x.wav", levels * np.sin(2 * np.pi * 1000 * times), 8000)
    page = either({"x": [(8.0, 12.0, "near"), (38.0, 42.0, "far")]}, audio=tmp_path / "x.wav")
    press(page, "Space")
    near = heard(page, 1).std()
    press(page, "ArrowDown")
    assert heard(page, 2).std() == pytest.approx(near, rel=0.1)
    press(page, "ArrowUp")
    page.select_option("#speed", "0.1")
    heard(page, 3)
    page.select_option("#speed", "0.5")
    assert page.evaluate("[heard.length, heard[2].playbackRate.value]") == [3, 0.5]
