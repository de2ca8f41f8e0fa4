import pytest

import earmark
from earmark.audio.files import find_audio


@pytest.fixture
def linked(tmp_path):
    """A folder that holds a link to a site elsewhere, which holds a link back."""
    season, site = tmp_path / "season", tmp_path / "site"
    season.mkdir()
    site.mkdir()
    (site / "dawn.wav").touch()
    (site / "dawn.txt").write_text("1\t2\tdog\n")
    try:
        (season / "north").symlink_to(site, target_is_directory=True)
        (site / "loop").symlink_to(season, target_is_directory=True)
    except OSError:
        pytest.skip("this account cannot make links")
    return season


def test_audio_and_labels_are_both_found_once_behind_links(linked):
    assert list(find_audio(linked)) == ["north/dawn.wav"]
    assert [event[:4] for event in earmark.read_events(linked)] == [("north/dawn", 1, 2, "dog")]
