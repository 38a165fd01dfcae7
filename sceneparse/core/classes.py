"""What a pixel can show: the channels of `Evidence.classes`."""

FIXTURES = ("door", "window", "mirror", "picture", "rug", "curtain", "trim")
CATEGORIES = (
    "bed", "sofa", "chair", "table", "cabinet", "shelves", "fridge", "television", "toilet", "sink", "bathtub",
    "lamp", "person", "other",
)  # fmt: skip
CLASSES = ("floor", "wall", "ceiling", *FIXTURES, *CATEGORIES)
CHANNEL = {name: channel for channel, name in enumerate(CLASSES)}
# Each class's channel of `Evidence.roles`. Curtains stand off their wall, so they are objects.
CLASS_ROLES = tuple(
    {"floor": 0, "rug": 0, "ceiling": 2}.get(name, 3 if name in (*CATEGORIES, "curtain") else 1)
    for name in CLASSES
)
