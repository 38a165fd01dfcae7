"""One estimate of a lens from several photos that were taken through it."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from statistics import median

from sceneparse.batch.running import run_in_order
from sceneparse.core.files import PathLike
from sceneparse.core.model import Model
from sceneparse.core.settings import Settings
from sceneparse.evidence.custom import EvidenceFunction
from sceneparse.intake.known import Known, SharedLens
from sceneparse.intake.view import pinhole_view
from sceneparse.photo import ImageInput, read_photo

SAMPLE = 16  # photos; more would cost time and hardly move a median


def shared_lens(
    images: Sequence[ImageInput],
    executor: Executor | None,
    jobs: int,
    evidence: str | EvidenceFunction,
    model: PathLike | None,
    settings: Settings,
) -> SharedLens | None:
    """The median of what each photo shows, or None if none can be read. The parse will report failures."""
    sample = images[:: -(-len(images) // SAMPLE) or 1]
    work = partial(_lens_of, evidence=evidence, model=model, settings=settings)
    lenses = [lens for _, lens in run_in_order(work, sample, executor, jobs) if isinstance(lens, SharedLens)]
    if not lenses:
        return None
    return SharedLens(median(lens.focal for lens in lenses), median(lens.bending for lens in lenses))


def _lens_of(
    image: ImageInput, evidence: str | EvidenceFunction, model: PathLike | None, settings: Settings
) -> SharedLens:
    view = pinhole_view(read_photo(image), Known(), evidence, Model.open(model), settings)
    return SharedLens(float(view.camera.K[0, 0]) / view.framing.half_diagonal, view.framing.bending)
