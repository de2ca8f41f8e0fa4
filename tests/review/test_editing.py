"""Drawing, changing and marking, and the label file that results."""

import numpy as np
import pytest

from earmark import Events, read_events
from earmark.core.events import Span
from tests.data.sounds import write_recording
from tests.review.pages import (
    BOXES,
    choose_class,
    counts,
    drag,
    drawn,
    expect,
    heard,
    marks,
    point,
    press,
    saved,
    tone_in_view,
)


@pytest.fixture
def on_disk(labels):
    def read(page):
        saved(page)
        return read_events(labels)

    return read


def times(events):
    return np.column_stack([events.onsets, events.offsets]).ravel().tolist()


def test_a_box_is_drawn_dragged_split_merged_and_deleted_and_each_step_undone(served, on_disk):
    page, history = served(), [[]]

    def check(*expected):
        history.append(times(on_disk(page)))
        assert history[-1] == pytest.approx(expected, abs=0.02)

    drag(page, (1 / 8, 0.25), (2 / 8, 0.75))
    page.keyboard.type("dog\n")
    check(1, 2)
    assert [*on_disk(page).low_hz, *on_disk(page).high_hz] == pytest.approx([500, 4500], abs=50)
    drag(page, (2 / 8, 0.5), (4 / 8, 0.5))
    check(1, 4)
    page.mouse.move(*point(page, 3 / 8))
    press(page, "s")
    check(1, 3, 3, 4)
    press(page, "m")
    check(1, 4)
    press(page, "Delete")
    check()
    for expected in history[-2::-1]:
        press(page, "Control+z")
        assert times(on_disk(page)) == expected
    for expected in history[1:]:
        press(page, "Control+Shift+Z")
        assert times(on_disk(page)) == expected


def test_a_moved_proposal_leaves_a_negative_and_stays_one_box(served, candidates, on_disk):
    page = served(candidates)
    drag(page, (1 / 8, 0.5), (1.5 / 8, 0.5))
    labels = on_disk(page)
    assert times(labels) == pytest.approx([1.5, 2], abs=0.02)
    assert labels.reviewed == {"a/x.wav": [Span(1, 2, "dog"), Span(labels.onsets[0], 2, "dog")]}
    assert marks(served(candidates)) == "✓.."


def test_a_reviewed_stretch_is_a_negative_but_for_what_is_unsure(served, candidates, on_disk):
    page = served(candidates)
    press(page, "q v")
    expect(page.locator("#question")).to_contain_text("1 box here has no decision")
    page.get_by_role("button", name="Accept them").click()
    expect(page.locator("#reviewed div")).to_have_text(["reviewed"])
    labels = on_disk(page)
    assert list(labels) == [("a/x.wav", 5, 6, "clock_tick", None)]
    assert [span[:2] for span in labels.reviewed["a/x.wav"] if span.label is None] == [(0, 1), (2, 8)]
    assert not any(span.onset < 1.5 < span.offset for span in labels.reviewed["a/x.wav"])
    page.fill("#slider", "0.1")
    assert marks(page) == "?✓."  # the weak candidate lies in the stretch
    page.select_option("#show", "overruled")
    assert marks(page) == "–"


def test_stretches_join_part_and_may_be_for_one_class(served, on_disk):
    page = served({"a/x": [(1.0, 2.0, "dog")]})
    press(page, "PageDown v ArrowRight v")
    assert on_disk(page).reviewed == {"b/x.wav": [Span(0, 22.5)]}
    press(page, "Shift+V v")
    assert on_disk(page).reviewed == {"b/x.wav": [Span(0, 7.5), Span(22.5, 100)]}
    choose_class(page, "dog")
    press(page, "v")
    assert on_disk(page).reviewed["b/x.wav"][-1] == Span(7.5, 22.5, "dog")


def test_many_boxes_are_decided_at_once_and_earlier_decisions_stay(served, candidates):
    page = served(candidates)
    press(page, "r Shift+A")
    page.get_by_role("button", name="The 1 in view").click()
    expect(page.locator("#notices")).to_contain_text("1 box accepted")
    assert marks(page) == "✗✓."
    press(page, "u Shift+R")
    page.get_by_role("button", name="The 2 in the list").click()
    expect(page.locator("#notices")).to_contain_text("2 boxes rejected")
    press(page, "u")
    assert marks(page) == "✗.."


def test_another_models_boxes_are_not_asked_about_twice(served, candidates):
    page = served(candidates)
    press(page, "a r")
    saved(page)
    page = served(Events.from_rows([(name, onset + 0.1, offset, *rest) for name, onset, offset, *rest in BOXES]))
    assert (counts(page, "dog"), counts(page, "clock_tick")) == ([2, 1], [0, 0])


def test_all_of_it_works_by_keyboard_on_a_small_screen(served, candidates, on_disk):
    page = served(candidates)
    press(page, "n")
    page.keyboard.type("owl\n")
    press(page, "] } e Tab")
    press(page, "4 . 7 5 Tab 3 0 0 Tab Escape")
    labels = on_disk(page)
    assert (list(labels), *labels.low_hz, *labels.high_hz) == ([("a/x.wav", 3.64, 4.75, "owl", None)], 300, 8000)

    controls = "[...document.querySelectorAll(':is(header, aside, main) :is(button, select, input:not([type=radio]))')]"
    page.evaluate(f"window.unreached = new Set({controls}.filter((each) => !each.disabled && each.checkVisibility()))")
    outside = page.evaluate("""[...unreached].filter((each) => {
        const {right, bottom} = each.getBoundingClientRect();
        return right > 1280 || bottom > 720;
    }).map((each) => each.id)""")
    page.evaluate("addEventListener('focusin', (event) => unreached.delete(event.target))")
    press(page, "Tab " * 45)
    assert (outside, page.evaluate("[...unreached].map((each) => each.id)")) == ([], [])
    press(page, "Escape ?")
    expect(page.locator("#keys dd").last).to_be_in_viewport()


def test_the_frequency_range_and_the_contrast_change_the_picture(served, candidates):
    page = served(candidates)
    assert tone_in_view(page)[2] == pytest.approx((2000 / 8000) ** 0.5, abs=0.02)
    for field, kilohertz in (("#low-hz", "1"), ("#high-hz", "2.5")):
        page.fill(field, kilohertz)
        page.press(field, "Enter")
    assert tone_in_view(page)[2] == pytest.approx((1000 / 1500) ** 0.5, abs=0.02)
    brightness = (
        "document.getElementById('view').getContext('2d').getImageData(0, 0, 50, 50).data.reduce((a, b) => a + b)"
    )
    usual = page.evaluate(brightness)
    page.fill("#contrast", "10")
    assert page.evaluate(brightness) > 1.2 * usual


@pytest.mark.parametrize("kind", ["x.mp3", "x.flac", "x.ogg", "cut short.wav"])
def test_any_stretch_of_any_recording_plays_at_its_own_rate(served, tmp_path, kind):
    write_recording(path := tmp_path / "audio" / kind, 50, [(40, 41, 1000)], rate=12000)
    if "cut" in kind:
        path.write_bytes(path.read_bytes()[: 2 * 43 * 12000])
    (tmp_path / "audio/empty.wav").touch()
    page = served({kind: [(40.0, 41.0, "dog")]}, audio=tmp_path / "audio")
    press(page, "Space")
    samples = np.abs(heard(page, 1))
    assert np.flatnonzero(samples > samples.max() / 2)[[0, -1]] / 12000 == pytest.approx([0.2, 1.2], abs=0.005)


def test_a_recording_that_has_gone_says_so(served, tmp_path):
    for name in "ab":
        write_recording(tmp_path / f"audio/{name}.wav", 1)
    page = served(audio=tmp_path / "audio")
    (tmp_path / "audio/b.wav").unlink()
    press(page, "PageDown")
    expect(page.locator("#missing")).to_contain_text("b.wav: no such file")


def test_the_least_sure_boxes_lie_on_both_sides_of_the_threshold(single_file, candidates):
    page = single_file(candidates)
    page.fill("#slider", "0.4")
    page.select_option("#order", "doubtful")
    expect(page.locator(".row span:nth-child(4)")).to_have_text(["0.20", "0.70", "0.80", "0.90"])


def test_the_random_sample_is_spread_and_gives_the_precision(served, tmp_path, labels):
    names = [f"{site}/2024050{day}_060000.wav" for site in ("north", "south") for day in range(1, 5)]
    for name in names:
        write_recording(tmp_path / "season" / name, 500, rate=200)
    random = np.random.default_rng(0)
    rows = [(name, 2.0 * n, 2 * n + 1.0, "dog", round(random.random() ** 2, 5)) for name in names for n in range(250)]
    page = served(Events.from_rows(rows), audio=tmp_path / "season")
    press(page, "a a a a a a p")  # the best boxes are no sample
    expect(page.locator("#precision-rows td:nth-child(3)")).not_to_contain_text(["("])
    press(page, "Escape")
    page.select_option("#order", "sample")
    press(page, "ArrowDown")
    expect(page.locator(".row").first).to_have_attribute("aria-selected", "true")
    sample = page.evaluate("import('earmark/listing.js').then(({listed}) => [...listed])")[:200]
    assert np.bincount([int(rows[row][4] * 10) for row in sample]).tolist() == [20] * 10
    assert np.ptp(np.bincount(np.array(sample) // 250)) <= 12

    saved(page)
    with labels.open("a") as file:  # boxes are right from a confidence of 0.6 on
        for name, onset, offset, _, confidence in (rows[row] for row in sample):
            event = f"{onset},{offset},dog" if confidence >= 0.6 else ",,"
            file.write(f"{name},{event},,,{onset},{offset},dog,\n")
    page.reload()
    drawn(page).click("#show-precision")
    confidences = np.array([row[4] for row in rows])
    _, decided, present, threshold, _ = page.locator("#precision-rows td").all_inner_texts()
    value, low, high = (float(word.strip("()")) for word in present.replace("to ", "").split())
    assert value == pytest.approx((confidences >= 0.6).mean(), abs=0.006)
    assert (low < value < high, high - low < 0.2, int(decided) >= 200, threshold) == (True, True, True, "0.60")
    page.fill("#wanted", "0.7")
    reaching = min(edge for edge in np.arange(10) / 10 if (confidences[confidences >= edge] >= 0.6).mean() >= 0.7)
    expect(page.locator("#precision-rows td").nth(3)).to_have_text(f"{reaching:.2f}")
