import numpy as np
import pytest
import yaml
from boxes.rooms import looking
from PIL import Image
from whole_rooms import EYE, K, panorama, pose_errors, walk

import sceneparse
from sceneparse.cli import main


def run(*words):
    return main(["room", *map(str, words), "--detail", "quick"])


@pytest.fixture
def recording(tmp_path):
    """Its frames are numbered from 8, so that the order of their names is not the order taken."""
    for name in ("color", "depth", "pose"):
        (tmp_path / name).mkdir()
    for number, view in enumerate(walk()[:5], 8):
        Image.fromarray(view.image).save(tmp_path / "color" / f"frame-{number}.color.png")
        Image.fromarray((view.truth.depth * 5000).astype(np.uint16)).save(
            tmp_path / "depth" / f"frame-{number}.png"
        )
        np.savetxt(tmp_path / "pose" / f"{number}.txt", view.pose)
    return tmp_path


def test_a_panorama_gives_a_plan_a_graph_and_a_scan_and_costs_nobody_a_file(tmp_path, capsys):
    Image.fromarray(panorama(looking(EYE, 10, 0))).save(path := tmp_path / "hall.jpg")
    out = tmp_path / "out"
    assert run(path, "-o", out, "--ceiling-height", 3, "--mesh", "glb", "--dxf", "--html") == 0
    names = {
        "hall.html",
        "hall.plan.svg",
        "hall.plan.dxf",
        "hall.graph.svg",
        "hall.graph.dot",
        "hall.json",
        "hall.glb",
    }
    assert {path.name for path in out.glob("hall*")} == names
    assert sceneparse.load(out / "hall.json").room.height == pytest.approx(3)
    assert "1 of 1 placed" in capsys.readouterr().out
    (out / "hall.plan.svg").write_text("my notes")
    assert run(path, "-o", out) == 0
    assert (out / "hall.plan.svg").read_text() == "my notes" and len(list(out.glob("hall-*.plan.svg"))) == 1


def test_a_recording_with_poses_and_depth(recording, capsys):
    (recording / "pose" / "10.txt").write_text("-inf -inf -inf -inf\n" * 4)
    options = "--poses", recording / "pose", "--depth", recording / "depth", "--depth-scale", 5000, "--map"
    assert run(recording / "color", *options, "--intrinsics", *K[[0, 1, 0, 1], [0, 1, 2, 2]], "-o", recording) == 0
    scan = sceneparse.load(recording / "color.json")
    assert scan.poses[2] is None and "frame-10.color.png" in capsys.readouterr().err
    assert pose_errors(scan.poses, [view.pose for view in walk()[:5]])[1].max() < 1e-4
    assert scan.poses[0][1, 3] == pytest.approx(1.4, abs=0.02) and scan.floor.measured > 0.9
    assert (
        recording / "color.map" / yaml.safe_load((recording / "color.map/map.yaml").read_text())["image"]
    ).exists()
    assert str(recording) not in (recording / "color.json").read_text()


def test_a_shells_order_is_mended_and_advice_names_flags(recording, capsys):
    for path in (recording / "pose").iterdir():
        np.savetxt(path, np.loadtxt(path) * np.array([[1, 1, 1, 6]] * 3 + [[1] * 4]))
    photos, options = (
        sorted((recording / "color").iterdir()),
        ("--poses", recording / "pose", "-o", recording / "out"),
    )
    assert run(*photos, *options) == 1
    assert "--unknown-unit" in capsys.readouterr().err and not list((recording / "out").glob("frame*"))
    assert run(*photos, *options, "--unknown-unit") == 0
    (saved,) = (recording / "out").glob("*.json")
    assert pose_errors(sceneparse.load(saved).poses, [view.pose for view in walk()[:5]])[1].max() < 0.15
