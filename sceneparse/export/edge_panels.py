"""Structural edges beside the two things that they improve on."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage.segmentation import find_boundaries

from sceneparse.core.geometry import Array
from sceneparse.papers.structural.edges import StructuralEdges


def canny(image: Array, threshold: float = 60) -> Array:
    grey = cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (0, 0), 1.0)
    return cv2.Canny(grey, threshold * 0.4, threshold, L2gradient=True) > 0


def draw_edges(edges: StructuralEdges) -> Image.Image:
    maps = {
        "structural edges": edges.edge_map**1.5,
        "Canny": canny(edges.image),
        "superpixel borders": find_boundaries(edges.labels, mode="inner"),
    }
    panels = {"photo": edges.image} | {
        name: (255 - 255 * m.astype(float)).astype(np.uint8) for name, m in maps.items()
    }
    width, height, title = 2 * edges.labels.shape[1], 2 * edges.labels.shape[0], 32
    sheet = Image.new("RGB", (2 * width + 8, 2 * (height + title)), "white")
    for index, (name, panel) in enumerate(panels.items()):
        left, top = index % 2 * (width + 8), index // 2 * (height + title)
        sheet.paste(Image.fromarray(panel).resize((width, height)), (left, top + title))
        ImageDraw.Draw(sheet).text((left + 4, top + 6), name, "black", ImageFont.load_default(20))
    return sheet
