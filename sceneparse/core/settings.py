"""Everything about a parse that a user may tune."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real

from sceneparse.core.errors import InputError

MAX_RAYS = 512
# A photo need not give rise to all of them.
POTENTIALS = ("local", "plane", "surface", "mixed", "room", "smooth", "convex", "concave", "occluding")


@dataclass(frozen=True)
class Settings:
    """Options of `parse`.

    Attributes:
        exterior_rays: rays from a vanishing point outside the photo, 4 to 512.
        interior_rays: rays from one inside it, 4 to 512.
        weights: a weight for each potential by name, in place of the model's: "local", "plane", "surface",
            "mixed", "room", "smooth", "convex", "concave" or "occluding". A potential of your own weighs 1
            unless you name it to `solve`. A name that no potential has is an error.
        exclusion: "centre" makes two cells exclusive when one covers the other's centre; "iou",
            the paper's rule, when their intersection is over a fifth of their union. It applies only
            to the grid cells of "primitives".
        free_cells: whether oblique planes and clutter may compete with the three grids. By default they
            do, except with "primitives" and no depth.
        structural_edges: whether the learned structural edges are added to the evidence. By default
            they are with "primitives" only.
        camera_height: metres. It sets the scale when the evidence has no depth, and the room's origin
            when no floor is in view.
        time_limit: seconds for the whole solve, after which the best solution so far is used.
        threads: the most that a parse runs at once; 0 uses every core that the process may use.
            OpenCV and BLAS have one limit for the whole process, so it holds for your other threads too
            until the parse ends. With the network, BLAS always gets one thread, which is faster.
        provider: the onnxruntime execution provider. For a GPU, replace `onnxruntime` with
            `onnxruntime-gpu` and name "CUDAExecutionProvider". One that fails to start is an error.
            Only the CPU is tested.
        check_inputs: whether a given depth, lens, `up` or height that the photo contradicts is refused or
            doubted. Switch it off for a doll's house, whose depth really is ten times too small for a room.

    Example:
        >>> sceneparse.Settings(threads=1, time_limit=2)
        Settings(time_limit=2, threads=1)
    """

    exterior_rays: int = 32
    interior_rays: int = 64
    weights: Mapping[str, float] = field(default_factory=dict, hash=False)
    exclusion: str = "centre"
    free_cells: bool | None = None
    structural_edges: bool | None = None
    camera_height: float = 1.4
    time_limit: float = 10.0
    threads: int = 0
    provider: str = "CPUExecutionProvider"
    check_inputs: bool = True

    def __repr__(self) -> str:
        """Only what differs from the defaults, which keeps the signatures that `help` shows short."""
        default, own = vars(Settings()), {f.name: getattr(self, f.name) for f in fields(self)}
        changed = (f"{name}={value!r}" for name, value in own.items() if value != default[name])
        return f"Settings({', '.join(changed)})"

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", dict(self.weights))
        limits = {"exterior_rays": (4, MAX_RAYS), "interior_rays": (4, MAX_RAYS), "threads": (0, 1024)}
        for name, (least, most) in limits.items():
            if not isinstance(value := getattr(self, name), Integral) or not least <= int(value) <= most:
                raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
        positive("camera_height", self.camera_height)
        positive("time_limit", self.time_limit)
        if self.exclusion not in ("centre", "iou"):
            raise InputError(f'exclusion must be "centre" or "iou", not {self.exclusion!r}')
        for name, weight in self.weights.items():
            if not (isinstance(weight, Real) and math.isfinite(weight)):
                raise InputError(f"the weight of {name!r} must be a finite number, not {weight!r}")


def positive(name: str, value: object) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{name} must be a positive number, not {value!r}")
    return float(value)
