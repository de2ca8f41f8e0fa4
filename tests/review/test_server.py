"""Whom the server answers, with what, and which files it writes."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest

import earmark
from earmark.core.events import Span
from tests.review.pages import RATE

SOUND = "/sound?recording=0&start=1&stop=2"
HEADER = "filename,onset,offset,event_label,reviewed_onset,reviewed_offset,reviewed_label\n"


def ask(server, path, body=None, token=None, **headers):
    address = urlsplit(server.address)
    connection = HTTPConnection(address.hostname, address.port)
    query = address.query if token is None else f"token={token}" * bool(token)
    connection.request("POST" if body else "GET", f"{path}{'&' if '?' in path else '?'}{query}", body, headers)
    with connection.getresponse() as response:
        answer = response.status, response.read()
    connection.close()
    return answer


def adding(server, *rows):
    version = json.loads(ask(server, "/decisions")[1])["version"]
    return json.dumps({"version": version, "remove": [], "add": rows})


def accepted(label, name="a/x.wav"):
    return [name, 1, 2, label, None, None, 1, 2, label, None]


@pytest.mark.parametrize(
    "wrong",
    [
        {"token": ""},
        {"token": "guess"},
        {"token": "%C3%A9"},
        {"Host": "example.org"},
        {"Host": "127.0.0.1:1"},
        {"Origin": "http://example.org"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_a_request_needs_the_token_the_host_and_the_origin(serve, labels, wrong):
    server = serve()
    assert urlsplit(server.address).hostname == "127.0.0.1"
    requests = [
        ("/", None),
        ("/boxes", None),
        (SOUND, None),
        ("/decisions", None),
        ("/decisions", adding(server, accepted("dog"))),
    ]
    assert {ask(server, *request, **wrong)[0] for request in requests} == {403}
    assert not len(earmark.read_events(labels))
    assert {ask(server, *request, Origin=server.address.partition("/?")[0])[0] for request in requests} == {200}


def test_only_the_given_recordings_are_served(serve, audio):
    server = serve({"a/x.wav": [], "b/x.wav": [(1.0, 2.0, "dog")]}, audio=audio / "a")
    assert len(np.frombuffer(ask(server, SOUND)[1], "<f4")) == RATE
    for recording, status in [(1, 404), (-1, 404), ("../b/x.wav", 400)]:
        assert ask(server, f"/sound?recording={recording}&start=0&stop=1")[0] == status
    assert {ask(server, path)[0] for path in ("/../b/x.wav", "/x.wav", "/labels.csv")} == {404}
    assert {ask(server, f"/sound?recording=0&start={start}&stop=1")[0] for start in ("nan", "-1", "1e99")} == {400}


@pytest.mark.parametrize("label", ["=1+1", "<b>x</b>", "007", "NA", 'a, "b"', "'=x", "-1.5", "Grünfink"])
def test_a_label_stays_text(serve, labels, label):
    server = serve()
    assert ask(server, "/decisions", adding(server, accepted(label)))[0] == 200
    assert list(earmark.read_events(labels)) == [("a/x.wav", 1, 2, label, None)]
    assert ",=" not in labels.read_text("utf-8")
    assert json.loads(ask(serve(), "/decisions")[1])["rows"] == [accepted(label)]


@pytest.mark.parametrize(
    "row", [["a/x.wav", 1], accepted(""), accepted("\0"), accepted("dog", ""), ["a/x.wav", "x", *accepted("dog")[2:]]]
)
def test_a_faulty_change_is_refused(serve, labels, row):
    server = serve()
    before = labels.read_bytes()
    assert (ask(server, "/decisions", adding(server, row))[0], labels.read_bytes()) == (422, before)


def test_a_recording_that_counted_in_full_still_does_after_its_first_span(serve, labels):
    labels.write_text(HEADER + "a/x.wav,5,6,dog,,,\n")
    server = serve()
    ask(server, "/decisions", adding(server, accepted("dog")))
    assert any(
        span.onset == 0 and span.offset > 8 and not span.label
        for span in earmark.read_events(labels).reviewed["a/x.wav"]
    )


def test_a_review_goes_on_in_one_of_its_folders(serve, visit, audio, labels):
    labels.write_text(HEADER + "a/x.wav,1,2,dog,1,2,dog\nb/x.wav,5,6,owl,5,6,owl\n")
    page = visit(serve(audio=audio / "a").address)
    assert page.locator(".row .label").all_inner_texts() == ["dog"]
    page.keyboard.press("v")
    page.wait_for_selector("#saved.saved")
    assert earmark.read_events(labels).reviewed == {
        "a/x.wav": [Span(1, 2, "dog"), Span(0, 8)],
        "b/x.wav": [Span(5, 6, "owl")],
    }


def test_events_find_audio_that_has_moved(serve):
    server = serve({"another disk/b/x.wav": [(1.0, 2.0, "dog")]})
    assert np.frombuffer(ask(server, "/boxes")[1], "<f8", 2).tolist() == [1, 2]


def test_only_a_review_is_resumed_and_none_is_ever_replaced(serve, labels):
    labels.write_text(text := "filename,onset,offset,event_label\na/x.wav,1,2,dog\n")
    with pytest.raises(earmark.EarmarkError, match="--overwrite"):
        serve()
    with pytest.raises(earmark.EarmarkError, match="also an input"):
        serve(labels, overwrite=True)
    assert labels.read_text() == text
    serve(overwrite=True)
    assert not len(earmark.read_events(labels))
    labels.write_text(text := HEADER + "a/x.wav,2,1,dog,1,2,dog\n")
    with pytest.raises(earmark.EarmarkError, match="row 2"):
        serve(overwrite=True)
    assert labels.read_text() == text


def test_a_command_that_cannot_start_says_why_and_writes_nothing(serve, cli, audio, labels, tmp_path):
    port, other = urlsplit(serve().address).port, tmp_path / "other.csv"
    (events := tmp_path / "events.csv").write_text("filename,onset,offset,event_label\ny.wav,1,2,dog\n")
    for options, cause in [
        (["-o", labels], "another run is writing"),
        (["-o", other, "--port", port], f"port {port} cannot be used"),
        (["-o", other, "--port", 70_000], "port 70000 cannot be used"),
        (["-o", other, "--events", events], "the events are of y.wav"),
        (["-o", other.with_suffix(".json")], "must end in .csv or .tsv"),
    ]:
        status, _, err = cli("review", audio, "--no-browser", *options)
        assert (status, cause in err, list(tmp_path.glob("other*"))) == (1, True, []), err
