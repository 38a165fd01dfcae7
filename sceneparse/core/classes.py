"""What a pixel can show: the channels of `Evidence.classes`."""

FIXTURES = ("door", "window", "mirror", "picture", "rug", "curtain", "trim")
CATEGORIES = (
    "bed", "sofa", "chair", "table", "cabinet", "shelves", "fridge", "television", "toilet", "sink", "bathtub",
    "lamp", "person", "other",
)  # fmt: skip
CLASSES = ("floor", "wall", "ceiling", *FIXTURES, *CATEGORIES)
CHANNEL = {name: channel for channel, name in enumerate(CLASSES)}
