import cv2
import numpy as np
import pytest

from sceneparse import Camera, Distortion, InputError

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
