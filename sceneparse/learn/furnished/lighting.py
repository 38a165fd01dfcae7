"""The photo of a room: path tracing, denoising, texturing and developing.

Light is traced over each part's mean colour and denoised; the textures are multiplied in afterwards. A few
samples a pixel then leave them sharp.
"""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from sceneparse.core.geometry import Array
from sceneparse.learn.furnished.casting import Camera, Soup
from sceneparse.learn.furnished.room import Light

_SAMPLES = 2
_LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)


def photograph(soup: Soup, lights: list[Light], camera: Camera, random: Generator) -> Array:
    """The image (rows, columns, 3) as uint8 sRGB."""
    return developed(exposed(soup, lights, camera, random), random)


def exposed(soup: Soup, lights: list[Light], camera: Camera, random: Generator, flashes: float = 0.5) -> Array:
    """Radiance, mean colour, textured colour and glow, as 12 channels. `flashes` is the chance of a flash."""
    centres, corners = _surface(soup, camera, False), _surface(soup, camera, True)
    around = corners[:-1, :-1] + corners[1:, :-1] + corners[:-1, 1:] + corners[1:, 1:]
    mean, textured, glow, normals = np.split(0.5 * centres + 0.125 * around, 4, -1)
    flash = Light("bulb", camera.pose, np.full(3, random.uniform(0.3, 2.5)))
    lights = [*lights, flash] if random.random() < flashes else lights
    radiance = _denoised(_traced(soup, lights, camera, int(random.integers(2**31))), mean, normals)
    return np.dstack([radiance, mean, textured, glow])


def _surface(soup: Soup, camera: Camera, corners: bool) -> Array:
    """Mean colour, textured colour, glow and normal, as 12 channels."""
    grid = camera.rays(corners).astype(np.float32)
    rays, origin = grid.reshape(-1, 3), camera.pose[:3, 3]
    hits = soup.cast(origin, rays)
    part, flat = soup.part[hits.triangle], soup.face_normals[hits.triangle]
    mean = np.array([p.finish.mean for p in soup.parts], np.float32)[part]
    colour = mean.copy()
    slant = np.sqrt(np.abs(np.einsum("ni,ni->n", flat, rays)) + 0.02)
    footprint = hits.depth / camera.K[0, 0] / slant
    for index in np.flatnonzero(np.bincount(part)).tolist():
        finish, coordinates = soup.parts[index].finish, soup.parts[index].uv
        if finish.texture.size == 3:
            continue
        chosen = np.flatnonzero(part == index)
        if coordinates is None:
            points = origin + rays[chosen] * hits.depth[chosen, None]
            axes = np.array([[2, 1], [0, 2], [0, 1]])[np.abs(flat[chosen]).argmax(1)]
            uv = np.take_along_axis(points, axes, 1) / finish.metres
        else:
            uv = np.einsum(
                "nc,nci->ni", hits.weights[chosen], coordinates[hits.triangle[chosen] - soup.starts[index]]
            )
        colour[chosen] = finish.colours(uv, footprint[chosen] / finish.metres)
    glow = colour * np.array([p.finish.glow for p in soup.parts], np.float32)[part, None]
    solid = np.array([p.finish.sheen != "pane" for p in soup.parts])[part, None]
    channels = [mean * solid, colour * solid, glow, soup.shading_normals(hits, rays)]
    return np.concatenate(channels, 1, dtype=np.float32).reshape(*grid.shape[:2], 12)


@cache
def _mitsuba() -> Any:
    import drjit
    import mitsuba

    mitsuba.set_variant("scalar_rgb")
    mitsuba.set_log_level(mitsuba.LogLevel.Error)
    drjit.set_thread_count(1)
    return mitsuba


def _traced(soup: Soup, lights: list[Light], camera: Camera, seed: int) -> Array:
    mi = _mitsuba()
    colour = {"type": "mesh_attribute", "name": "face_colour"}
    bsdfs = {
        "matte": {"type": "diffuse", "reflectance": colour},
        "gloss": {"type": "principled", "base_color": colour, "roughness": 0.33, "specular": 0.4},
        "mirror": {"type": "conductor", "specular_reflectance": 0.9},
    }
    film = {"type": "hdrfilm", "width": camera.width, "height": camera.height, "rfilter": {"type": "box"}}
    scene: dict[str, Any] = {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": 4, "rr_depth": 2, "hide_emitters": True},
        "sensor": {
            "type": "perspective",
            "fov": float(np.degrees(camera.fov)),
            "to_world": mi.ScalarTransform4f(camera.pose @ np.diag([-1, -1, 1, 1])),
            "film": film,
            "sampler": {"type": "independent", "sample_count": _SAMPLES},
        },
    }
    colours = np.array([np.clip(part.finish.mean, 0, 0.9) for part in soup.parts], np.float32)[soup.part]
    for sheen, bsdf in bsdfs.items():
        chosen = np.array([part.finish.sheen == sheen for part in soup.parts])[soup.part]
        if count := int(chosen.sum()):
            properties = mi.Properties()
            properties["bsdf"] = mi.load_dict({"type": "twosided", "bsdf": bsdf})
            mesh = mi.Mesh(sheen, 3 * count, count, properties, has_vertex_normals=True)
            buffers = mi.traverse(mesh)
            buffers["vertex_positions"] = soup.triangles[chosen].ravel()
            buffers["faces"] = np.arange(3 * count, dtype=np.uint32)
            buffers.update()
            buffers["vertex_normals"] = soup.normals[chosen].ravel()  # new positions reset them
            buffers.update()
            mesh.add_attribute("face_colour", 3, colours[chosen].ravel())
            scene[sheen] = mesh
    for index, light in enumerate(lights):
        power, pose = {"type": "rgb", "value": light.power.tolist()}, light.pose
        if light.kind == "sky":
            sky = {"type": "area", "radiance": power, "sampling_weight": 2.0}
            emitter = {"type": "rectangle", "to_world": mi.ScalarTransform4f(pose), "emitter": sky}
        elif light.kind == "sun":
            emitter = {"type": "directional", "direction": pose[:3, 2].tolist(), "irradiance": power}
        else:
            emitter = {"type": "point", "position": pose[:3, 3].tolist(), "intensity": power}
        scene[f"light{index}"] = emitter
    return np.nan_to_num(np.array(mi.render(mi.load_dict(scene, parallel=False), seed=seed)), posinf=0)


@cache
def _denoiser() -> Any:
    import pyoidn

    device = pyoidn.Device(pyoidn.OIDN_DEVICE_TYPE_CPU)
    device.set_int("numThreads", 1)
    device.set_bool("setAffinity", False)
    device.commit()
    return device


def _denoised(radiance: Array, albedo: Array, normals: Array) -> Array:
    import pyoidn

    images = {"color": np.clip(radiance, 0, 30), "albedo": np.clip(albedo, 0, 1), "normal": normals}
    margin = ((4, 4), (4, 4), (0, 0))  # the denoiser speckles its outermost pixels
    images = {name: np.pad(image.astype(np.float32), margin, "reflect") for name, image in images.items()}
    images["output"] = np.empty_like(images["color"])
    with pyoidn.Filter(_denoiser(), pyoidn.OIDN_FILTER_TYPE_RT) as denoise:
        for name, image in images.items():
            denoise.set_image(name, image, pyoidn.OIDN_FORMAT_FLOAT3)
        denoise.set_bool("hdr", True)
        denoise.set_quality(pyoidn.OIDN_QUALITY_FAST)
        denoise.commit()
        denoise.execute()
    if error := _denoiser().get_error():
        raise RuntimeError(f"denoising failed: {error}")
    return images["output"][4:-4, 4:-4]


def developed(exposure: Array, random: Generator) -> Array:
    """Balanced and exposed by the light that falls on the room, with its shadows lifted as a camera would."""
    radiance, mean, textured, glow = np.split(exposure, 4, -1)
    light = np.median((radiance / (mean + 0.02))[mean @ _LUMA > 0.03][::7], 0) + 1e-4
    level = light @ _LUMA
    radiance = radiance / level / (light / level) ** random.uniform(0.65, 1)
    radiance = radiance + mean * random.uniform(0.05, 0.4)  # stands in for the bounces that were not traced
    falling = np.log((radiance @ _LUMA + 0.05) / (mean @ _LUMA + 0.05)).astype(np.float32)
    evened = radiance * np.exp(-random.uniform(0.1, 0.5) * cv2.GaussianBlur(falling, (0, 0), 25))[..., None]
    gain = random.uniform(0.75, 1.4) if random.random() < 0.88 else random.uniform(0.3, 0.75)
    linear = (evened * (textured + 0.01) / (mean + 0.01) * 0.85 + glow) * gain
    linear = np.maximum(linear + 0.03 * cv2.GaussianBlur(np.minimum(glow, 6), (0, 0), 5), 0)
    image = (linear / (1 + linear**2.5) ** 0.4) ** (random.uniform(1, 1.25) / 2.2)
    image += random.uniform(0, 0.45) * (image - cv2.GaussianBlur(image, (0, 0), 1))
    image += random.normal(0, random.uniform(0, 0.008), (*image.shape[:2], 1))
    return np.rint(255 * np.clip(image, 0, 1)).astype(np.uint8)
