import cv2
import numpy as np
import pytest

from sceneparse import Camera, Distortion, InputError
from sceneparse.core.distortion import check_field

K = np.array([[500.0, 0, 320], [0, 510, 240], [0, 0, 1]])
FULL = [-0.25, 0.08, 0.002, -0.003, -0.01, 0.02, 0.01, 0.003, 0.001, -0.002, 0.002, 0.001, 0.02, -0.03]
POINTS = np.random.default_rng(0).uniform([-1.4, -1, 2], [1.4, 1, 4], (200, 3))


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
def test_pixels_agree_with_opencv(count):
    camera = Camera(K, np.eye(4), "given", Distortion(FULL[:count]))
    expected = cv2.projectPoints(POINTS, np.zeros(3), np.zeros(3), K, np.array(FULL[:count]))[0].reshape(-1, 2)
    assert np.abs(camera.pixels(POINTS) - expected).max() < 0.01
    assert np.abs(camera.rays(expected) - POINTS / POINTS[:, 2:]).max() < 1e-4


def test_fisheye_pixels_agree_with_opencv():
    k, points = np.array([-0.03, -0.006, -0.002, 0.0002]), POINTS * [5, 5, 1]
    expected = cv2.fisheye.projectPoints(points[None], np.zeros(3), np.zeros(3), K, k)[0].reshape(-1, 2)
    assert np.abs(Camera(K, np.eye(4), "given", Distortion(k, "fisheye")).pixels(points) - expected).max() < 0.01


@pytest.mark.parametrize("distortion", [Distortion([-0.6, 0, 0, 0]), Distortion([0, 0, 0, 0], "fisheye")])
def test_pixels_past_the_fold_still_have_one_ray(distortion):
    camera = Camera(K, np.eye(4), "given", distortion)
    pixels = np.random.default_rng(1).uniform(-900, 1500, (200, 2))
    assert np.abs(camera.bent(camera.straightened(pixels)) - pixels).max() < 1e-4


@pytest.mark.parametrize(
    "arguments", [([1, 2, 3],), ("barrel",), ([np.nan] * 4,), ([0] * 5, "fisheye"), ([0] * 4, "x")]
)
def test_bad_coefficients(arguments):
    with pytest.raises(InputError, match="distortion"):
        Distortion(*arguments)


def test_a_rational_models_cancelled_pole_is_bridged():
    """Numerator and denominator share a factor, but for rounding, as a fit with spare terms leaves them."""
    above = np.polynomial.Polynomial([1, -0.1, 0.05]) * np.polynomial.Polynomial([1, -1 / 0.11])
    lens = Distortion([*above.coef[1:3], 0, 0, above.coef[3], -1 / 0.110002, 0, 0])
    radii = np.linspace(0, 0.9, 3000)
    rays, bent = (np.column_stack([r, 0 * r]) for r in (radii, radii * (1 - 0.1 * radii**2 + 0.05 * radii**4)))
    assert 500 * np.abs(lens.bent(rays) - bent).max() < 0.5 > 500 * np.abs(lens.straightened(bent) - rays).max()


@pytest.mark.parametrize(
    "coefficients",
    [
        [0, 28, 0, 7, 0],
        [500, 0, 0, 0],
        [-50, 0, 0, 0],
        [1e300, 0, 0, 0],
        [0] * 5 + [-5, 0, 0],
        [0] * 12 + [1.5, 0],
    ],
)
def test_what_no_lens_does_is_refused(coefficients):
    with pytest.raises(InputError, match="no lens bends"):
        check_field(Distortion(coefficients), K, (640, 480))


@pytest.mark.parametrize(
    ("lens", "focal"),
    [
        (Distortion(FULL), 500),
        (Distortion([-0.6, 0, 0, 0]), 500),
        (Distortion([-0.35, 0.15, 0.002, 0.001, -0.03]), 280),  # an action camera
        (Distortion([0.5, -30, 0.01, 0.02, 900]), 4000),  # a long lens
        (Distortion([-0.01, 0.04, -0.04, 0.007], "fisheye"), 140),  # a circle of 190 degrees
    ],
)
def test_what_real_lenses_do_is_not(lens, focal):
    assert check_field(lens, np.array([[focal, 0, 320], [0, focal, 240], [0, 0, 1.0]]), (640, 480)) is None
