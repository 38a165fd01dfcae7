import numpy as np
import pytest
from boxes.rooms import looking
from whole_rooms import EYE, FLOOR_AREA, panorama, seen_along, tagged

import sceneparse
from sceneparse import InputError
from sceneparse.core.geometry import pixel_rays, size_of
from sceneparse.photo.reading import read_picture
from sceneparse.placing.panorama import room_views

LEVEL, TILTED = looking(EYE, 25, 0), looking(EYE, 25, 18, -12)


def assert_true_views(picture, pose, degrees=0.6):
    """The axes are the room's, and each view shows what a camera with its K and rotation would."""
    cut = room_views(*read_picture(picture), None)
    axes = cut.axes @ pose[:3, :3].T
    assert axes[1, 1] < 0 and np.abs(axes).max(1).min() > np.cos(np.radians(degrees))
    for view in cut.views:
        true = seen_along(pixel_rays(view.K, size_of(view.image)) @ (pose[:3, :3] @ view.rotation).T)
        assert np.abs(view.image.astype(int) - true).mean() < 4 * degrees / 0.6
    assert cut.views
    return cut.views


@pytest.mark.parametrize("pose", [LEVEL, TILTED, looking(EYE, -130, -30, 20)])
def test_its_own_lines_level_a_panorama(pose):
    assert_true_views(panorama(pose), pose)


@pytest.mark.parametrize("elements", [False, True])
@pytest.mark.parametrize(("pitch", "roll"), [(70, 0), (10, 80), (-10, -100), (0, 180)])
def test_tags_say_which_axis_is_up(pitch, roll, elements):
    pose = looking(EYE, 25, pitch, -roll)  # GPano's roll is clockwise, as the photographer sees the camera
    assert_true_views(tagged(panorama(pose), elements, PosePitchDegrees=pitch, PoseRollDegrees=roll), pose)


def test_the_tags_of_a_panorama_that_was_levelled_since_do_not_tilt_it():
    assert_true_views(tagged(panorama(LEVEL), PosePitchDegrees=14.5, PoseRollDegrees=-9), LEVEL)


@pytest.mark.parametrize(("left", "right"), [(0, 1024), (300, 900)])
@pytest.mark.parametrize("resized_by", [1, 4])
def test_a_tagged_crop(left, right, resized_by):
    numbers = {
        "FullPanoWidth": 1024,
        "FullPanoHeight": 512,
        "CroppedAreaLeft": left,
        "CroppedAreaTop": 140,
        "CroppedAreaImageWidth": right - left,
        "CroppedAreaImageHeight": 300,
    }
    tags = {f"{name}Pixels": resized_by * number for name, number in numbers.items()}
    views = assert_true_views(tagged(panorama(LEVEL)[140:440, left:right], **tags), LEVEL)
    assert (len(views) < len(room_views(*read_picture(panorama(LEVEL)), None).views)) == bool(left)


def test_lines_find_the_horizon_of_an_untagged_crop():
    assert_true_views(panorama(LEVEL)[140:440], LEVEL, degrees=1.2)


def test_black_bands_at_the_poles_are_in_no_view():
    image = panorama(LEVEL)
    image[:120] = image[-100:] = 0
    assert_true_views(image, LEVEL)


def test_a_tilted_panorama_on_a_tripod_gives_the_room_and_one_pose():
    image = panorama(TILTED)
    image[-45:] = 30
    scan = sceneparse.parse_room(image, camera_height=EYE[1])
    (pose,) = scan.poses
    assert np.abs(pose[1] - TILTED[1]).max() < 0.02  # the vertical, and the height
    assert np.abs(pose[:3, :3] @ TILTED[:3, :3].T).max(1).min() > 0.9998
    assert scan.room.floor.area == pytest.approx(FLOOR_AREA, rel=0.12)
    assert scan.room.height == pytest.approx(2.6, rel=0.06)
    assert scan.doubts == ()


def test_parse_points_to_parse_room():
    for picture in (panorama(LEVEL), tagged(panorama(LEVEL)), panorama(LEVEL)[100:420]):
        with pytest.raises(InputError, match="parse_room"):
            sceneparse.parse(picture)


def test_a_flat_view_that_kept_a_panoramas_tags_is_a_photo(room):
    assert sceneparse.parse(tagged(room.image), detail="quick").floor


def test_what_a_panorama_cannot_take(room):
    with pytest.raises(InputError, match="takes no `fov`"):
        sceneparse.parse_room(panorama(LEVEL), fov=90)
    with pytest.raises(InputError, match="by itself"):
        sceneparse.parse_room([panorama(LEVEL), room.image])
