"""Score tables and `.npz` files."""

import numpy as np
import pandas as pd
import pytest

from earmark import EarmarkError, Scores, read_scores, write_scores
from earmark.formats.scores.files import holds_scores

CLEAN = "onset\toffset\tdog\t007\n0.0\t0.5\t0.1\t-inf\n0.5\t1.25\t0.3\t1e-05\n"
VALUES = [[0.1, -np.inf], [0.3, 1e-5]]


def folder_of(tmp_path, **tables):
    for name, text in tables.items():
        (tmp_path / f"{name}.tsv").write_bytes(text.encode())
    return tmp_path


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["scores", "scores.npz"])
def test_exact_round_trip(tmp_path, name, dtype):
    random = np.random.default_rng(0)
    lengths = [5, 1, 9]
    scores = Scores.from_arrays(
        [random.random((length, 3)).astype(dtype) ** 20 for length in lengths],
        classes=["NA", "Male speech, man speaking", 'Grün"fink'],
        edges=[np.cumsum(random.random(length + 1)) for length in lengths],
        recordings=["Y0_350.000_360.000", "a/x", "b/x"],
        durations=[10, 11, 12],
        clip_scores=random.random((3, 3)),
    )
    write_scores(scores, tmp_path / name)
    again = read_scores(tmp_path / name)
    kept = ["values", "edges", "bounds", "recordings", "classes"] + ["durations", "clip_scores"] * ("." in name)
    for field in kept:
        np.testing.assert_array_equal(getattr(again, field), getattr(scores, field), strict=True)
    assert holds_scores(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.rstrip(),
        CLEAN + "\n\n",
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\t", ";").replace(".", ","),
        ",007,dog,Start,End\n0,-inf,0.1,0,0.5\n1,0.00001,0.3,0.5,1.25\n",
    ],
)
def test_variations_among_clean_files(tmp_path, text):
    scores = read_scores(folder_of(tmp_path, a=CLEAN, b=text, c=CLEAN))
    assert (scores.classes, scores.values.tolist()) == (("dog", "007"), VALUES * 3)
    assert scores.edges.tolist() == [0, 0.5, 1.25] * 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.3", "nan"), r"b.tsv, row 3: the value of dog is missing or NaN"),
        (CLEAN.replace("\t1e-05", ""), r"b.tsv, row 3: the value of 007 is missing"),
        (CLEAN.replace("0.3", "high"), r"b.tsv, row 3: the dog 'high' is not a number"),
        (CLEAN.replace("\n0.5", "\n0.25"), r"b.tsv, row 3: the frame starts at 0.25"),
        (CLEAN.replace("dog", "cat"), "only one has cat, dog"),
        (CLEAN.splitlines()[0] + "\n", "b.tsv: there are no scores"),
        ("", "b.tsv"),
    ],
)
def test_faulty_tables(tmp_path, text, message):
    with pytest.raises(EarmarkError, match=message):
        read_scores(folder_of(tmp_path, a=CLEAN, b=text))


def test_data_frames(tmp_path):
    frame = pd.read_csv(folder_of(tmp_path, a=CLEAN) / "a.tsv", sep="\t")
    frames = {"a": frame, "b": frame[["007", "dog", "offset", "onset"]]}
    assert holds_scores(frames)
    assert read_scores(frames).values.tolist() == VALUES * 2


def test_event_tables_are_not_scores(tmp_path):
    for text in ("filename\tonset\toffset\tevent_label\na\t0\t1\t1\n", "start\tend\tlabel\n0\t1\t1\n", "0\t1\t1\n"):
        assert not holds_scores(folder_of(tmp_path, a=text))
    assert not holds_scores(folder_of(tmp_path, a="onset\toffset\tVogelart\n0\t1\twren\n"))


def test_rectangular_npz_and_its_faults(tmp_path):
    path = tmp_path / "a.npz"
    arrays = {"scores": np.float16([VALUES] * 2), "ids": ["a", "b"], "classes": [b"dog", b"cat"], "edges": [0, 1, 2]}
    np.savez(path, **arrays)
    scores = read_scores(path)
    assert (scores.classes, scores.edges_of(1).tolist(), scores.values.shape) == (("dog", "cat"), [0, 1, 2], (4, 2))
    for change, message in (
        ({"version": 2}, "a newer Earmark"),
        ({"ids": np.array(["a", "b"], object)}, "Python objects"),
        ({"edges": [0, 1]}, "need 3 edges"),
        ({"offsets": [0, 2, 4]}, "do not fit"),
    ):
        np.savez(path, **arrays | change)
        with pytest.raises(EarmarkError, match=f"a.npz: .*{message}"):
            read_scores(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(EarmarkError, match="not a whole"):
        read_scores(path)


def test_dcase_scores(shared):
    folder = shared / "data/dcase2023/scores"
    scores = read_scores(folder)
    table = pd.read_csv(folder / f"{scores.recordings[7]}.tsv", sep="\t", dtype=str)
    np.testing.assert_array_equal(scores.values_of(7), table[list(scores.classes)].map(float))


ARRAYS = {"scores": np.full((1, 2, 1), 0.5), "ids": ["a"], "classes": ["Gru\u0308n"], "edges": [0, 1, 2]}


def test_npz_with_split_accents_and_arrays_of_its_own(tmp_path):
    np.savez(tmp_path / "a.npz", **ARRAYS, settings={"epochs": 3})
    assert read_scores(tmp_path / "a.npz").classes == ("Grün",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": ARRAYS["scores"] * 1j}, "scores must hold real numbers"),
        ({"ids": [["a"]]}, "ids must be a list of names"),
        ({"ids": np.array([0x7FFFFFFF], "u4").view("U1")}, "can't decode"),
        ({"scores": [[0.5], [0.5]], "offsets": [0, 2.5]}, "do not fit the offsets"),
        ({"edges": [-1e308, 1, 2]}, "shorter than 49 days"),
        ({"durations": [np.nan]}, "a: the duration must be a positive number"),
        ({"clip_scores": [[np.nan]]}, "a: a clip score is NaN"),
    ],
)
def test_npz_with_a_wrong_array(tmp_path, change, message):
    np.savez(tmp_path / "a.npz", **ARRAYS | change)
    with pytest.raises(EarmarkError, match=message):
        read_scores(tmp_path / "a.npz")
