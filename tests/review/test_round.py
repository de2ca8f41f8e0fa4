"""Once round: label, train, search, correct, train again, count."""

import csv
from collections import Counter
from pathlib import Path

import earmark
from tests.data.sounds import TINY_OPTIONS, write_recording
from tests.review.pages import drag, drawn, expect, press, saved

ONSETS = [0.6, 2.3, 4.0, 5.7, 7.4, 9.1]
LABELLED = [f"north/2024050{day}_053000.wav" for day in range(1, 5)]
SEARCHED = "south/20240501_065955.wav"


def test_from_audio_without_labels_to_counts(served, cli, labels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate([*LABELLED, SEARCHED]):
        write_recording(Path("season", name), 12, [(onset, onset + 0.5, 1500) for onset in ONSETS], seed=seed)

    def run(*command):
        result = cli(*command)
        assert result.status == 0, result.err

    page = served(audio="season")
    press(page, "l")
    page.keyboard.type("wren\n")
    for _ in LABELLED:
        for onset in ONSETS:
            drag(drawn(page), (onset / 12, 0.5), ((onset + 0.5) / 12, 0.5))
        press(page, "Shift+V PageDown")
    saved(page)
    page.close()
    train = "train", "--audio", "season", "--labels", labels, *TINY_OPTIONS
    run(*train, "--set=training.steps=80", "-o", "model")
    run("detect", "season", "--model", "model", "-o", "events.csv", "--scores", "scores.npz")

    page = served("events.csv", audio="season", scores="scores.npz")
    page.select_option("#order", "time")
    page.select_option("#show", "open")
    expect(page.locator(".row")).to_have_count(len(ONSETS))  # nothing that was labelled is asked about again
    page.locator(".row").first.click()
    press(page, "r a l")
    page.keyboard.type("robin\n")
    press(page, "q")
    drag(drawn(page), (10.5 / 12, 0.5), (11 / 12, 0.5))
    saved(page)
    run(*train, "--set=training.steps=2", "-o", "model-2")
    assert earmark.load("model-2").classes == ("robin", "wren")

    run("summary", "events.csv", "--review", labels, "--by", "folder", "hour", "-o", "counts.csv")
    expected = Counter({("north", "5", "wren"): len(LABELLED) * len(ONSETS), ("south", "7", "robin"): 1})
    for onset, label in zip(ONSETS, [None, "wren", "robin", None, "wren", "wren"], strict=True):
        expected["south", "6" if onset < 5 else "7", label] += label is not None
    with Path("counts.csv").open() as file:
        found = Counter(
            {(row["folder"], row["hour"], row["event_label"]): int(row["count"]) for row in csv.DictReader(file)}
        )
    assert found == expected
