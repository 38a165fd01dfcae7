"""Makes the pictures of results that the README and the docs show: `python docs/make_pictures.py [MODEL]`.

It needs the `test` extra, and Chromium on the PATH to draw the SVG and the mesh.
"""

import base64
import io
import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

import sceneparse
from sceneparse.export.images import png

DOCS = Path(__file__).resolve().parent
IMAGES = DOCS / "images"
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
SHEET = """<style>
  body { display: grid; font: 15px Helvetica, Arial, sans-serif; gap: 14px 20px; margin: 12px;
         grid-template: 1fr 1fr / 1fr 1fr; height: calc(100vh - 24px); }
  figure { display: grid; gap: 6px; grid-template: auto minmax(0, 1fr) / 100%; margin: 0; min-height: 0; }
  img { background: white; border: 1px solid #e4e3df; border-radius: 8px; box-sizing: border-box;
        height: 100%; object-fit: contain; width: 100%; }
  code { color: #626a75; float: right; font-size: 13px; }
</style>"""


def opened(browser, scene, title):
    page = browser.new_page(viewport={"width": 1360, "height": 850}, device_scale_factor=1.25)
    page.set_content(scene.to_html(title))
    page.wait_for_selector("[data-drawn]")
    return page


def mesh_picture(page):
    """The page's own view of the model, at 4:3."""
    page.add_style_tag(
        content="#model .view { position: fixed; inset: 0; width: 800px; height: 600px; z-index: 1 }"
    )
    page.wait_for_function("() => document.querySelector('canvas').width == 800 * devicePixelRatio")
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.locator("canvas").screenshot()


def opening_picture(browser, scene, mesh):
    panels = [
        ("Surfaces", "scene.draw()", "png", png(scene.draw())),
        ("Graph", "scene.to_graphviz()", "svg+xml", scene.to_graphviz().pipe("svg")),
        ("Floor plan", "scene.room.to_svg()", "svg+xml", scene.room.to_svg().encode()),
        ("Mesh", "scene.to_mesh(complete=True)", "png", mesh),
    ]
    figures = (
        f"<figure><figcaption><b>{name}</b> <code>{call}</code></figcaption>"
        f'<img src="data:image/{kind};base64,{base64.b64encode(data).decode()}"></figure>'
        for name, call, kind, data in panels
    )
    page = browser.new_page(viewport={"width": 1100, "height": 878}, device_scale_factor=1.6)
    page.set_content("<!doctype html>" + SHEET + "".join(figures))
    return page.screenshot()


def recipes_picture():
    """What the code in recipes.md writes, side by side."""
    with TemporaryDirectory() as folder, chdir(folder):
        Path("docs").symlink_to(DOCS)
        exec("\n".join(re.findall(r"```python\n(.*?)```", (DOCS / "recipes.md").read_text(), re.S)), {})
        pictures = [Image.open(name).convert("RGB") for name in ("repainted.jpg", "tiled.jpg")]
    return Image.fromarray(np.hstack([ImageOps.contain(picture, (9999, 420)) for picture in pictures]))


def save(screenshot, name):
    Image.open(io.BytesIO(screenshot)).convert("RGB").save(IMAGES / name, quality=86, subsampling=0, optimize=True)


def main(model=None):
    # A path-traced room that the model was not trained on. rendering.md credits its furniture.
    scene = sceneparse.parse(DOCS / "living-room.jpg", model=model)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split())
        page = opened(browser, scene, "Living room")
        page.hover("nav [data-key=o0]")
        save(page.screenshot(animations="disabled"), "page.jpg")
        page.hover("h1")
        save(opening_picture(browser, scene, mesh_picture(page)), "example.jpg")
    recipes_picture().save(IMAGES / "recipes.jpg")


if __name__ == "__main__":
    main(*sys.argv[1:])
