"""Which files the command line reads, and that it costs the user none."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sceneparse import InputError
from sceneparse.batch import outputs
from sceneparse.batch.finding import find_depths, find_photos
from sceneparse.batch.receipts import Place
from sceneparse.cli import main


@pytest.fixture
def run(scene, photo, tmp_path, monkeypatch, capsys):
    """Runs `parse` into "out", with a ready scene in place of each parse, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(outputs, "_parse", lambda job, threads: scene)

    def run(*options):
        assert main(["parse", "room.jpg", "-o", "out", *options]) == 0
        return capsys.readouterr().out

    return run


def image(path, dtype=np.uint8):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.full((20, 20), 99, dtype)).save(path)
    return path


@pytest.mark.parametrize("name", ["room.json", "room.obj/mesh.obj", "room.obj/material.mtl"])
def test_an_edited_output_survives_every_rerun(run, name):
    run("--mesh", "obj")
    edited = Path("out", name)
    edited.write_bytes(mine := edited.read_bytes().swapcase())  # of the same size
    assert "out/room-" in run("--mesh", "obj")
    assert "already done" in run("--mesh", "obj")
    run("--fov", "60")
    assert edited.read_bytes() == mine


def test_outputs_of_another_scene_go_and_those_of_the_same_stay(run):
    run("--mesh", "glb", "--mesh", "obj")
    run("--graphml")
    assert Path("out/room.glb").exists() and "already done" in run("--mesh", "obj")
    run("--fov", "60")
    assert sorted(p.name for p in Path("out").glob("room*")) == sorted(f"room{s}" for s in outputs.DEFAULT)


def test_a_users_own_obj_is_left_alone(run):
    Path("out").mkdir()
    Path("out/room.obj").write_text("mine")
    run("--mesh", "obj")
    assert Path("out/room.obj").read_text() == "mine" and len(list(Path("out").glob("room-*.obj/mesh.obj"))) == 1


def test_two_runs_that_planned_one_stem_both_keep_their_outputs(tmp_path):
    places = [Place.of(tmp_path / folder / "room.jpg", tmp_path) for folder in "ab"]
    assert all(place.is_free([".json"]) for place in places)
    first, second = (place.publish({".json": bytes(place.photo)}) for place in places)
    assert [place.output(".json").read_bytes() for place in (first, second)] == [bytes(p.photo) for p in places]


@pytest.mark.parametrize("refusal", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_need_not_have_flock(run, monkeypatch, refusal):
    def flock(*arguments):
        raise OSError(refusal, os.strerror(refusal))

    run()
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    assert "out/room.*" in run("--fov", "60") and "out/room.*" in run("--fov", "70")


def test_outputs_of_the_first_release_are_replaced_unless_edited(run):
    run()
    path = Path("out/.sceneparse/room.json")
    sizes = [Path(f"out/room{suffix}").stat().st_size for suffix in outputs.DEFAULT]
    old = json.dumps({"owner": json.loads(path.read_text())["owner"], "suffixes": outputs.DEFAULT, "sizes": sizes})
    path.write_text(old)
    assert "out/room.*" in run()
    path.write_text(old)
    os.utime("out/room.json", (path.stat().st_mtime + 9,) * 2)
    assert "out/room-" in run()


def test_edges_keeps_another_photos_picture(room, tmp_path):
    for folder in "aba":
        (tmp_path / folder).mkdir(exist_ok=True)
        Image.fromarray(room.image[::4, ::4]).save(photo := tmp_path / folder / "room.jpg")
        assert main(["edges", str(photo), "-o", str(tmp_path), "--evidence", "primitives"]) == 0
    assert len(list(tmp_path.glob("*.edges.png"))) == 2


def test_a_depth_folder_may_mirror_the_photos_but_not_be_ambiguous(tmp_path):
    photos = [image(tmp_path / "rgb" / folder / "0001.jpg") for folder in "ab"]
    image(tmp_path / "z" / "0001.png", np.uint16)
    with pytest.raises(InputError, match="could be the depth of"):
        find_depths(photos, tmp_path / "z")
    mirrored = [image(tmp_path / "z" / folder / "0001.png", np.uint16) for folder in "ab"]
    assert find_depths(photos, tmp_path / "z") == mirrored


def test_depth_files_are_not_photos_but_deep_grey_photos_are(tmp_path):
    photos = [image(tmp_path / "1.jpg"), image(tmp_path / "grey.png", np.uint16), image(tmp_path / "in depth.png")]
    depths = [image(tmp_path / name, np.uint16) for name in ("1.png", "1_depth.png", "depth/1.png")]
    assert find_photos([tmp_path]).photos == photos
    assert find_photos([photos[0], depths[0]], depth=tmp_path).photos == photos[:1]


def test_links_are_followed_once_and_a_loop_fails_alone(tmp_path, capsys):
    image(tmp_path / "outside.jpg")
    image(tmp_path / "elsewhere" / "a.jpg")
    (folder := tmp_path / "in").mkdir()
    for name, target in {"link": "../elsewhere", "twice": "link", "up": "..", "loop.jpg": "loop.jpg"}.items():
        (folder / name).symlink_to(target)
    assert find_photos([folder]).photos == [folder / "loop.jpg", folder / "link" / "a.jpg"]
    shutil.rmtree(tmp_path / "elsewhere")
    assert main(["parse", str(folder), "-o", str(tmp_path / "out")]) == 1
    assert "loop.jpg: Too many levels" in capsys.readouterr().err
