"""What each subcommand does. Each imports only what it needs."""

import sys
from argparse import Namespace
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from loky import cpu_count
from tqdm import tqdm

from sceneparse.batch.advice import with_flags
from sceneparse.batch.finding import Found, find_depths, find_photos
from sceneparse.batch.index import Index, has_index
from sceneparse.batch.outputs import DEFAULT, MAPS, MESHES, PAGE, THUMBNAIL, Options, run_job
from sceneparse.batch.planning import plan_jobs
from sceneparse.batch.receipts import Place
from sceneparse.batch.running import run_in_order
from sceneparse.core.errors import InputError, ModelError, SceneParseError
from sceneparse.core.settings import Settings
from sceneparse.export.page.index_page import counted


def parse(arguments: Namespace) -> int:
    if arguments.scheduler:  # its workers have current folders of their own
        arguments.photos = [photo.absolute() for photo in arguments.photos]
        for name in ("output", "depth", "model"):
            setattr(arguments, name, getattr(arguments, name) and getattr(arguments, name).absolute())
    found = find_photos(arguments.photos, arguments.depth)
    depths, options = find_depths(found.photos, arguments.depth), options_of(arguments)
    index = None
    if has_index(arguments.output) or (arguments.html and len(found.photos) > 1):
        index = Index(arguments.output, found)
        options = replace(options, suffixes=(*options.suffixes, THUMBNAIL), index=index.path.name)
    try:
        failures = _parse_each(arguments, found, depths, options, index)
    finally:
        if index:
            index.update()
    if index:
        print(f"index -> {index.path}")
    if others := sum(found.passed_over.values()):
        print(f"passed over {counted(others, 'other file')}")
    if failures and len(found.photos) > 1:
        print(f"sceneparse: {failures} of {len(found.photos)} photos failed", file=sys.stderr)
    return int(failures > 0)


def _parse_each(
    arguments: Namespace, found: Found, depths: list[Path | None], options: Options, index: Index | None
) -> int:
    """The count of failures."""
    photos = found.photos
    jobs, failures = min(arguments.jobs or cpu_count(), len(photos)), 0
    with ExitStack() as stack:
        executor: Executor | None = None
        if arguments.scheduler:
            from distributed import Client

            client = stack.enter_context(Client(arguments.scheduler, set_as_default=False))
            executor, jobs = client.get_executor(), arguments.jobs or sum(client.nthreads().values()) or 1
        elif len(photos) == 1:  # no process is worth starting, and the network may use every core
            executor = stack.enter_context(ThreadPoolExecutor(1))
        if arguments.same_lens:
            from sceneparse.batch.sharing import shared_lens

            settings = Settings(threads=1, provider=options.provider)
            lens = shared_lens(photos, executor, jobs, options.evidence, options.model, settings)
            options = replace(options, lens=lens)
        planned = plan_jobs(found, depths, arguments.output, options)
        results = run_in_order(partial(run_job, threads=int(len(photos) > 1)), planned, executor, jobs)
        stack.callback(results.close)
        for job, result in tqdm(results, total=len(photos), unit="photo", disable=len(photos) == 1 or None):
            if isinstance(result, ModelError):
                raise result  # every other photo would fail in the same way
            if index:
                index.record(job, result)
            if isinstance(result, SceneParseError):
                failures += 1
                tqdm.write(f"sceneparse: {result}", sys.stderr)
                continue
            outputs = result.place.output(".*")
            tqdm.write(f"{job.photo} -> {outputs}: {'already done; ' * result.skipped}{result.summary}")
            for doubt in result.doubts:
                tqdm.write(f"sceneparse: warning: {job.photo}: {with_flags(doubt)}", sys.stderr)
    return failures


def options_of(arguments: Namespace) -> Options:
    from sceneparse.core.distortion import Distortion

    stated = [name for name in ("fov", "intrinsics", "calibration", "same_lens") if getattr(arguments, name)]
    if len(stated) > 1 or (arguments.distortion and (arguments.calibration or arguments.same_lens)):
        first, second, *_ = (*stated, "distortion")
        raise InputError(f"give --{first} or --{second}, not both".replace("_", "-"))
    if arguments.camera_height and arguments.ceiling_height:
        raise InputError("give --camera-height or --ceiling-height, not both")
    K, size, distortion = None, None, arguments.distortion and Distortion(arguments.distortion)
    if arguments.intrinsics:
        fx, fy, cx, cy = arguments.intrinsics
        K = (fx, 0, cx, 0, fy, cy, 0, 0, 1)
    elif arguments.calibration:
        from sceneparse.camera.files import read_calibration

        camera = read_calibration(arguments.calibration, arguments.calibration_camera)
        K, size, distortion = tuple(camera.intrinsics.ravel().tolist()), camera.size, camera.distortion
    meshes = (MESHES[name] for name in sorted(set(arguments.mesh)))
    extras = *(PAGE,) * arguments.html, *(".graphml",) * arguments.graphml, *MAPS * arguments.maps
    if arguments.dxf:
        import_module("ezdxf")  # so that a missing extra is named once, before any parse
        extras = *extras, ".plan.dxf"
    plain = "fov", "depth_scale", "camera_height", "detail", "evidence", "model", "pinned", "provider"
    return Options(
        suffixes=(*DEFAULT, *meshes, *extras),
        intrinsics=K,
        calibrated_size=size,
        distortion=distortion,
        lens=None,
        up=arguments.up and tuple(arguments.up),
        check_inputs=not arguments.no_input_checks,
        **{name: getattr(arguments, name) for name in (*plain, "ceiling_height", "complete")},
    )


def edges(arguments: Namespace) -> int:
    from sceneparse.export.edge_panels import draw_edges
    from sceneparse.export.images import png
    from sceneparse.papers.structural.edges import structural_edges

    found = structural_edges(arguments.photo, evidence=arguments.evidence, model=arguments.model)
    contents = {".edges.png": png(draw_edges(found))}
    place = Place.of(arguments.photo, arguments.output, "edges").publish(contents)
    print(f"{arguments.photo} -> {place.output('.edges.png')}: {len(found.graph)} superpixels")
    return 0
