from dataclasses import replace

import numpy as np
import pytest

from earmark import EarmarkError, Events, Scores
from earmark.core.events import Span
from earmark.core.files import atomic


def test_scores_of_unequal_length_keep_their_own_time_axes():
    values = [np.full((2, 2), 0.1), np.array([[0.2, 0.3]]), np.full((3, 2), 0.4)]
    scores = Scores.from_arrays(values, classes="ab", edges=[[0, 1, 2], [0, 5], [0, 1, 3, 7]], recordings="xyz")
    chosen = scores.take([2, 1]).with_classes(["b"])
    assert (chosen.recordings, chosen.ends.tolist()) == (("z", "y"), [7, 5])
    assert chosen.edges_of(0).tolist() == [0, 1, 3, 7]
    assert chosen.values_of(1).tolist() == [[0.3]]
    assert Scores.join([scores.take([0]), scores.take([1, 2])]).edges.tolist() == scores.edges.tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"values": [[[0.1], [np.nan]]]}, "0, frame 2: the score of dog is NaN"),
        ({"edges": [0, 2, 1]}, "frame times must be numbers that increase"),
        ({"edges": [0, 1]}, "2 frames need 3 edges"),
        ({"edges": None}, "need a time axis"),
        ({"classes": ["dog", "cat"]}, "frame × 2 classes"),
        ({"recordings": ["a", "b"]}, "2 names for the scores of 1"),
    ],
)
def test_wrong_scores_are_named(options, cause):
    with pytest.raises(EarmarkError, match=cause):
        Scores.from_arrays(**{"values": [[[0.1], [0.2]]], "classes": ["dog"], "edges": [0, 1, 2]} | options)


def test_joined_events_are_sorted_and_keep_quiet_recordings():
    first = Events.from_rows([("a", 3, 4, "dog"), ("a", 1, 2, "dog")], recordings=["quiet", "a"], durations=[5, 6])
    joined = Events.join([first, Events.from_rows([("a", 2, 3, "cat")])])
    assert [event[:4] for event in joined] == [("a", 1, 2, "dog"), ("a", 2, 3, "cat"), ("a", 3, 4, "dog")]
    assert (joined.recordings, joined.durations.tolist()) == (("quiet", "a"), [5, 6])
    assert joined.with_classes(["cat"]).bounds.tolist() == [0, 0, 1]


def test_a_recording_is_reviewed_wherever_any_part_reviewed_it():
    whole = Events.from_rows([("a", 1, 2, "dog")])
    partly = replace(whole, reviewed={"a": [Span(0, 3)]})
    tagged = replace(Events.from_rows([], recordings=["a"]), tags={"a": frozenset({"dog"})})
    assert Events.join([whole, partly]).reviewed == {}
    assert Events.join([tagged, partly]).reviewed == {"a": [Span(0, 3)]}
    assert partly.take([0], names=["b"]).reviewed == {"b": [Span(0, 3)]}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_half():
        with atomic(tmp_path / "events.tsv") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "events.tsv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
