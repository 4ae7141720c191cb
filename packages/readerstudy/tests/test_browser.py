"""A whole study in headless Chromium, against the real command."""

import shutil

import numpy as np
import pytest
from PIL import Image

from readerstudy.ratings import read_answers
from readerstudy.store import open_store

COMMENT = '=1+1 <img src=x onerror="document.title=1"> "é"'
GREY, LEARNING = 100, 3
_PIXEL = """([across, down]) => {
    const canvas = document.getElementById("main");
    return [...canvas.getContext("2d").getImageData(across * canvas.width, down * canvas.height, 1, 1).data];
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on the PATH; .ci/run installs it")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", offline])


def reach(page, position):
    page.wait_for_selector(f"body[data-position='{position}']", state="attached")
    if page.locator("#help").is_visible():
        page.keyboard.press("Enter")
    return position


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def check_the_viewer(page):
    """On a grey image with a red overlay on its right half."""

    def pixel(across):
        return page.evaluate(_PIXEL, [across, 0.5])

    assert pixel(0.3) == [GREY, GREY, GREY, 255]
    assert pixel(0.7)[1] == pytest.approx(0.3 * GREY, abs=2)
    press(page, "[", "[")
    assert pixel(0.7)[1] == pytest.approx(0.5 * GREY, abs=2)
    press(page, "ArrowLeft", "ArrowLeft", "ArrowLeft")
    assert pixel(0.45)[1] < GREY
    press(page, "r", "o")
    assert pixel(0.7)[1] == GREY
    press(page, *["Shift+ArrowLeft"] * 5, "Shift+ArrowUp")
    assert pixel(0.7)[1] == round(((GREY - 117.5) / 205 + 0.5) * 255)
    press(page, "r", *"----")
    assert (pixel(0.1)[3], pixel(0.45)[3]) == (0, 255)
    page.mouse.move(200, 300)
    page.mouse.down()
    page.mouse.move(200, 20)
    page.mouse.up()
    assert pixel(0.45)[3] == 0


def read_to_the_end(page, position, choose):
    while page.locator("#finished").is_hidden():
        for question in page.locator(".question").all():
            choose(question)
        press(page, "Enter")
        position = reach(page, position + 1)


def test_two_readers_complete_a_study_through_a_kill_of_the_server(browser, folder, start_server):
    red = np.zeros((32, 32, 4), np.uint8)
    red[:, 16:] = (255, 0, 0, 255)
    for image in (folder / "images").iterdir():
        Image.new("L", (32, 32), GREY).save(image)
        for method in (folder / "explanations").iterdir():
            Image.fromarray(red).save(method / image.name)
        (folder / "explanations/Worded" / f"{image.stem}.txt").write_text("<b>dark</b>")
    shutil.rmtree(folder / "masks")
    server, page = start_server(folder), browser.new_page(viewport={"width": 1000, "height": 640})
    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))

    page.goto(server.readers[0])
    reach(page, 0)
    check_the_viewer(page)
    seen = set()
    for position in range(LEARNING):
        assert page.inner_text("#facts").startswith("Truth")
        seen.add((page.text_content("#text"), page.locator("#second").is_visible()))
        press(page, "Enter")
        reach(page, position + 1)
    assert seen == {("", True), ("", False), ("<b>dark</b>", False)}

    press(page, "Enter")
    assert "every question" in page.inner_text("#message")
    press(page, "y", "c")
    page.keyboard.insert_text(COMMENT)
    server.process.kill()
    server.process.wait()
    press(page, "Escape", "Enter")
    page.wait_for_selector("#message:has-text('cannot be reached')")
    assert start_server(folder, server.port).readers == server.readers
    press(page, "Enter")
    reach(page, LEARNING + 1)
    page.reload()
    read_to_the_end(page, reach(page, LEARNING + 1), lambda question: press(page, "y", "4"))
    page.goto(server.readers[1])
    read_to_the_end(page, reach(page, 0), lambda question: question.locator("button").first.click())

    page.goto(server.organiser)
    assert "14 of 14 cases" in page.inner_text("body")
    assert page.inner_text(".comment") == COMMENT
    assert not faults
    assert all(url.startswith(f"http://127.0.0.1:{server.port}/") and "blob" not in url for url in requests)
    table = read_answers(folder).table
    assert table.groupby("reader")[["answer", "usefulness"]].mean().to_numpy().tolist() == [[1, 4], [0, 1]]
    assert table["comment"].tolist() == [COMMENT, *[""] * 7]
    with open_store(folder) as store:
        assert [answer.seconds > 0 for answer in store.answers() if answer.given] == [True] * 14
