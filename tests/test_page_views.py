"""The page of a scene and of a scan, driven in Chromium and in Firefox."""

import base64
import io
import re
from dataclasses import replace

import numpy as np
import pytest
import shapely
from boxes.rooms import looking
from browsers import LISTENING, chromium_pages, firefox_pages
from furnished import CABINET, DOOR, TABLE, WINDOW, parse_room, the
from PIL import Image
from rooms import CORNER_POSE
from scipy.ndimage import distance_transform_edt

import sceneparse
from sceneparse.core.geometry import centred_intrinsics, focal_for_fov, project
from sceneparse.export.style import anchor

PHONE = 360, 740


@pytest.fixture(scope="module", params=[chromium_pages, firefox_pages], ids=["chromium", "firefox"])
def pages(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture
def visit(pages, tmp_path):
    """Opens HTML text. The test fails if the page raises, or asks for anything."""
    seen = []

    def opened(html, width=1280, height=800, ready="[data-drawn]"):
        (tmp_path / "page.html").write_text(html.replace("<head>", f"<head>{LISTENING}", 1), encoding="utf-8")
        seen.append(page := pages(tmp_path / "page.html", width, height))
        page.wait_for(ready)
        return page

    yield opened
    assert seen[-1].faults() == []


@pytest.fixture(scope="module")
def html(lounge):
    return lounge.to_html()


@pytest.fixture(scope="module")
def scan():
    """A turn on the spot in the room of 4 by 6 m."""
    scan = sceneparse.Scan()
    for yaw in range(0, 360, 60):
        pose = looking(np.array([0.3, 1.4, 0.4]), yaw, -5)
        scan.add(parse_room([DOOR, WINDOW, CABINET, TABLE], pose=pose, fov=100)[0], pose)
    return scan.rescaled(camera_height=1.4)


@pytest.fixture(scope="module")
def scan_html(scan):
    return scan.to_html()


def pixel(*point):
    """Where the lounge's photo shows a point of the world."""
    K = centred_intrinsics(focal_for_fov(80, 480), (480, 360))
    return project(K, (np.array(point) - CORNER_POSE[:3, 3]) @ CORNER_POSE[:3, :3])


TABLE_TOP, PANE, BARE_WALL = pixel(0.2, 0.75, -1.1), pixel(0.1, 1.6, -3), pixel(-1.4, 1.8, -3)
METRE_APART = pixel(-1.5, 2.3, -3), pixel(-0.5, 2.3, -3)


def on_screen(page, selector, place):
    script = (
        "([selector, x, y]) => new DOMPoint(x, y).matrixTransform(document.querySelector(selector).getScreenCTM())"
    )
    found = page.run(f"given => ({script})(given).toJSON()", [selector, *map(float, place)])
    return np.array([found["x"], found["y"]])


def in_photo(page, place):
    return on_screen(page, "#pixels", place)


def on_plan(page, place):
    scale = page.run("() => JSON.parse(document.querySelector('#data').textContent).plan.scale")
    return on_screen(page, "#plan svg", np.multiply(place, (scale, -scale)))


def lit(page, view):
    return set(page.all(f"{view} .lit[data-key]", "one.dataset.key"))


def facts(page):
    return dict(zip(page.all("#card dt"), page.all("#card dd"), strict=True))


def push(page, selector):
    page.click(page.middle(selector))


def measured(page, places):
    if page.all("#measure[aria-pressed=false]"):
        push(page, "#measure")
    for place in places:
        page.click(place)
    return float(page.text("#distance").split()[0])


def distance(scene, a, b):
    return np.linalg.norm(scene.point_at(*a) - scene.point_at(*b))


def model(page):
    """What the canvas holds, as RGBA, once it has caught up."""
    url = page.run(
        "async () => (await new Promise(requestAnimationFrame), document.querySelector('canvas').toDataURL())"
    )
    return np.array(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), int)


def in_model(page, key):
    """A place well inside what lights up in the model with `key`."""
    page.point(page.middle("h1"))
    unlit = model(page)
    page.point(page.middle(f"nav [data-key={key}]"))
    depth = distance_transform_edt((model(page) != unlit).any(-1))
    assert depth.max() > 2
    box = page.box("canvas")
    return np.add(np.unravel_index(depth.argmax(), depth.shape)[::-1], (box["x"] + 0.5, box["y"] + 0.5))


def key_of(room, kind):
    (number,) = (number for number, opening in enumerate(room.openings) if opening.kind == kind)
    return f"w{number}", room.openings[number]


def test_the_photo_gives_a_whole_thing_and_the_graph_its_surfaces(visit, html, lounge):
    page, table = visit(html), the(lounge, "table")
    key, parts, unlit = f"o{table.id}", {f"s{number}" for number in table.surfaces}, model(page)
    assert (unlit[..., 3] > 0).mean() > 0.1 and len(parts) > 1

    page.point(in_photo(page, TABLE_TOP))
    assert (lit(page, "#photo"), lit(page, "#graph"), lit(page, "#plan")) == (parts, {key, *parts}, {key})
    assert page.text("#card h2") == "table" and lit(page, "nav") >= {key}
    assert float(facts(page)["Length"].split()[0]) == pytest.approx(1.2, abs=0.06)
    assert 0 < (model(page) != unlit).any(-1).mean() < 0.05

    top = lounge.surface_at(*TABLE_TOP)
    page.point(page.middle(f"#graph [data-key=s{top.id}]"))
    assert (lit(page, "#photo"), lit(page, "#plan")) == ({f"s{top.id}"}, {key})
    assert facts(page)["Visible area"] in (f"{top.area:.1f} m²", f"{top.area:.2f} m²")
    assert float(facts(page)["Visible area"].split()[0]) == pytest.approx(top.area, abs=0.006)
    assert set(page.all("#card [data-key]", "one.dataset.key")) == {key, *(f"s{n}" for n in lounge.graph[top.id])}
    page.point(page.middle("h1"))
    assert lit(page, "#photo") == set() and (model(page) == unlit).all()


def test_the_model_can_be_pointed_at_from_any_side(visit, html, lounge):
    page = visit(html)
    for _ in range(2):
        for key in (f"o{the(lounge, 'table').id}", key_of(lounge.room, "window")[0], "f0"):
            page.point(middle := in_model(page, key))
            assert lit(page, "#plan") == {key}
        before = model(page)
        page.drag(middle, middle + np.array([-50, 40]))
        assert (model(page) != before).any() and not page.all("nav [aria-pressed=true]")


def test_a_window_is_one_thing_in_every_view(visit, html, lounge):
    page, (key, window) = visit(html), key_of(lounge.room, "window")
    holders = {f"s{number}" for number, held in lounge.graph.nodes(data="openings") if int(key[1:]) in held}
    unlit = model(page)
    for place in (in_photo(page, PANE), page.middle(f"#plan [data-key={key}]")):
        page.point(place)
        assert lit(page, "#photo") == lit(page, "#plan") == {key} and lit(page, "#graph") == holders != set()
        assert facts(page)["Width"] == f"{window.width:.2f} m"
        assert 0 < (model(page) != unlit).any(-1).mean() < 0.03
    page.point(in_photo(page, BARE_WALL))
    assert page.text("#card h2") == window.wall.name


def test_what_the_plan_does_not_draw_leaves_the_pointer_to_what_it_does(visit, html, lounge):
    page, lamp = visit(html), the(lounge, "lamp")
    assert page.all("#plan .object.table") and not page.all("#plan .object.lamp")
    page.point(on_plan(page, lamp.footprint.centroid.coords[0]))
    assert page.text("#card h2") == "table"


def test_choosing_and_measuring_are_apart(visit, html):
    page = visit(html)
    for place in (TABLE_TOP, BARE_WALL):
        page.click(in_photo(page, place))
    page.point(page.middle("h1"))
    assert "wall" in page.text("#card h2") and not page.all(".marks .end")

    push(page, "#measure")
    page.click(in_photo(page, TABLE_TOP))
    push(page, "#measure")  # which drops that end
    assert measured(page, [in_photo(page, end) for end in METRE_APART]) == pytest.approx(1, abs=0.03)
    assert not page.all(".lit") and page.all(".marks .length") == [page.text("#distance")[:6]] * 3
    ends = np.array(page.all("#plan .marks .end", "[one.cx.baseVal.value, one.cy.baseVal.value]"))
    metre = np.linalg.norm(on_plan(page, (0, 0)) - on_plan(page, (1, 0)))
    assert np.linalg.norm(ends[0] - ends[1]) / metre == pytest.approx(1, abs=0.03)
    push(page, "#clear")
    assert not page.all(".marks .end")


def test_the_keyboard_does_it_all(visit, html, lounge):
    page = visit(html)
    page.all("#photo .view", "one.focus()")
    page.press("m", "Enter", *["ArrowLeft"] * 10, *["ArrowUp"] * 5, "Enter")
    middle, step = np.array([239.5, 179.5]), 12 / (in_photo(page, (1, 0)) - in_photo(page, (0, 0)))[0]
    expected = distance(lounge, middle, middle - step * np.array([10, 5]))
    assert float(page.text("#distance").split()[0]) == pytest.approx(expected, abs=0.01)
    page.press("Escape", "Escape")
    assert not page.all(".marks .end, .measuring")

    page.all("#model .view", "one.focus()")
    before = model(page)
    page.press("ArrowLeft")
    assert (model(page) != before).any()
    page.press("Home")
    assert (model(page) == before).all()

    page.run("() => document.querySelector('nav summary').focus()")
    page.press("Tab", "Enter")
    page.all("#clear", "one.focus()")
    assert page.text("#card h2") == "floor" and f"s{lounge.floor.id}" in lit(page, "#graph")


@pytest.mark.parametrize("size", [PHONE, PHONE[::-1]])
def test_on_a_phone_the_card_covers_nothing(visit, lounge, size):
    page = visit(lounge.to_html("x" * 200), *size)
    page.middle("#photo .view")
    page.tap(in_photo(page, TABLE_TOP))
    card, photo = (
        shapely.box(*map(page.box(s).get, ("left", "top", "right", "bottom"))) for s in ("#card", "#photo .view")
    )
    window = shapely.box(0, 0, *page.run("() => [innerWidth, innerHeight]")).buffer(1)
    assert page.text("#card h2") == "table" and card.intersection(photo).area < 300
    assert window.contains(card) and window.contains(photo) and min(page.all(".view", "one.clientWidth")) > 330
    assert page.all("html, #scrolled", "one.scrollWidth - one.clientWidth") == [0, 0]
    page.tap(page.middle("#measure"))
    for end in METRE_APART:
        page.tap(in_photo(page, end))
    assert float(page.text("#distance").split()[0]) == pytest.approx(1, abs=0.05)


def test_a_pinch_zooms_the_model_and_a_finger_resets_it(visit, html):
    page = visit(html, *PHONE)
    first = model(page)
    for _ in range(3):
        page.tap(page.middle("#model .further"))
    middle, small = np.array(page.middle("canvas")), model(page)[..., 3] > 0
    page.touch(*([middle + side * np.array([reach, 0]) for reach in range(40, 81, 4)] for side in (1, -1)))
    large = model(page)[..., 3] > 0
    assert 3 < large.sum() / small.sum() < 6 and not page.all(".lit")
    for _ in range(2):  # back by 1.4 squared: the same picture, had it not turned
        page.tap(page.middle("#model .further"))
    again = model(page)[..., 3] > 0
    assert (again & small).sum() / (again | small).sum() > 0.9
    page.tap(page.middle("#model .reset"))
    assert (model(page) == first).all()


@pytest.mark.parametrize("size", [(1280, 720), PHONE])
def test_the_plan_can_be_read_and_zoomed(visit, html, lounge, size):
    page = visit(html, *size)
    letters = "one.getAttribute('font-size') * Math.hypot(one.getScreenCTM().a, one.getScreenCTM().b)"
    shown = page.all("#plan text:not(.crowded)")
    assert min(page.all("#plan text", letters)) > 10.9 and "table" in shown
    assert all(any(f"{wall.length:.1f} m" in words for words in shown) for wall in lounge.room.walls)
    metre = on_plan(page, (1, 0))[0] - on_plan(page, (0, 0))[0]
    for _ in range(3):
        push(page, "#plan .closer")
    assert on_plan(page, (1, 0))[0] - on_plan(page, (0, 0))[0] == pytest.approx(1.4**3 * metre, rel=0.01)
    assert not page.all("#plan .crowded")


def test_a_sideways_photo_with_margins_and_a_bent_lens(visit, room):
    photo = np.pad(np.rot90(room.image), [(0, 0), (80, 80), (0, 0)])
    scene = sceneparse.parse(photo, fov=80, distortion=[-0.15, 0, 0, 0], up=(-1, 0, -0.2))
    page, solid = visit(scene.to_html()), [surface for surface in scene.surfaces if surface.role != "margin"]
    assert len(solid) == len(scene.surfaces) - 2 == len(page.all("#graph .node"))
    assert page.all("#photo svg", "one.viewBox.baseVal?.height")[0] == pytest.approx(360)
    assert in_photo(page, (430, 240))[1] > in_photo(page, (90, 240))[1] + 200  # the floor is at the bottom
    for pair in zip(map(anchor, solid[:4]), map(anchor, solid[1:]), strict=False):
        ends = [in_photo(page, end) for end in pair]
        assert measured(page, ends) == pytest.approx(distance(scene, *pair), rel=0.02, abs=0.02)


def test_clutter_within_wide_margins_measures_as_point_at_does(visit, room, tmp_path):
    scene = sceneparse.parse(np.pad(room.image, [(100, 100), (500, 500), (0, 0)]))
    (tmp_path / "scene.json").write_text(scene.to_json().replace('"planar":true', '"planar":false'))
    loaded = sceneparse.load(tmp_path / "scene.json")
    page = visit(loaded.to_html())
    assert not any(surface.planar for surface in loaded.surfaces) and not page.all("image")
    assert model(page)[..., 3].any()
    corner, step = in_photo(page, (0, 0)), in_photo(page, (1, 1)) - in_photo(page, (0, 0))
    places = (corner + step * np.random.default_rng(0).uniform((505, 105), (975, 455), (60, 2))).round()
    pixels = (places - corner) / step
    clear = (
        shapely.distance(shapely.union_all([s.polygon.boundary for s in loaded.surfaces]), shapely.points(pixels))
        > 2
    )
    for pair in np.flatnonzero(clear)[:16].reshape(8, 2):
        assert measured(page, places[pair]) == pytest.approx(distance(loaded, *pixels[pair]), abs=0.011)


def test_a_point_of_no_confidence_gives_no_metres(visit, lounge):
    confidence = lounge._parsed.confidence.copy()
    confidence[:, : confidence.shape[1] // 4] = 0
    scene = sceneparse.Scene(replace(lounge._parsed, confidence=confidence))
    page, unknown = visit(scene.to_html()), (60, 60)
    door = in_model(page, key_of(scene.room, "door")[0])
    assert scene.confidence[unknown] == 0
    push(page, "#measure")
    page.click(in_photo(page, METRE_APART[0]))
    for place in (in_photo(page, unknown), door):
        page.click(place)
        assert "unknown" in page.text("#distance") and not page.all(".marks .length")
    assert measured(page, [in_photo(page, METRE_APART[1])]) == pytest.approx(1, abs=0.03)


def test_a_face_that_no_surface_shows_has_no_area_of_nought(lounge):
    ceiling = next(face for face in lounge.room.faces if face.role == "ceiling")
    scene = sceneparse.Scene(lounge._parsed)
    scene._interior.faces = tuple(replace(f, surfaces=()) if f is ceiling else f for f in lounge.room.faces)
    html = scene.to_html()
    assert "<span>ceiling</span> <small>2.6 m high" in html and not re.search(r"[ >\"]0\.00 m(²|\\u00b2)", html)


def test_the_rest_works_without_webgl(visit, html):
    without = html.replace("<body>", "<body><script>HTMLCanvasElement.prototype.getContext = () => null</script>")
    page = visit(without, ready="#model .view p")
    assert "no WebGL" in page.text("#model .view p")
    assert measured(page, [in_photo(page, end) for end in METRE_APART]) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("shown", ["lounge", "scan"])
def test_a_notebook_keeps_the_page_in_a_frame(visit, shown, request):
    frame = request.getfixturevalue(shown)._repr_html_()
    page = visit(f"<meta charset=utf-8><body style='margin:0'>{frame}<h1>Notebook</h1>", ready="iframe")
    assert page.all("h1") == ["Notebook"]
    page.enter_frame()
    page.wait_for("[data-drawn]")
    push(page, "nav [data-key=f0]")
    page.wait_for("nav [aria-pressed=true]")
    assert page.text("#card h2") == "floor"


def test_a_scan_lights_up_together(visit, scan, scan_html):
    page, table = visit(scan_html), the(scan, "table")
    assert (
        not page.all("#photo") and "m² of floor" in page.text(".figures") and "view" not in page.text(".figures")
    )
    page.point(in_model(page, key := f"o{table.id}"))
    assert lit(page, "#plan") == {key} and lit(page, "#graph") >= {f"s{number}" for number in table.surfaces}
    assert page.text("#card h2") == "table" and "f0" in page.all("#card [data-key]", "one.dataset.key")
    unlit = (page.point(page.middle("h1")), model(page))[1]
    keys = page.all("nav details[open] [data-key]", "one.dataset.key")
    assert len(keys) >= 10
    for key in keys:  # the near walls and the ceiling too, which the model leaves out
        page.point(page.middle(f"nav [data-key={key}]"))
        assert key in lit(page, "#plan") and lit(page, "#graph") and (model(page) != unlit).any(), key


def test_a_scan_is_measured_on_its_plan_and_its_model(visit, scan, scan_html):
    page, wall = visit(scan_html), max(scan.room.walls, key=lambda wall: wall.length)
    top, floor = in_model(page, f"o{the(scan, 'table').id}"), in_model(page, "f0")
    near_corners = [on_plan(page, corner) + np.array([3, -3]) for corner in (wall.start, wall.end)]
    assert measured(page, near_corners) == round(wall.length, 2) == pytest.approx(6, abs=0.1)

    metres = measured(page, [top, floor])
    ends = np.array(page.all("#plan .marks .end", "[one.cx.baseVal.value, one.cy.baseVal.value]"))
    origin, metre = on_plan(page, (0, 0)), on_plan(page, (1, 1)) - on_plan(page, (0, 0))
    on_table, on_floor = (ends - origin) / metre
    assert the(scan, "table").footprint.contains(shapely.Point(on_table))
    assert metres == pytest.approx(np.hypot(np.linalg.norm(on_table - on_floor), 0.75), abs=0.03)
    level = float(page.text("#plan .marks .length").removesuffix(" m level"))
    assert level == pytest.approx(np.linalg.norm(on_table - on_floor), abs=0.01)
    drawn = page.all("#model .marks .end", "[one.cx.baseVal.value, one.cy.baseVal.value]")
    assert np.abs(np.subtract(drawn, [top, floor])).max() < 1


def test_an_empty_scan_has_no_page():
    assert sceneparse.Scan()._repr_html_() is None
    with pytest.raises(sceneparse.InputError, match="empty"):
        sceneparse.Scan().to_html()


def test_a_scan_names_the_photos_it_left_out_without_their_folder(room, photo):
    (folder := photo.parent / "private").mkdir()
    Image.new("RGB", room.image.shape[1::-1], "gray").save(folder / "blank.jpg")
    html = sceneparse.parse_room([photo, folder / "blank.jpg"], poses=[room.pose, None]).to_html()
    assert "blank.jpg" in html
    assert "private" not in html and photo.parent.name not in html
