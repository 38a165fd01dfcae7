"""What each subcommand does. Each imports only what it needs."""

import sys
from argparse import Namespace
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

from loky import cpu_count
from tqdm import tqdm

from sceneparse.batch.finding import find_depths, find_photos
from sceneparse.batch.outputs import DEFAULT, MAPS, MESHES, Options, run_job
from sceneparse.batch.planning import plan_jobs
from sceneparse.batch.receipts import Place
from sceneparse.batch.running import run_in_order
from sceneparse.core.errors import ModelError, SceneParseError
from sceneparse.core.records import DOUBTFUL


def parse(arguments: Namespace) -> int:
    if arguments.scheduler:  # its workers have current folders of their own
        arguments.photos = [photo.absolute() for photo in arguments.photos]
        for name in ("output", "depth", "model"):
            setattr(arguments, name, getattr(arguments, name) and getattr(arguments, name).absolute())
    photos = find_photos(arguments.photos, arguments.depth)
    planned = plan_jobs(photos, find_depths(photos, arguments.depth), arguments.output, _options(arguments))
    jobs, failures = min(arguments.jobs or cpu_count(), len(photos)), 0
    with ExitStack() as stack:
        executor: Executor | None = None
        if arguments.scheduler:
            from distributed import Client

            client = stack.enter_context(Client(arguments.scheduler, set_as_default=False))
            executor, jobs = client.get_executor(), arguments.jobs or sum(client.nthreads().values()) or 1
        elif len(photos) == 1:  # no process is worth starting, and the network may use every core
            executor = stack.enter_context(ThreadPoolExecutor(1))
        results = run_in_order(partial(run_job, threads=int(len(photos) > 1)), planned, executor, jobs)
        stack.callback(results.close)
        for job, result in tqdm(results, total=len(photos), unit="photo", disable=len(photos) == 1 or None):
            if isinstance(result, ModelError):
                raise result  # every other photo would fail in the same way
            if isinstance(result, SceneParseError):
                failures += 1
                tqdm.write(f"sceneparse: {result}", sys.stderr)
                continue
            outputs = result.place.output(".*")
            tqdm.write(f"{job.photo} -> {outputs}: {'already done; ' * result.skipped}{result.summary}")
            if result.reliability < DOUBTFUL:
                tqdm.write(
                    f"sceneparse: warning: {job.photo}: low reliability; is it a photo of a room?", sys.stderr
                )
    if failures and len(photos) > 1:
        print(f"sceneparse: {failures} of {len(photos)} photos failed", file=sys.stderr)
    return int(failures > 0)


def _options(arguments: Namespace) -> Options:
    meshes = (MESHES[name] for name in sorted(set(arguments.mesh)))
    return Options(
        suffixes=(*DEFAULT, *meshes, *(".graphml",) * arguments.graphml, *MAPS * arguments.maps),
        intrinsics=arguments.intrinsics and tuple(arguments.intrinsics),
        **{
            name: getattr(arguments, name)
            for name in ("fov", "depth_scale", "camera_height", "evidence", "model", "pinned", "provider")
        },
    )


def edges(arguments: Namespace) -> int:
    from sceneparse.evidence.structural.edges import structural_edges
    from sceneparse.export.edge_panels import draw_edges
    from sceneparse.export.images import png

    found = structural_edges(arguments.photo, model=arguments.model)
    contents = {".edges.png": png(draw_edges(found))}
    place = Place.of(arguments.photo, arguments.output, "edges").publish(contents)
    print(f"{arguments.photo} -> {place.output('.edges.png')}: {len(found.graph)} superpixels")
    return 0
