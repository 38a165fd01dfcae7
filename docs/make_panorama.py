"""Renders docs/panorama.jpg: `python docs/make_panorama.py`. rendering.md says what that needs."""

from pathlib import Path

from PIL import Image

from sceneparse.learn.furnished.panoramas import rendered_panorama

if __name__ == "__main__":
    room = rendered_panorama(number=2, seed=7, width=1536)
    Image.fromarray(room["image"]).save(Path(__file__).with_name("panorama.jpg"), quality=85, optimize=True)
