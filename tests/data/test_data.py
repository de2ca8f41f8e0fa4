import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import earmark
from earmark.config.presets import PRESETS
from earmark.core.events import Events, Span
from earmark.data.adaptation import adapted
from earmark.data.corpus import Corpus
from earmark.data.selection import draw_weights, hold_out, signatures
from earmark.data.settings import DataSource
from earmark.data.windows import LabelKind, Windows
from earmark.training.batches import Batches
from earmark.training.budget import EncodingTime, within_budget
from earmark.training.dataset import Dataset
from earmark.training.distributed import Processes
from earmark.training.recipe import Training, recipe_for
from earmark.training.starting_point import StartingPoint
from tests.data.sounds import TINY, write_recording, write_sounds

SMALL = PRESETS["small"]
RECIPES = Path(__file__).parents[2] / "recipes"
DECISIONS = "filename,onset,offset,event_label,reviewed_onset,reviewed_offset,reviewed_label\n"
RAVEN_HEADER = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\n"


def corpus_of(folder, **options):
    return Corpus.of([DataSource(audio=folder, labels=folder, **options)])


def dataset_of(folder, *changes, **options):
    recipe = recipe_for(None, source_options={"audio": folder, "labels": folder, **options}, changes=changes)
    return recipe, Dataset.of(recipe, StartingPoint(), Processes(torch.device("cpu")), folder / ".cache")


def test_audio_without_labels_is_unlabelled_and_an_empty_file_is_silence(tmp_path):
    for seed, name in enumerate(("a/x", "b/x", "c/x")):
        write_recording(tmp_path / f"{name}.wav", 10, seed=seed)
    (tmp_path / "a/x.txt").write_text("1\t2\tdog\n")
    (tmp_path / "b/x.txt").write_text("")
    windows = Windows.of(corpus_of(tmp_path).labels, SMALL)
    assert windows.kinds.tolist() == [LabelKind.STRONG, LabelKind.STRONG, LabelKind.UNLABELLED]
    targets, known = windows.frame_targets(0)
    assert targets.sum() * 0.064 == pytest.approx(1)
    assert np.flatnonzero(targets).tolist() == list(range(15, 32))
    assert known.all()


def test_labels_that_stop_early_must_be_explained(tmp_path):
    write_recording(tmp_path / "x.wav", 120, rate=1000)
    (tmp_path / "x.txt").write_text("1\t2\tdog\n12\t15\tdog\n")
    with pytest.raises(earmark.EarmarkError, match=r"x\.wav.*\n.*--labelled"):
        corpus_of(tmp_path).fit_for_training()
    assert (Windows.of(corpus_of(tmp_path, labelled="all").labels, SMALL).kinds == LabelKind.STRONG).all()
    windows = Windows.of(corpus_of(tmp_path, labelled="until-last").fit_for_training().labels, SMALL)
    assert windows.kinds.tolist() == [LabelKind.STRONG] * 2 + [LabelKind.UNLABELLED] * 11
    assert windows.frame_targets(1)[1].sum() * 0.064 == pytest.approx(15 - 9.984)


def test_a_rejected_box_is_a_negative_for_its_own_class_only():
    labels = Events.from_rows([("x", 1, 2, "cat")], classes=["cat", "dog"], durations=[30])
    windows = Windows.of(replace(labels, reviewed={"x": [Span(1, 2, "cat"), Span(4, 6, "dog")]}), SMALL)
    assert windows.kinds.tolist() == [LabelKind.STRONG, LabelKind.UNLABELLED, LabelKind.UNLABELLED]
    assert windows.frame_targets(0)[1].sum(axis=0) * 0.064 == pytest.approx([1, 2])


def test_exported_decisions_teach_only_their_own_boxes(tmp_path):
    rows = ""
    for index in range(4):
        write_recording(tmp_path / f"{index}.wav", 12, [(1, 2, 1000), (8, 9, 1000)], seed=index)
        rows += f'"{index}.wav",1,2,"dog",1,2,"dog"\n"{index}.wav",,,,4,5.5,"dog"\n"{index}.wav",,,,6,7,"owl"\n'
    (tmp_path / "review-decisions.csv").write_text(DECISIONS + rows)
    recipe, data = dataset_of(tmp_path, *TINY, "front_end.window_samples=160000", "training.all_labels=0")
    batch = Batches(data.training, recipe.training)(0)
    seconds = batch.frames_known.sum((1, 2)) * data.training.windows.frame_length
    assert seconds.tolist() == pytest.approx([2.5, 2.5, 0, 0], abs=1e-3)
    assert not batch.clips_known.any()
    assert [len(spans) for spans in data.validation.truth.reviewed.values()] == [3]
    options = {"audio": tmp_path, "labels": tmp_path / "review-decisions.csv", "output": tmp_path / "model"}
    assert earmark.train(**options, set=[*TINY, "training.steps=2", "training.all_labels=0"]).held_out[
        "per_class"
    ].keys() == {"dog"}


def test_accepted_boxes_alone_cannot_teach_a_class(tmp_path):
    write_recording(tmp_path / "x.wav", 10)
    (tmp_path / "decisions.csv").write_text(DECISIONS + "x,1,2,dog,1,2,dog\nx,3,4,cat,3,4,cat\nx,,,,5,6,cat\n")
    with pytest.raises(earmark.EarmarkError, match="never say where dog is absent"):
        dataset_of(tmp_path)
    assert [problem.detail for problem in earmark.check(audio=tmp_path, labels=tmp_path) if problem.serious] == ["dog"]


def test_a_late_decision_does_not_make_the_audio_before_it_silence(tmp_path):
    write_recording(tmp_path / "x.wav", 300, rate=1000)
    (tmp_path / "x.txt").write_text("1\t2\tdog\n12\t15\tdog\n")
    (tmp_path / "decisions.csv").write_text(DECISIONS + "x.wav,290,291,dog,290,291,dog\nx.wav,,,,100,101,dog\n")
    with pytest.raises(earmark.EarmarkError, match="--labelled"):
        corpus_of(tmp_path).fit_for_training()
    labels = corpus_of(tmp_path, labelled="until-last").labels
    assert len(labels) == 3
    assert list(labels.reviewed.values()) == [[Span(0, 15), Span(100, 101, "dog"), Span(290, 291, "dog")]]


def test_copies_of_a_recording_are_held_out_together(tmp_path):
    for index in range(20):
        write_recording(tmp_path / f"{index}.wav", 3, rate=1000, seed=index % 10)
        (tmp_path / f"{index}.txt").write_text("1\t2\tdog\n")
    windows = Windows.of(corpus_of(tmp_path).labels, SMALL)
    training, held = (
        {int(Path(windows.labels.recordings[owner]).stem) % 10 for owner in side.owners}
        for side in hold_out(windows, signatures(windows))
    )
    assert (len(training), len(held)) == (8, 2)


def test_what_the_starting_model_has_heard_is_held_out_only_as_a_last_resort(caplog):
    windows = Windows.of(Events.from_rows([(f"r{n}", 3, 4, "dog") for n in range(20)], durations=[9] * 20), SMALL)
    known = {owner: str(owner) for owner in range(20)}
    assert hold_out(windows, known, [str(owner) for owner in range(17)])[1].owners.tolist() == [17, 18, 19]
    assert not caplog.text
    assert len(hold_out(windows, known, known.values())[1]) == 4
    assert "flatter" in caplog.text


def test_whole_recordings_are_held_out_with_every_class_on_both_sides():
    rows = [(f"r{index}", 3, 4, "common") for index in range(40)] + [("r3", 12, 13, "rare"), ("r9", 12, 13, "rare")]
    training, held = hold_out(Windows.of(Events.from_rows([*rows, ("r5", 1, 2, "once")], durations=[29.9] * 40), SMALL))
    assert not set(training.owners) & set(held.owners)
    assert len(training) + len(held) == 120
    assert 0.15 < len(held) / 120 < 0.25
    assert set(training.presence[1]) == {0, 1, 2}
    assert {held.labels.classes[label] for label in held.presence[1]} == {"common", "rare"}


def test_one_recording_is_split_in_time_and_judged_only_where_it_is_held_out():
    labels = Events.from_rows([("x", start, start + 1, "dog") for start in range(2, 600, 7)], durations=[600])
    training, held = hold_out(Windows.of(labels, SMALL))
    assert not set(training.numbers) & set(held.numbers)
    reviewed = sum(span.offset - span.onset for span in held.truth().reviewed["x"])
    assert reviewed == pytest.approx(len(held) * 9.984)
    assert 0.15 < reviewed / 600 < 0.25


def test_rare_classes_are_drawn_more_often_and_empty_windows_less():
    rows = [("x", 10 * index + 4, 10 * index + 5, "common" if index else "rare") for index in range(17)]
    weights = draw_weights(Windows.of(Events.from_rows(rows, durations=[10_000]), SMALL))
    assert weights[0] == pytest.approx(4 * weights[1])
    assert weights[17:].sum() / weights.sum() == pytest.approx(1 / 3)


@pytest.mark.parametrize("with_frequencies", [True, False])
@pytest.mark.parametrize(
    ("rate", "hz", "length", "expected_rate", "longest_frame"),
    [(48_000, 900, 0.5, 16_000, 0.064), (32_000, 9000, 0.15, 32_000, 0.064), (256_000, 90_000, 0.006, 256_000, 0.004)],
)
def test_the_front_end_follows_the_events(tmp_path, with_frequencies, rate, hz, length, expected_rate, longest_frame):
    write_recording(tmp_path / "x.wav", 4, [(1, 1 + length, hz), (3, 3 + length, hz)], rate)
    if with_frequencies:
        rows = (f"{n}\tSpectrogram 1\t1\t{n}\t{n + length}\t{hz * 0.8}\t{hz * 1.2}\tcall\n" for n in (1, 3))
        (tmp_path / "x.Table.1.selections.txt").write_text(RAVEN_HEADER + "".join(rows))
    else:
        (tmp_path / "x.txt").write_text("".join(f"{n}\t{n + length}\tcall\n" for n in (1, 3)))
    architecture = adapted(SMALL, corpus_of(tmp_path))
    assert architecture.sample_rate == expected_rate
    assert architecture.front_end.low_hz < hz < architecture.front_end.high_hz
    assert longest_frame / 2 <= architecture.frame_samples / expected_rate <= longest_frame


@pytest.fixture
def long_recordings(tmp_path):
    for index in range(5):
        events = [(start, start + 0.5, 1000) for start in np.arange(1 + index / 7, 20, 3)]
        write_recording(tmp_path / f"{index}.flac", 21, events, rate=22_050, seed=index)
        (tmp_path / f"{index}.txt").write_text("".join(f"{onset}\t{offset}\tbeep\n" for onset, offset, _ in events))
    write_recording(tmp_path / "unlabelled.wav", 60)
    return tmp_path


def test_cached_features_line_up_with_their_targets(long_recordings):
    _, data = dataset_of(long_recordings, *TINY)
    strong = data.training[data.training.windows.kinds == LabelKind.STRONG]
    assert len(strong) == 4 * 11
    for window, mel in enumerate(strong.inputs(slice(None)).mel.numpy()):
        targets, loudest = strong.windows.frame_targets(window)[0][:, 0], mel.max(axis=1)[1::2]
        if targets.max() == 1:
            assert (loudest[targets == 1] > 50).all()
            assert (loudest[np.convolve(targets, [1, 1, 1], "same") == 0] < 10).all()


def test_unlabelled_audio_keeps_to_its_disk_budget(long_recordings):
    _, data = dataset_of(long_recordings, *TINY, "training.unlabelled_gb=1e-5")
    assert 0 < data.training.inputs(data.training.windows.kinds == LabelKind.UNLABELLED).mel.nbytes <= 10_000


def test_encoding_keeps_to_a_third_of_a_time_limit_and_takes_labelled_audio_first():
    labels = Events.from_rows([("x", 1, 2, "dog")], recordings=["x", "y"], durations=[4000, 40_000])
    windows = Windows.of(replace(labels, reviewed={"y": []}), SMALL)
    for seconds, strong in ((1.0, 225), (0.1, 401)):
        settings = Training(minutes=15, batch=(8, 4, 4))
        training, held = within_budget(
            windows, windows[:100], settings, window_bytes=1, on_cpu=True, encoding=EncodingTime(frozen=seconds)
        )
        assert (len(training) + len(held)) * seconds == pytest.approx(300, abs=1)
        assert (training.kinds == LabelKind.STRONG).sum() == strong


def test_damaged_audio_is_named_also_when_the_cache_is_used_again(long_recordings, caplog):
    (long_recordings / "0.flac").write_bytes((long_recordings / "0.flac").read_bytes()[:9000])
    for _ in range(2):
        caplog.clear()
        dataset_of(long_recordings, *TINY)
        assert "0.flac" in caplog.text


def test_processes_share_out_each_batch_and_keep_its_mix(long_recordings):
    recipe, data = dataset_of(long_recordings, *TINY, "training.balance=false")
    whole = Batches(data.training, recipe.training)(3).mel
    first, second = (Batches(data.training, recipe.training, rank=rank, processes=2) for rank in range(2))
    assert first.sizes == (2, 0, 1)
    assert torch.equal(torch.cat([first(3).mel, second(3).mel])[[0, 1, 3, 4, 2, 5]], whole)


@pytest.mark.parametrize("path", sorted(RECIPES.rglob("*.toml")), ids=lambda path: path.stem)
def test_every_recipe_is_valid(path):
    recipe = recipe_for(path, source_options={}, root="root")
    assert recipe.preset in PRESETS
    assert all(source.audio[0].parts[0] == "root" for source in recipe.data.values())


@pytest.mark.parametrize("name", ["crnn", "mdfd", "abc-mdfd"])
def test_the_papers_recipes_run_for_their_epochs_unless_another_length_is_given(name):
    def lengths(**options):
        settings = recipe_for(RECIPES / f"desed/{name}.toml", source_options={}, **options).training
        return settings.steps, settings.epochs, settings.minutes

    assert lengths() == (None, 200, None)
    assert lengths(changes=["training.steps=5", "boxing.median_frames.steps=3"]) == (5, None, None)
    assert lengths(minutes=3) == (None, None, 3)
    with pytest.raises(earmark.EarmarkError, match="only one of steps and epochs"):
        lengths(changes=["training={steps=5, epochs=2}"])


def test_a_recipes_encoder_files_lie_with_its_data():
    recipe = recipe_for(
        RECIPES / "desed/abc.toml", source_options={}, root="root", changes=['encoders=["a.pt", "beats", "b/c"]']
    )
    assert recipe.encoders == (str(Path("root/a.pt")), "beats", "b/c")


def test_test_data_without_times_is_refused_before_training(scapes, tmp_path):
    test = f"data.test={{audio='{scapes}/weak/audio', labels='{scapes}/weak/tags.tsv', role='test'}}"
    with pytest.raises(earmark.EarmarkError, match="need timed labels"):
        earmark.train(audio=scapes / "strong/audio", labels=scapes / "strong/labels.tsv", set=[test], output=tmp_path)
    assert not list(tmp_path.iterdir())


def test_check_finds_each_kind_of_problem(tmp_path, cli):
    for index, name in enumerate(["train/good", "train/copied", "train/cut"]):
        write_recording(tmp_path / f"{name}.flac", 2, seed=index)
    whole = (tmp_path / "train/cut.flac").read_bytes()
    (tmp_path / "train/cut.flac").write_bytes(whole[:9000] + whole[15_000:])  # a hole, which only decoding shows
    (tmp_path / "train/broken.wav").write_text("not audio")
    (tmp_path / "held").mkdir()
    soundfile.write(tmp_path / "held/other.wav", *soundfile.read(tmp_path / "train/copied.flac"))
    rows = ["good.flac,0,1,dog", "good.flac,1.5,2.5,Dog", "good.flac,7,8,dog", "gone.wav,0,1,dog", "cut.flac,0,1,dog"]
    (tmp_path / "train.csv").write_text("\n".join(["filename,onset,offset,event_label", *rows]))
    (tmp_path / "held.csv").write_text("filename,onset,offset,event_label\nother.wav,0,1,dog\n")
    (tmp_path / "recipe.toml").write_text(
        'data.a = {audio = "train", labels = "train.csv"}\n'
        'data.b = {audio = "held", labels = "held.csv", role = "validation"}'
    )
    found = [(problem.kind, problem.detail) for problem in earmark.check(tmp_path / "recipe.toml")]
    expected = [
        ("missing audio", "gone.wav"),
        ("unreadable audio", "broken.wav"),
        ("events that reach past", "Dog from 1.5 to 2.5 s of 2 s"),
        ("events outside", "dog from 7 to 8 s"),
        ("differ only in case", "'Dog', 'dog'"),
        ("under 10 events", "Dog: 1"),
        ("under 10 events", "dog: 3"),
        ("unreadable audio", "cut.flac"),
        ("in two splits", "other.wav (validation)"),
    ]
    for (kind, detail), (expected_kind, expected_detail) in zip(found, expected, strict=True):
        assert expected_kind in kind
        assert expected_detail in detail
    assert cli("check", tmp_path / "recipe.toml").status == 1


def test_check_passes_a_sound_data_set(scapes, cli):
    result = cli("check", "--audio", scapes / "strong/audio", "--labels", scapes / "strong/labels.tsv")
    assert (result.status, result.out) == (0, "Nothing stands in the way of training.\n")


def test_synth_labels_are_where_the_sounds_are(tmp_path, cli):
    sounds = write_sounds(tmp_path / "sounds")
    shutil.rmtree(sounds / "hiss")
    write_recording(sounds / "room/tone.wav", 1, rate=8000)
    command = [
        "synth",
        sounds,
        "--backgrounds",
        sounds / "room",
        "--clips=4",
        "--duration=4",
        "--snr",
        "30",
        "30",
        "-o",
    ]
    assert cli(*command, tmp_path / "out").status == 0
    labels = earmark.read_events(tmp_path / "out/labels.tsv")
    assert labels.classes == ("beep",)
    for name in labels.recordings:
        level = np.abs(soundfile.read(tmp_path / "out/audio" / name)[0]).reshape(-1, 160).mean(axis=1)
        labelled = np.zeros(400, bool)
        for event in (event for event in labels if event.filename == name):
            labelled[round(event.onset * 100) : round(event.offset * 100)] = True
        assert np.mean((level > level.max() / 4) == labelled) > 0.98
    assert "already exists" in cli(*command, tmp_path / "out").err
    cli(*command, tmp_path / "again")
    assert (tmp_path / "again/labels.tsv").read_text() == (tmp_path / "out/labels.tsv").read_text()
