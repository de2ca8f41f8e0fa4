import pytest

from earmark import EarmarkError
from earmark.core.names import match_recordings


@pytest.mark.parametrize(
    ("wanted", "available", "expected"),
    [
        (["Y0_350.000_360.000.wav"], ["Y0_350.000_360", "Y0_350.000_360.000"], [1]),
        (["x.flac", "x.wav"], ["x.wav", "x.flac"], [1, 0]),
        (["x.WAV", "site\\y.wav"], ["site/y", "x"], [1, 0]),
        (["x.wav"], ["site/x.wav"], [0]),
        (["audio/a/x.wav", "audio/b/x.wav"], ["b/x.wav", "a/x.wav"], [1, 0]),
        (["a/x.wav"], ["b/x.wav"], [-1]),
        (["Gr\u00fcnfink.wav"], ["Gru\u0308nfink.wav"], [0]),
    ],
)
def test_names_of_one_recording_match(wanted, available, expected):
    assert match_recordings(wanted, available).tolist() == expected


def test_label_files_match_by_a_unique_stem():
    assert match_recordings(["raven/x", "a/y", "c/y"], ["a/y.wav", "site/x.wav"], by_stem=True).tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    ("wanted", "available"),
    [(["x"], ["a/x.wav", "b/x.wav"]), (["a/x", "b/x"], ["x.wav"]), (["raven/x"], ["a/x.wav", "b/x.wav"])],
)
def test_several_matches_are_an_error(wanted, available):
    with pytest.raises(EarmarkError, match="could be any of"):
        match_recordings(wanted, available, by_stem=True)
