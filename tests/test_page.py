"""The scene's page and a batch's index, as Chromium shows them."""

import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image

import sceneparse
from sceneparse.cli import main
from sceneparse.export.style import anchor

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
AWKWARD = "<img src=x onerror=alert(1)> \"a\" & 'b' $title #1 50% é"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a file or HTML text. The test fails if the page raises, or asks for anything but local files."""
    faults = []

    def opened(source, width=1280, height=800, **device):
        if isinstance(source, str):
            (tmp_path / "page.html").write_text(source, encoding="utf-8")
            source = tmp_path / "page.html"
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True, **device)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or faults.append(sent.url))
        page.goto(source.as_uri())
        return page

    yield opened
    for context in browser.contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="module")
def html(scene):
    return scene.to_html()


def on_screen(page, pixel):
    script = """([x, y]) => {
        const place = new DOMPoint(x, y).matrixTransform(document.querySelector("#pixels").getScreenCTM());
        return [place.x, place.y];
    }"""
    return page.evaluate(script, [float(value) for value in pixel])


def lit(page, view):
    return set(page.locator(f"#{view} .lit[data-key]").evaluate_all("all => all.map(one => one.dataset.key)"))


def measured(page, pixels):
    for pixel in pixels:
        page.mouse.click(*on_screen(page, pixel))
    return float(page.inner_text("#distance").split()[0])


def distance(scene, a, b):
    return np.linalg.norm(scene.point_at(*a) - scene.point_at(*b))


def model(page):
    """What the canvas holds, as RGBA, once it has caught up."""
    page.wait_for_selector("[data-drawn]")
    script = """async () => {
        await new Promise(requestAnimationFrame);
        const picture = await new Promise((done) => document.querySelector("canvas").toBlob(done));
        return [...new Uint8Array(await picture.arrayBuffer())].join();
    }"""
    return np.array(Image.open(io.BytesIO(bytes(map(int, page.evaluate(script).split(","))))), int)


def test_a_thing_lights_up_in_every_view(visit, html, scene, room):
    page, top = visit(html), scene.surface_at(*room.pixel(-0.4, 0.8, -1.35))
    key, thing, unlit = f"s{top.id}", f"o{top.object}", model(page)
    assert (unlit[..., 3] > 0).mean() > 0.1

    page.mouse.move(*on_screen(page, anchor(top)))
    assert (lit(page, "photo"), lit(page, "graph"), lit(page, "plan")) == ({key}, {key, thing}, {thing})
    assert page.text_content("#card h2") == f"{top.name} #{top.id}"
    assert float(page.inner_text("#card dd >> nth=0").split()[0]) == pytest.approx(top.area, abs=0.006)
    neighbours = page.locator("#card button[data-key]").evaluate_all("all => all.map(one => one.dataset.key)")
    assert set(neighbours) == {f"s{other}" for other in scene.graph[top.id]}
    assert 0 < (model(page) != unlit).any(-1).mean() < 0.05

    page.hover(f"#graph [data-key=s{scene.floor.id}]")
    assert (lit(page, "photo"), lit(page, "plan")) == ({f"s{scene.floor.id}"}, {"f0"})
    page.hover(f"#plan [data-key={thing}]")
    assert lit(page, "photo") == {f"s{number}" for number in scene.objects[top.object].surfaces}
    page.hover("h1")
    assert lit(page, "photo") == set()


def test_two_clicks_measure_the_cupboard(visit, html, room):
    page = visit(html)
    assert measured(page, [room.pixel(x, 0.4, -1.0) for x in (-0.9, 0.1)]) == pytest.approx(1, abs=0.03)
    ends = page.locator("#plan-marks line").evaluate("line => line.getTotalLength()")
    assert ends / float(page.get_attribute("#plan svg", "data-scale")) == pytest.approx(1, abs=0.03)


def test_the_keyboard_does_it_all(visit, html, scene):
    page = visit(html)
    page.focus("#photo .view")
    for key in ("Enter", *["ArrowLeft"] * 10, *["ArrowDown"] * 5, "Enter"):
        page.keyboard.press(key)
    expected = distance(scene, (239.5, 179.5), (119.5, 239.5))
    assert float(page.inner_text("#distance").split()[0]) == pytest.approx(expected, abs=0.006)
    page.keyboard.press("Escape")
    assert page.locator("#marks line").count() == 0

    page.focus("#model .view")
    before = model(page)
    page.keyboard.press("ArrowLeft")
    assert (model(page) != before).any()
    page.keyboard.press("Home")
    assert (model(page) == before).all()

    page.focus("nav summary >> nth=0")
    for key in ("Tab", "Enter", "Shift+Tab"):
        page.keyboard.press(key)
    assert page.text_content("#card h2") == "floor" and f"s{scene.floor.id}" in lit(page, "graph")


def test_a_phone_shows_it_all_and_measures_by_touch(visit, scene, room):
    page = visit(scene.to_html("x" * 200), 360, 740, has_touch=True, is_mobile=True)
    for x in (-0.9, 0.1):
        page.touchscreen.tap(*on_screen(page, room.pixel(x, 0.4, -1.0)))
    assert float(page.inner_text("#distance").split()[0]) == pytest.approx(1, abs=0.05)
    page.tap("nav [data-key=o0]")
    card = page.locator("#card").bounding_box()
    assert card["y"] > 370 and card["y"] + card["height"] <= 740
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(view.bounding_box()["width"] > 330 for view in page.locator(".view").all())


def test_a_sideways_photo_with_margins_and_a_bent_lens(visit, room):
    photo = np.pad(np.rot90(room.image), [(0, 0), (80, 80), (0, 0)])
    scene = sceneparse.parse(photo, fov=80, distortion=[-0.15, 0, 0, 0], up=(-1, 0, -0.2))
    page, solid = visit(scene.to_html()), [surface for surface in scene.surfaces if surface.role != "margin"]
    assert len(solid) == len(scene.surfaces) - 2 == page.locator("#graph .node").count()
    assert page.locator("#photo svg >> nth=0").evaluate("svg => svg.viewBox.baseVal.height") == pytest.approx(360)
    assert on_screen(page, (430, 240))[1] > on_screen(page, (90, 240))[1] + 200  # the floor is at the bottom
    for pair in zip(map(anchor, solid[:4]), map(anchor, solid[1:]), strict=False):
        assert measured(page, pair) == pytest.approx(distance(scene, *pair), rel=0.02, abs=0.02)


def test_a_loaded_scene_measures_clutter_without_its_photo(visit, scene, tmp_path):
    (tmp_path / "scene.json").write_text(scene.to_json().replace('"planar":true', '"planar":false'))
    loaded = sceneparse.load(tmp_path / "scene.json")
    page, pair = visit(loaded.to_html()), [anchor(surface) for surface in loaded.surfaces[:2]]
    assert not loaded.surfaces[0].planar and page.locator("image").count() == 0
    assert measured(page, pair) == pytest.approx(distance(loaded, *pair), rel=0.02)
    assert model(page)[..., 3].any()


def test_the_rest_works_without_webgl(visit, html, room):
    page = visit(
        html.replace("<body>", "<body><script>HTMLCanvasElement.prototype.getContext = () => null</script>")
    )
    assert "no WebGL" in page.inner_text("#model .view p")
    assert measured(page, [room.pixel(x, 0.4, -1.0) for x in (-0.9, 0.1)]) == pytest.approx(1, abs=0.03)


def test_a_notebook_keeps_the_page_in_a_frame(visit, scene):
    page = visit(f"<meta charset=utf-8><h1>Notebook</h1>{scene._repr_html_()}")
    frame = page.frame_locator("iframe")
    frame.locator("[data-drawn]").wait_for()
    frame.locator("nav [data-key=f0]").click()
    assert frame.locator("#card h2").text_content() == "floor" and page.locator("h1").count() == 1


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
