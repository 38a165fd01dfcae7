import json

import numpy as np
import pytest
from PIL import Image
from rooms import furnished, write_frames
from safetensors.numpy import save_file

import sceneparse
from sceneparse.cli import main
from sceneparse.core.classes import CHANNEL
from sceneparse.core.geometry import degrees_between, dot, resized, resized_labels
from sceneparse.core.model import SHIPPED, Model, save_part, start_folder
from sceneparse.evidence.encoder import Encoder, read_checkpoint
from sceneparse.learn import weights
from sceneparse.learn.dataset import read_frames
from sceneparse.learn.network.lessons import CREDIT, EXACT_ROWS, frame_lesson
from sceneparse.learn.network.photo_lessons import photo_lesson, voted_labels
from sceneparse.learn.network.schedule import Schedule
from sceneparse.learn.potentials import examples
from sceneparse.learn.reference import UNKNOWN

torch = pytest.importorskip("torch", reason='needs the "train" extra')

from sceneparse.learn.network import batches, descent, fitting, large_reader, windows  # noqa: E402
from sceneparse.learn.network.losses import geometry_loss, things_loss  # noqa: E402
from sceneparse.learn.network.optimizing import Optimizer  # noqa: E402
from sceneparse.learn.network.transformer import Transformer  # noqa: E402


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_frames(tmp_path_factory.mktemp("frames"), 6)


@pytest.fixture(scope="module")
def lessons(data, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    return [frame_lesson(frame, cache) for frame in read_frames(data)]


@pytest.fixture
def tiny_views(monkeypatch):
    monkeypatch.setattr(batches, "_GRIDS", [(8, 6)])


@pytest.fixture
def small_for_large(monkeypatch, tmp_path):
    """The small encoder stands in for the large one, which is a gigabyte."""
    save_file(read_checkpoint(), path := tmp_path / "encoder.safetensors")
    monkeypatch.setattr(large_reader, "_published", lambda: path)


def views_of(paths, seed):
    return batches.batch_of(batches.Step(tuple(paths), seed))


@pytest.mark.parametrize("seed", range(6))
def test_a_turned_or_mirrored_view_keeps_the_floor_one_plane(lessons, seed, monkeypatch):
    monkeypatch.setattr(batches, "_HIDDEN_CAMERAS", 0)
    batch = views_of([lessons[seed]] * 3, seed)
    targets = {name: values[:, 1::3, 1::3].numpy() for name, values in batch.targets.items()}
    rays = batch.cameras["rays"].numpy()
    offsets = -dot(targets["normals"], rays / rays[..., 2:] * targets["depth"][..., None])
    floor = (targets["labels"] == 1) & (targets["planarity"] == 1)
    assert np.percentile(np.abs(offsets[floor] - furnished(seed, (320, 240)).pose[1, 3]), 80) < 0.03


def test_a_views_image_and_targets_lie_on_each_other(lessons, tmp_path):
    lesson = dict(np.load(lessons[0]))
    stripes = (np.indices(lesson["depth"].shape) // [[[17]], [[29]]]).sum(0) % 2
    np.savez(
        tmp_path / "a.npz", **lesson | {"planarity": stripes, "image": np.dstack([stripes * 255] * 3).astype("u1")}
    )
    batch = views_of([tmp_path / "a.npz"] * 8, 0)
    for image, target in zip(batch.images.numpy(), batch.targets["planarity"].numpy(), strict=True):
        assert ((resized(image, target.shape[::-1])[..., 0] > 127) == target).mean() > 0.97


def test_a_drawn_wall_may_be_trim_just_above_the_floor_but_seldom_higher(lessons):
    lesson = np.load(lessons[0])
    truth = furnished(0, (320, 240))
    rays = (
        np.dstack([*np.meshgrid(np.arange(320), np.arange(240)), np.ones((240, 320))]) @ np.linalg.inv(truth.K).T
    )
    heights = (rays * lesson["depth"][..., None]) @ truth.pose[1, :3] + truth.pose[1, 3]
    credit = CREDIT[lesson["labels"]]
    wall, trim = credit[..., CHANNEL["wall"]] == 1, credit[..., CHANNEL["trim"]] > 0
    assert trim[wall & (heights < 0.06)].mean() > 0.9 and trim[wall & (np.abs(heights - 1.2) < 0.5)].mean() < 0.1


def test_spoiling_any_one_of_the_true_maps_costs_loss(lessons, tiny_views):
    batch = views_of(lessons[:2], 1)
    targets, small = batch.targets, {name: values[:, 1::3, 1::3] for name, values in batch.targets.items()}
    codes = 3 * torch.randn(500, 6, generator=torch.Generator().manual_seed(0))
    coarse = {
        "normals": small["normals"],
        "log_depth": small["depth"].log()[..., None],
        "edges": small["edges"].logit(0.01),
        "planarity": small["planarity"].logit(0.01)[..., None],
        "log_focal": batch.cameras["log_focal"][:, None],
    }
    fine = {
        "classes": 9 * torch.from_numpy(CREDIT)[targets["labels"].long()],
        "edges": (0.3 * targets["kinds"]).logit(0.01),
        "embedding": codes[targets["surfaces"].long()],
        "instances": codes[targets["instances"][:, 2::4, 2::4].long()],
    }
    batch.cameras["lens"][:, 1] = 0

    def loss(coarse, fine):
        torch.manual_seed(1)
        spread = {"log_uncertainty": 0 * coarse["log_depth"]}
        return geometry_loss(coarse | spread, targets, batch.cameras) + things_loss(fine, targets)

    least = loss(coarse, fine)
    assert all(loss(coarse | {name: maps.flip(0)}, fine) > least + 0.005 for name, maps in coarse.items())
    assert all(loss(coarse, fine | {name: maps.flip(0)}) > least + 0.005 for name, maps in fine.items())


@pytest.fixture(scope="module")
def labelled(room, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photo")
    Image.fromarray(room.image).save(folder / "a.png")
    return photo_lesson(folder / "a.png", Model.open(), lambda image: np.zeros((120, 160, 24), "f"), folder)


def test_a_second_opinion_of_the_mirror_image_lands_on_the_right_pixels(room, tmp_path):
    def red_is_a_sink(image):
        red = (resized(image, (160, 120)) == (255, 0, 0)).all(-1)
        return 3 * np.eye(24, dtype="f")[CHANNEL["sink"]] * red[..., None]

    image, side = room.image.copy(), len(room.image) // 4
    image[side : 2 * side, side : 2 * side] = 255, 0, 0
    Image.fromarray(image).save(tmp_path / "a.png")
    lesson = np.load(photo_lesson(tmp_path / "a.png", Model.open(), red_is_a_sink, tmp_path))
    said, red = lesson["labels"] == EXACT_ROWS + CHANNEL["sink"], (lesson["image"] == (255, 0, 0)).all(-1)
    assert (said & red).sum() > 0.8 * (said | red).sum()


def test_the_large_reader_learns_to_find_a_floor(lessons, room, tmp_path, monkeypatch, small_for_large):
    monkeypatch.setattr(large_reader, "_EPOCHS", 6)
    classes = large_reader.fit_large_reader(lessons, [], Model.open(), 0, tmp_path, 1)(room.image)
    said, floor = classes.argmax(-1) == CHANNEL["floor"], resized_labels(room.truth.roles, (288, 216)) == 0
    assert (said & floor).sum() > 0.8 * (said | floor).sum()


def test_a_photos_lesson_is_near_the_truth_that_it_never_saw(labelled, room):
    lesson = np.load(labelled)
    valid, size = lesson["valid"], lesson["valid"].shape[::-1]
    normals = resized(room.truth.normals, size)
    assert valid.mean() > 0.85 and np.percentile(degrees_between(lesson["normals"], normals)[valid], 80) < 4
    assert lesson["K"][0, 0] / size[0] == pytest.approx(room.K[0, 0] / room.image.shape[1], rel=0.08)
    floor = resized_labels(room.truth.roles, size) == 0
    said = np.isin(lesson["labels"] - EXACT_ROWS, [CHANNEL["floor"], CHANNEL["rug"]])
    assert (said & floor).sum() > 0.85 * (said | floor).sum()


def test_a_photo_teaches_only_classes_normals_depth_and_the_lens(labelled, tiny_views):
    batch = views_of([labelled], 0)
    coarse = {"normals": 3, "log_depth": 1, "log_uncertainty": 1, "edges": 3, "planarity": 1}
    coarse = {name: torch.rand(1, 24, 32, width) / 2 for name, width in coarse.items()}
    fine = {
        name: torch.rand(1, 72, 96, width) for name, width in {"classes": 24, "edges": 3, "embedding": 4}.items()
    }
    fine["instances"] = torch.rand(1, 18, 24, 4)
    coarse["log_focal"], batch.cameras["lens"][:, 1] = torch.zeros(1, 1), 0
    outputs = [(name, maps.requires_grad_()) for part in (coarse, fine) for name, maps in part.items()]
    (geometry_loss(coarse, batch.targets, batch.cameras) + things_loss(fine, batch.targets)).backward()
    assert [name for name, maps in outputs if maps.grad.any()] == ["normals", "log_depth", "log_focal", "classes"]


def test_a_photos_broad_doubt_gets_no_label_but_its_outlines_do():
    image, classes = np.zeros((60, 90, 3), np.uint8), np.zeros((60, 90, len(CHANNEL)), np.float32)
    image[:, 30:], image[:, 60:] = 120, 240
    classes[:, :30, CHANNEL["wall"]] = classes[:, 30:60, CHANNEL["door"]] = 1
    classes[:, 60:, :3] = 1 / 3
    labels = voted_labels(classes, resized(image, (270, 180)))[90]
    assert set(labels[:88]) == {EXACT_ROWS + CHANNEL["wall"]} and UNKNOWN not in labels[:170]
    assert set(labels[92:170]) == {EXACT_ROWS + CHANNEL["door"]} and set(labels[190:]) == {UNKNOWN}


def test_a_window_cuts_the_same_place_from_features_and_maps():
    patches = torch.arange(18 * 24).reshape(18, 24, 1)
    view = {"features": patches, "labels": patches[..., 0].repeat_interleave(12, 0).repeat_interleave(12, 1)}
    cuts = [windows._window(view, 8, np.random.default_rng(seed)) for seed in range(200)]
    assert all((cut["labels"][5::12, 11::12] == cut["features"][..., 0]).all() for cut in cuts)
    assert len(torch.cat([cut["features"] for cut in cuts]).unique()) == 18 * 24


def test_each_frame_gets_its_views_and_each_step_one_of_every_other_kind():
    others = [list(range(100, 107)), [], [200, 201]]
    steps = batches.plan_steps(list(range(10)), others, 6, np.random.default_rng(0))
    assert {tuple(lesson // 100 for lesson in step.lessons) for step in steps} == {(0, 0, 0, 1, 2)}
    assert np.bincount([lesson for step in steps for lesson in step.lessons])[:10].tolist() == [6] * 10


def test_an_interrupted_run_resumes_to_the_same_weights(lessons, tmp_path, monkeypatch, tiny_views):
    monkeypatch.setattr(descent, "_SECONDS_PER_CHECKPOINT", 0)
    step, taken = Optimizer.step, []

    def fit(folder):
        (tmp_path / folder).mkdir(exist_ok=True)
        return fitting.fit_network(lessons[:3], [], Schedule(1, 2, (1, 4), 0), None, 0, tmp_path / folder, 1)

    def failing(*arguments):
        taken.append(1)
        if len(taken) in (3, 6):  # as the encoder is tuned, and among the windows
            raise KeyboardInterrupt
        step(*arguments)

    whole = fit("whole")
    monkeypatch.setattr(Optimizer, "step", failing)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            fit("parts")
    resumed = fit("parts")
    assert len(taken) == 7 and resumed["decoder.onnx"] == whole["decoder.onnx"]
    assert whole["tuning"] and all((resumed["tuning"][name] == a).all() for name, a in whole["tuning"].items())


def test_training_refuses_a_foreign_start_and_a_head_that_nothing_would_fit(data, tmp_path, capsys, tiny_views):
    start_folder(tmp_path / "start")
    save_part(tmp_path / "start", "head.onnx", Model.open().read("decoder.onnx"), "")
    words = ["train", str(data), "-o", str(tmp_path / "new"), "--parts", "network", "--jobs", "1"]
    assert main([*words, "--rounds", "--tune", "0"]) == 1 and "would not be fitted" in capsys.readouterr().err
    assert main([*words, "--init", str(tmp_path / "start")]) == 1
    assert "head.onnx is not a graph" in capsys.readouterr().err


def test_the_network_trains_continues_from_a_model_and_parses(
    data, room, tmp_path, monkeypatch, tiny_views, small_for_large
):
    monkeypatch.setattr(weights, "FACTORS", ())
    monkeypatch.setattr(examples, "VIEWS", 2)

    def train(name, *options):
        words = ["train", data, "-o", tmp_path / name, "--parts", "network", "--rounds", "1x1", "--jobs", "1"]
        words += ["--windows", "1x1"]
        assert main([*map(str, words), *options]) == 0
        return sceneparse.parse(room.image, intrinsics=room.K, model=tmp_path / name).evidence

    (photos := tmp_path / "photos").mkdir()
    Image.fromarray(room.image).save(photos / "a.jpg")
    fresh = train("fresh", "--tune", "0")
    continued = train("continued", "--tune", "1", "--init", str(SHIPPED), "--photos", str(photos))
    parts = json.loads((tmp_path / "continued" / "model.json").read_text())["parts"]
    assert parts["head.onnx"]["trained_on"].endswith("and 1 unlabelled photos")
    assert np.finfo(float).tiny / 2 > 0, "training left subnormal floats switched off"
    assert fresh.classes.shape == continued.classes.shape == (216, 288, 24)
    errors = [
        np.median(degrees_between(e.normals, resized(room.truth.normals, e.size))) for e in (fresh, continued)
    ]
    assert errors[1] < 6 < errors[0]
    tunings = [
        Model.open(folder).arrays("tuning") for folder in (tmp_path / "fresh", tmp_path / "continued", None)
    ]
    assert not tunings[0] and any((array != tunings[2][name]).any() for name, array in tunings[1].items())


def test_the_encoder_in_torch_is_the_encoder_in_onnx(room):
    image, checkpoint = resized(room.image, (112, 84)), read_checkpoint()
    features = Transformer(checkpoint).eval()(torch.tensor(image[None]).float()).detach().numpy()
    assert np.corrcoef(features.ravel(), Encoder(checkpoint, 1)(image).ravel())[0, 1] > 0.97
