"""Playing, saving and importing in Firefox and WebKit, where they and their WebDriver servers are installed."""

import os
import shutil
import subprocess
from contextlib import ExitStack

import pytest

import earmark
from tests.review.pages import LISTENER

webdriver = pytest.importorskip("selenium.webdriver")
WebDriverWait = pytest.importorskip("selenium.webdriver.support.wait").WebDriverWait

MARKS = "[...document.querySelectorAll('.row span:last-child')].map((mark) => mark.textContent || '.').join('')"


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not on the PATH")


def firefox(_):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox", "firefox-esr")
    options.add_argument("-headless")
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


def webkit(stack):
    """WebKitGTK has no headless mode, so it gets a screen of its own."""
    driver, command = program("WebKitWebDriver"), [program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x900x24"]
    screen = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(screen.terminate)
    environment = os.environ | {"DISPLAY": f":{screen.stdout.readline().strip()}"}
    return webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), webdriver.WebKitGTKService(driver, env=environment))


@pytest.fixture(scope="module", params=[firefox, webkit])
def driver(request):
    with ExitStack() as stack:
        driver = stack.enter_context(request.param(stack))
        driver.set_window_size(1280, 800)
        yield driver


@pytest.mark.parametrize("kind", ["served", "single file"])
def test_playing_saving_and_importing(driver, kind, serve, candidates, audio, labels, tmp_path):
    def until(condition):
        WebDriverWait(driver, 20, 0.05).until(lambda _: driver.execute_script(f"return {condition}"), condition)

    earmark.report(candidates, audio=audio, output=tmp_path / "review.html")
    driver.get(serve(candidates).address if kind == "served" else (tmp_path / "review.html").as_uri())
    until("document.querySelector('#view[data-rate=\"16000\"]')")
    driver.execute_script(LISTENER)
    driver.find_element("id", "accept").click()
    until("heard.length === 1")
    loud = "heard[0].buffer.getChannelData(0).findIndex((sample) => sample > 0.15) / 16000"
    assert driver.execute_script(f"return {loud}") == pytest.approx(0.2, abs=0.005)

    (theirs := tmp_path / "theirs.csv").write_text(
        "filename,onset,offset,event_label,reviewed_onset,reviewed_offset,reviewed_label\nb/x.wav,,,,95,96,dog\n"
    )
    driver.execute_script("document.getElementById('file').hidden = false")
    driver.find_element("id", "file").send_keys(str(theirs))
    until(f"{MARKS} === '✓.✗' && document.querySelector('#saved.saved')")
    driver.refresh()
    until(f"{MARKS} === '✓.✗'")
    if kind == "served":
        assert set(earmark.read_events(labels).reviewed) == {"a/x.wav", "b/x.wav"}
