from contextlib import ExitStack

import pytest

import earmark
from tests.review.pages import BOXES, LISTENER, WEAK_BOX, candidates_of, chromium, drawn, playwright, write_audio


@pytest.fixture(scope="module")
def browser():
    if chromium() is None:
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium())


@pytest.fixture(scope="session")
def audio(tmp_path_factory):
    return write_audio(tmp_path_factory.mktemp("audio #1"))


@pytest.fixture
def candidates():
    return candidates_of([*BOXES, WEAK_BOX])


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def visit(browser):
    """Opens an address in a new tab of one browser. No page may fail, or ask for anything from elsewhere."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 720}), []
    context.add_init_script(LISTENER)
    context.set_default_timeout(15_000)

    def open_tab(address):
        ours = ("data:", "blob:", address.partition("?")[0])
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(ours) or faults.append(request.url))
        page.goto(address)
        return drawn(page)

    yield open_tab
    context.close()
    assert not faults


@pytest.fixture
def single_file(visit, audio, tmp_path):
    def make(events, audio=audio, **options):
        earmark.report(events, audio=audio, output=tmp_path / "review.html", **options)
        return visit((tmp_path / "review.html").as_uri())

    return make


@pytest.fixture
def serve(audio, labels):
    """Starts a server, in place of any earlier one."""
    with ExitStack() as stack:

        def start(events=None, audio=audio, **options):
            stack.close()
            server = earmark.review(audio, events=events, output=labels, no_browser=True, wait=False, **options)
            return stack.enter_context(server)

        yield start


@pytest.fixture
def served(serve, visit):
    return lambda *events, **options: visit(serve(*events, **options).address)


@pytest.fixture(params=["single_file", "served"])
def either(request):
    """For what each kind of page has code of its own for."""
    return request.getfixturevalue(request.param)
