import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import ExifTags, Image

import sceneparse
from sceneparse.batch.finding import find_photos
from sceneparse.cli import main


def run(*words):
    return main([str(word) for word in words])


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".sceneparse")


def test_parse_writes_four_files_and_a_summary(photo, tmp_path, capsys):
    assert run("parse", photo, "-o", tmp_path / "out", "--fov", 75) == 0
    assert names(tmp_path / "out") == [
        "room.graph.dot",
        "room.graph.svg",
        "room.json",
        "room.overlay.png",
        "room.plan.svg",
    ]
    scene, printed = sceneparse.load(tmp_path / "out" / "room.json"), capsys.readouterr()
    assert f"{len(scene.surfaces)} surfaces" in printed.out and "75 degrees wide (given)" in printed.out
    assert not printed.err


def test_every_output_reads_back_and_none_carries_exif(room, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "SECRET"
    Image.fromarray(room.image).save(photo := tmp_path / "a b.jpg", exif=exif)
    Image.fromarray((room.truth.depth * 5000).astype(np.uint16)).save(depth := tmp_path / "d.png")
    meshes = ["--mesh", "glb", "--mesh", "obj", "--mesh", "ply"]
    out = tmp_path / "out"
    assert (
        run(
            "parse",
            photo,
            "-o",
            out,
            "--fov",
            75,
            "--depth",
            depth,
            "--depth-scale",
            5000,
            "--maps",
            "--graphml",
            *meshes,
        )
        == 0
    )
    scene = sceneparse.load(out / "a b.json")
    assert scene.floor.offset == pytest.approx(1.5, abs=0.02)
    assert np.array_equal(Image.open(out / "a b.labels.png"), scene.labels)
    assert np.abs(np.asarray(Image.open(out / "a b.depth.png")) / 1000 - scene.depth).max() < 1e-3
    for name in ("a b.glb", "a b.ply", "a b.obj/mesh.obj"):
        assert trimesh.load_mesh(out / name).area == pytest.approx(scene.to_mesh().area, rel=1e-3)
    assert not any(b"SECRET" in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_a_rerun_skips_only_what_is_unchanged_and_whole(photo, room, tmp_path, capsys):
    def skipped(*options):
        assert run("parse", photo, "-o", tmp_path / "out", *options) == 0
        return "already done" in capsys.readouterr().out

    assert [skipped(), skipped(), skipped("--fov", 60), skipped("--fov", 60)] == [False, True, False, True]
    (tmp_path / "out" / "room.graph.svg").unlink()
    assert not skipped("--fov", 60)
    Image.fromarray(room.image[:, ::-1]).save(photo)
    assert not skipped("--fov", 60)
    assert len(names(tmp_path / "out")) == 5


def test_nothing_overwrites_another_photos_outputs_or_a_users_file(photo, tmp_path, capsys):
    for folder in ("in/a", "in/b", "later"):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(photo, tmp_path / folder)
    (tmp_path / "in" / "broken.png").write_text("no")
    (out := tmp_path / "out").mkdir()
    (out / "room.json").write_text("my notes")
    assert run("parse", tmp_path / "in", "-o", out) == 1
    assert "broken.png: not an image" in capsys.readouterr().err
    assert run("parse", tmp_path / "later", "-o", out) == 0
    assert len(list(out.glob("*.overlay.png"))) == 3
    assert (out / "room.json").read_text() == "my notes"


def test_a_folder_yields_every_format_that_is_read(tmp_path):
    photos = [tmp_path / name for name in ("a.HIF", "b.jfif", "c.jp2", "d.mpo", "e.ppm")]
    for path in (*photos, tmp_path / "notes.pdf", tmp_path / "icon.ico"):
        path.touch()
    assert find_photos([tmp_path]).photos == photos


def test_an_input_depth_map_is_never_overwritten(photo, room, tmp_path):
    assert run("parse", photo, "-o", tmp_path, "--maps") == 0
    Image.fromarray((room.truth.depth * 1000).astype(np.uint16)).save(depth := tmp_path / "room.depth.png")
    before = depth.read_bytes()
    assert run("parse", photo, "-o", tmp_path, "--maps", "--depth", tmp_path) == 0
    assert depth.read_bytes() == before


def test_a_full_disk_leaves_no_half_file(photo, tmp_path, monkeypatch, capsys):
    write = Path.write_bytes

    def fill_up(path, data):
        write(path, data[:2000])
        if len(data) > 2000:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert run("parse", photo, "-o", tmp_path / "out") == 1
    assert "No space left" in capsys.readouterr().err and names(tmp_path / "out") == []


def test_a_blank_photo_gets_a_warning(tmp_path, capsys):
    Image.new("RGB", (200, 150), "white").save(tmp_path / "blank.png")
    assert run("parse", tmp_path / "blank.png", "-o", tmp_path) == 0
    assert "warning" in capsys.readouterr().err


def test_errors_are_one_line(tmp_path, capsys):
    assert run("parse", tmp_path / "missing.jpg", "-o", tmp_path) == 1
    with pytest.raises(SystemExit, match="2"):
        run("parse", "a.jpg", "--fov", "-3")
    missing, usage = capsys.readouterr().err.splitlines()
    assert "missing.jpg: No such file" in missing and "--fov" in usage


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        run("--version")
    assert capsys.readouterr().out == f"sceneparse {sceneparse.__version__}\n"


def test_edges_draws_four_panels(photo, tmp_path):
    assert run("edges", photo, "-o", tmp_path) == 0
    assert Image.open(tmp_path / "room.edges.png").size == (1288, 1024)


def test_a_plan_for_cad_or_the_name_of_its_extra(photo, tmp_path, monkeypatch, capsys):
    ezdxf = pytest.importorskip("ezdxf")
    assert run("parse", photo, "-o", tmp_path, "--dxf") == 0
    assert len(ezdxf.readfile(tmp_path / "room.plan.dxf").modelspace()) > 2
    monkeypatch.setitem(sys.modules, "ezdxf", None)
    assert run("parse", photo, "-o", tmp_path, "--dxf") == 1 and '"dxf" extra' in capsys.readouterr().err


def test_the_command_starts_no_idle_blas_threads(photo, tmp_path):
    code = """
import threadpoolctl; from sceneparse.cli import program
assert program() == 0
pools = threadpoolctl.ThreadpoolController().select(internal_api="openblas").info()
assert all(pool["num_threads"] == 1 for pool in pools)"""
    plain = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    subprocess.run([sys.executable, "-c", code, "parse", photo, "-o", tmp_path], env=plain, check=True)
