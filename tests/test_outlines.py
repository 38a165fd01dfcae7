import numpy as np
import pytest
import shapely
from scipy.spatial.distance import cdist

from sceneparse.core.geometry import homogeneous, sampled, sums_by_label
from sceneparse.core.outlines import shared_borders, tiling, trace_borders
from sceneparse.core.raster import frame_of, rasterized

SIZE = 120, 90


def voronoi(seed):
    centres = np.random.default_rng(seed).uniform(0, 1, (12, 2)) * SIZE[::-1]
    return cdist(np.indices(SIZE[::-1]).reshape(2, -1).T, centres).argmin(1).reshape(SIZE[::-1])


@pytest.mark.parametrize("seed", range(10))
def test_traced_polygons_tile_their_map_even_after_random_moves(seed):
    labels, random = voronoi(seed), np.random.default_rng(seed)
    borders = trace_borders(labels, 1)
    long = borders[borders.lengths > 12]
    assert (sampled(labels, long.middles + 2 * long.toward_first) == long.sides[:, 0]).all()
    lines = np.column_stack([borders.toward_first, -(borders.toward_first * borders.middles).sum(1)])
    lines[:, 2] += random.uniform(-1, 1, len(lines))
    polygons, owners = tiling(borders.moved_onto(lines, SIZE, 5), labels, 0.002)
    assert shapely.is_valid(polygons).all() and shapely.area(polygons).sum() == pytest.approx(labels.size)
    assert shapely.union_all(polygons).equals(frame_of(SIZE))
    assert (owners[rasterized(polygons, SIZE, SIZE)] == labels).mean() > 0.94
    inner = shapely.length(polygons).sum() - frame_of(SIZE).length
    assert 2 * shared_borders(polygons).lengths.sum() == pytest.approx(inner)


def test_a_wavy_border_moved_onto_a_line_is_one_segment():
    rows, columns = np.indices(SIZE[::-1])
    labels = (columns + 2 * np.sin(rows / 5) > 40 + rows / 3).astype(int)
    borders, line = trace_borders(labels, 0.5), np.array([3, -1, -120]) / 10**0.5
    polygons, _ = tiling(borders.moved_onto(np.tile(line, (len(borders.ends), 1)), SIZE, 6), labels, 0)
    (ends,) = shared_borders(polygons).ends
    assert homogeneous(ends) @ line == pytest.approx(0, abs=1e-3)


def test_a_scrap_joins_its_neighbour_unless_its_label_may_be_small():
    labels = np.zeros(SIZE[::-1], int)
    labels[40:46, 40:46] = 1
    counts = [len(tiling(trace_borders(labels, 0.5), labels, least)[0]) for least in (0.01, np.array([0.01, 0]))]
    assert counts == [1, 2]


@pytest.mark.parametrize("dtype", [np.int16, np.int64])
@pytest.mark.parametrize(("pixels", "channels"), [(30, 2), (30, 6), (40_000, 6)])
def test_sums_by_label_are_those_of_a_loop(dtype, pixels, channels):
    random = np.random.default_rng(0)
    labels, values = random.integers(7, size=pixels).astype(dtype), random.random((pixels, channels))
    expected = [values[labels == label].sum(0) for label in range(labels.max() + 2)]
    assert np.allclose(sums_by_label(labels, values, labels.max() + 2), expected)


@pytest.mark.parametrize("seed", range(10))
def test_overlapping_polygons_are_drawn_last_on_top(seed):
    random = np.random.default_rng(seed)
    blobs = shapely.convex_hull(shapely.multipoints(random.uniform(-15, 55, (12, 4, 2))))
    polygons = shapely.difference(blobs[:6], shapely.buffer(blobs[6:], -2))  # with holes, and in several parts
    rows, columns = np.indices((30, 40))
    expected = np.full((30, 40), -1)
    for number, polygon in enumerate(polygons):
        expected[shapely.contains_xy(polygon, columns, rows)] = number
    assert np.array_equal(rasterized(polygons, (40, 30), (40, 30), outside=-1), expected)
