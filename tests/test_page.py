"""The pages of a batch and their index, as Chromium shows them."""

import os
import shutil

import numpy as np
import pytest
from browsers import chromium
from PIL import Image

from sceneparse.cli import main

AWKWARD = "<img src=x onerror=alert(1)> \"a\" & 'b' $title #1 50% é"


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page raises, or asks for anything but local files."""
    faults = []

    def opened(source):
        page = browser.new_page(offline=True)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or faults.append(sent.url))
        page.goto(source.as_uri())
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert faults == []


def test_a_batch_lists_doubts_first_and_names_stay_text(visit, photo, tmp_path):
    (photos := tmp_path / "private" / "photos").mkdir(parents=True)
    shutil.copy(photo, photos / f"{AWKWARD}.jpg")
    (photos / "broken.jpg").write_text("no picture")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)).save(photos / "noise.png")
    assert main(["parse", str(photos), "-o", str(tmp_path / "out"), "--html", "--jobs", "1"]) == 1

    page = visit(tmp_path / "out" / "index.html")
    assert page.locator("h3").all_text_contents() == ["noise.png", "broken.jpg", f"{AWKWARD}.jpg"]
    assert "private" not in page.content()
    page.wait_for_function("[...document.images].every(image => image.naturalWidth)")
    page.click("a >> nth=1")
    assert page.text_content("h1") == page.title() == f"{AWKWARD}.jpg" and page.locator("img").count() == 0
    doubted = visit(tmp_path / "out" / "noise.html")
    assert doubted.locator(".doubt").count() and "not to be trusted" in doubted.inner_text(".figures")


def test_the_index_replaces_only_itself(tmp_path, capfd):
    for name in ("a.jpg", os.fsdecode(b"caf\xe9.jpg")):
        (tmp_path / name).write_text("no picture")
    (out := tmp_path / "out").mkdir()
    (out / "index.html").write_text("mine")
    for _ in range(2):
        main(["parse", str(tmp_path), "-o", str(out), "--html", "--jobs", "1"])
    (index,) = out.glob("index-*.html")
    assert (out / "index.html").read_text() == "mine" and "caf?.jpg" in index.read_text()
    assert str(index) in capfd.readouterr().out
