import shutil
from collections import defaultdict

import networkx as nx
import numpy as np
import pytest
from PIL import Image
from rooms import write_frames

import sceneparse
from sceneparse.cli import main
from sceneparse.core.geometry import degrees_between
from sceneparse.core.model import Model
from sceneparse.core.settings import POTENTIALS
from sceneparse.evidence.depth_normals import normals_from_depth
from sceneparse.evidence.depth_planes import planes_from_depth
from sceneparse.learn import primitives, weights
from sceneparse.learn.dataset import read_frames, split
from sceneparse.learn.metrics import covering
from sceneparse.learn.scale import best_factor


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_frames(tmp_path_factory.mktemp("frames"), 6)


@pytest.fixture
def copy(data, tmp_path):
    return shutil.copytree(data, tmp_path / "data")


def test_normals_and_planes_from_depth(room):
    normals = normals_from_depth(room.truth.depth, room.K)
    assert np.percentile(degrees_between(normals, room.truth.normals), 85) < 0.5
    assert (
        covering(planes_from_depth(room.truth.depth, normals, room.truth.valid, room.K)[0] + 1, room.truth) > 0.97
    )


def test_half_discs_tell_convex_from_concave_from_occluding(room):
    for kind, point in enumerate([(-0.4, 0.8, -1), (-0.4, 0, -1), (-0.4, 0.8, -1.7)]):
        column, row = np.rint(room.pixel(*point)).astype(int)
        nearby = room.truth.edges[row - 2 : row + 3, column - 2 : column + 3].max((0, 1))
        assert nearby[kind] > 0.7 and np.delete(nearby, kind).max() < 0.2


SAVED = {
    "semicolons": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "excel": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "title and gaps": lambda text: (
        "My frames,,\n\n" + text.replace("fx", " FX ").replace("\n", "\n,,,\n")
    ).encode(),
    "zeros dropped": lambda text: text.replace("\n000", "\n").encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_table_reads_the_same_however_it_was_saved(data, copy, how):
    (copy / "frames.csv").write_bytes(SAVED[how]((data / "frames.csv").read_text()))
    original, saved = ([(f.name, f.group, f.K.tolist()) for f in read_frames(folder)] for folder in (data, copy))
    assert saved == original


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: (d / "0001.jpg").unlink(), r"0001\.jpg: No such file.*line 3"),
        (lambda d: Image.new("L", (320, 240)).save(d / "0002.depth.png"), r"0002\.depth\.png.*16-bit"),
        (lambda d: Image.new("L", (32, 24)).save(d / "0000.labels.png"), r"0000\.labels\.png is 32x24"),
        (lambda d: (d / "frames.csv").write_text("name,fx,fy,cx,cy\n0000,wide,1,1,1"), "line 2, fx"),
        (lambda d: (d / "frames.csv").write_text("name;fx;fy;cx;cy\n0000;1,200;1;1;1"), "thousands or decimals"),
        (lambda d: (d / "frames.csv").write_text("name,fx\n"), "no header"),
    ],
)
def test_faults_in_a_folder_are_named(copy, damage, message):
    damage(copy)
    with pytest.raises(sceneparse.DatasetError, match=message):
        read_frames(copy)


def test_the_best_factor_is_that_of_a_search():
    ratios, factors = np.random.default_rng(0).lognormal(0.1, 0.3, 2000), np.linspace(0.5, 1.5, 1001)
    best = factors[np.abs(factors[:, None] * ratios - 1).mean(1).argmin()]
    assert best_factor(ratios) == pytest.approx(best, abs=0.003)


def test_groups_are_never_split(data):
    fitted, held_out = ({frame.group for frame in part} for part in split(read_frames(data)))
    assert fitted and held_out and not fitted & held_out


def test_training_is_seeded_resumes_and_gives_a_model_that_parses(data, room, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "FACTORS", (0.5,))

    def train(name, cache):
        words = [
            "train",
            data,
            "-o",
            tmp_path / name,
            "--cache",
            tmp_path / cache,
            "--parts",
            "edges",
            "primitives",
        ]
        assert main([*map(str, words), "--jobs", "1"]) == 0
        return Model.open(tmp_path / name).checksums

    def interrupt(*_):
        raise KeyboardInterrupt

    first = train("a", "one")
    with monkeypatch.context() as patch:
        patch.setattr(primitives, "_calibrated", interrupt)
        assert (
            main(["train", str(data), "-o", str(tmp_path / "b"), "--cache", str(tmp_path / "two"), "--jobs", "1"])
            == 130
        )
    monkeypatch.setattr(primitives, "pyramid", interrupt)  # the patches must now come from the cache
    assert train("b", "two") == first
    scene = sceneparse.parse(room.image, intrinsics=room.K, evidence="primitives", model=tmp_path / "a")
    shipped = Model.open().arrays("primitives-weights")
    assert {weight / shipped[name][0] for name, weight in scene.cells.graph["weights"].items()} <= {0.5, 1}
    assert (degrees_between(scene.normals, room.truth.normals) < 11.25).mean() > 0.4


def test_the_search_varies_every_weight_and_keeps_what_gains(data, tmp_path, monkeypatch):
    start, frames = {name: w[0] for name, w in Model.open().arrays("region-weights").items()}, read_frames(data)
    monkeypatch.setattr(weights, "_trials", lambda frame, trials, **_: trials)
    monkeypatch.setattr(
        weights, "summary", lambda tried: defaultdict(float, covering=np.log([*tried[0].values()]).sum())
    )
    found = weights.search_weights(frames, "network", Model.open(), tmp_path, 1)
    assert found == pytest.approx({name: start[name] * max(weights.FACTORS) for name in POTENTIALS})


def test_an_ablation_that_chooses_no_cell_is_one_surface(predicted, monkeypatch):
    from sceneparse.learn.evaluation import origami

    monkeypatch.setattr(origami, "solve", lambda cells, settings: nx.set_node_attributes(cells, False, "active"))
    assert len(origami._ablated(predicted, "without local", "network").surfaces) == 1


def test_evaluate_writes_tables_and_plots(data, tmp_path):
    out = tmp_path / "results"
    assert main(["evaluate", str(data), "-o", str(out), "--every", "3", "--jobs", "1"]) == 0
    rows = [line.split(",") for line in (out / "network-normals.csv").read_text().splitlines()]
    assert [row[0] for row in rows[1:]] == ["local evidence", "snapped to the axes", "full"]
    assert float(rows[-1][2]) < 5
    ablation = (out / "network-ablation.csv").read_text()
    assert all(row in ablation for row in ("no program", "no pair potentials", "without occluding"))
    page = (out / "results.md").read_text()
    assert len(plots := list(out.glob("*.png"))) == 8 and all(plot.name in page for plot in plots)
