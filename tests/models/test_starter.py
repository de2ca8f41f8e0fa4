import runpy

import numpy as np

import earmark
from earmark.models.named import PACKAGED


def test_the_demo_finds_what_was_put_in_its_recording(cli, tmp_path):
    result = cli("demo", "-o", tmp_path / "picture.png")
    rows = [line.split() for line in result.out.splitlines()[1:]]
    assert [row[0] for row in rows] == ["clock_tick", "speech", "rain", "speech"]
    assert all(abs(float(row[1]) - onset) < 0.5 for row, onset in zip(rows, [1.0, 3.8, 7.2, 9.3], strict=True))
    assert (tmp_path / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_it_is_small_and_its_card_names_its_classes():
    folder = PACKAGED["starter"]
    assert sum(path.stat().st_size for path in folder.iterdir()) < 5e6
    classes, card = earmark.list_classes("starter"), (folder / "README.md").read_text(encoding="utf-8")
    assert len(classes) == 11
    assert all(f"`{name}`" in card for name in classes)


def test_its_accuracy_on_new_clips_holds_in_bfloat16(shared, tmp_path):
    """The clips are mixed from the validation recordings, but with another seed than those it was tuned on."""
    runpy.run_path(str(shared / "tools/make_scapes.py"))["render"](shared / "data/bank", tmp_path, "new", 200, {4}, 99)
    truth, audio = earmark.read_events(tmp_path / "metadata/new.tsv"), tmp_path / "audio/new"
    exact, rounded = (earmark.load(precision=own).detect(audio, all=True) for own in ("float32", "bfloat16"))
    figures = [earmark.evaluate(boxes, truth, metrics=["psds1"])["psds1"] for boxes in (exact, rounded)]
    assert min(figures) > 0.5


def test_it_finds_nothing_in_near_silence():
    hiss = np.random.default_rng(0).integers(-1, 2, 160_000).astype(np.int16)
    hum = 1e-3 * np.sin(2 * np.pi * 50 * np.arange(160_000) / 16_000)
    assert [len(earmark.detect(sound, sample_rate=16_000)) for sound in (hiss, hum)] == [0, 0]
