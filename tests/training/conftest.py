import pytest

import earmark
from tests.training.sounds import write_sounds


@pytest.fixture(scope="session")
def scapes(tmp_path_factory):
    """Two-second soundscapes in four sets, each with `audio/` and `labels.tsv`. `weak` also has `tags.tsv`."""
    root = tmp_path_factory.mktemp("scapes")
    sounds = write_sounds(root / "sounds")
    for seed, (name, clips) in enumerate({"strong": 60, "weak": 12, "unlabelled": 12, "test": 20}.items()):
        labels = earmark.synth(sounds, output=root / name, clips=clips, duration=2, events=(1, 2), seed=seed)
        if name == "weak":
            tags = {
                name: {event.event_label for event in labels if event.filename == name} for name in labels.recordings
            }
            rows = "".join(f"{name}\t{','.join(sorted(own))}\n" for name, own in tags.items())
            (root / "weak/tags.tsv").write_text("filename\tevent_labels\n" + rows)
    return root
