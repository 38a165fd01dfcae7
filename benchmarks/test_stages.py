"""Each stage alone, and the vanishing points beside an alternative."""

import itertools
import subprocess
from dataclasses import replace
from functools import partial

import pytest

import sceneparse
from sceneparse.camera.lens import fit_lens
from sceneparse.camera.manhattan import fit_axes, observe
from sceneparse.camera.segments import detect_segments
from sceneparse.core.geometry import resized, scaling, size_of
from sceneparse.core.model import Model
from sceneparse.evidence.network import NetworkSource, load_network
from sceneparse.papers.primitives.source import PrimitivesSource
from sceneparse.photo import read_photo
from sceneparse.pipeline import Origin, cells_of

SETTINGS = sceneparse.Settings()


@pytest.fixture
def view(scene):
    return scene.cells.graph["origin"].view


def test_read(timed, photos):
    timed(lambda: read_photo(photos["0.3MP"]))


def test_encoder(timed, view):
    encoder, image = load_network(Model.open(), SETTINGS).encoder, resized(view.photo.working, (336, 252))
    timed(lambda: encoder(image))


def test_head(timed, view):
    source, zooms = NetworkSource(view.photo, Model.open(), SETTINGS), itertools.count(1, 0.01)
    timed(lambda: source.geometry(view.camera.K * [next(zooms), 1, 1]))  # it keeps its answer for each camera


def test_whole_network(timed, view):
    timed(lambda: NetworkSource(view.photo, Model.open(), SETTINGS)(view.camera.K))


def test_primitives(timed, view):
    timed(lambda: PrimitivesSource(view.photo, Model.open()))


def test_structural_edges(timed, photos):
    timed(lambda: sceneparse.structural_edges(photos["0.3MP"]))


@pytest.mark.parametrize("fit", [fit_axes, partial(fit_lens, size=(512, 384))], ids=["axes", "lens"])
def test_vanishing_points(timed, view, fit):
    def find():
        seen = observe(detect_segments(view.photo.working), view.evidence.normals, None)
        return fit(seen, scaling(view.photo.size, size_of(view.photo.working)) @ view.camera.K)

    timed(find)


LU_VP = """
import sys, cv2
from lu_vp_detect import VPDetection
image = cv2.imread(sys.argv[1])
for _ in sys.stdin:
    VPDetection(30, None, float(sys.argv[2]), 0).find_vps(image)
    print(flush=True)
"""


def test_lu_vp_detect(timed, photos, scene, request):
    python = request.config.getoption("--lu-vp-python") or pytest.skip("needs --lu-vp-python")
    command = [python, "-c", LU_VP, photos["0.3MP"], str(scene.camera.K[0, 0])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as other:
        assert timed(lambda: other.stdin.write(b"\n") and other.stdout.readline())


def test_cells(timed, view):
    timed(lambda: cells_of(Origin(view.photo, view), Model.open(), SETTINGS, grids=False))


def test_solve(timed, scene):
    timed(lambda: sceneparse.solve(scene.cells))


def test_decode(timed, scene):
    timed(lambda: sceneparse.decode(scene.cells))


@pytest.mark.parametrize("rays", [32, 116])
def test_grid_cells_to_scene(timed, benchmark, photos, rays):
    view = sceneparse.parse(photos["0.3MP"], evidence="primitives").cells.graph["origin"].view

    def work():
        settings = replace(SETTINGS, exterior_rays=rays, interior_rays=2 * rays)
        cells = cells_of(Origin(view.photo, view), Model.open(), settings, grids=True)
        sceneparse.solve(cells)
        return sceneparse.decode(cells)

    benchmark.extra_info["cells"] = len(timed(work, 3).cells)
