import pytest
from furnished import EVERYTHING, true_to_scale
from PIL import Image
from rooms import cupboard_room

import sceneparse


@pytest.fixture(scope="session")
def room():
    return cupboard_room()


@pytest.fixture(scope="session")
def scene(room):
    """The cupboard room, parsed from exact evidence."""
    return room.parse()


@pytest.fixture(scope="session")
def predicted(room):
    """The cupboard room, parsed by default."""
    return sceneparse.parse(room.image)


@pytest.fixture(scope="session")
def lounge():
    """A room with a door, a window and furniture, parsed from exact evidence with classes."""
    return true_to_scale(EVERYTHING)


@pytest.fixture
def photo(room, tmp_path):
    Image.fromarray(room.image).save(path := tmp_path / "room.jpg", quality=95)
    return path
