from dataclasses import replace

import numpy as np
import pytest
from rooms import furnished, write_frames

import sceneparse
from sceneparse.cli import main
from sceneparse.core.classes import CHANNEL
from sceneparse.core.geometry import degrees_between, dot, resized
from sceneparse.core.model import SHIPPED, Model
from sceneparse.evidence.encoder import Encoder, read_checkpoint
from sceneparse.learn import weights
from sceneparse.learn.dataset import read_frames
from sceneparse.learn.network.lessons import CREDIT, frame_lesson
from sceneparse.learn.network.schedule import Schedule
from sceneparse.learn.potentials import examples

torch = pytest.importorskip("torch", reason='needs the "train" extra')

from sceneparse.learn.network import batches, descent, fitting, windows  # noqa: E402
from sceneparse.learn.network.losses import geometry_loss, things_loss  # noqa: E402
from sceneparse.learn.network.optimizing import Optimizer  # noqa: E402
from sceneparse.learn.network.transformer import Transformer  # noqa: E402
from sceneparse.learn.network.truths import teacher_truth  # noqa: E402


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


def views_of(paths, seed):
    return next(batches.batches_of([batches.Step(tuple(paths), (), seed)], torch.device("cpu")))


@pytest.mark.parametrize("seed", range(6))
def test_a_turned_or_mirrored_view_keeps_the_floor_one_plane(lessons, seed):
    batch = views_of([lessons[seed]] * 3, seed)
    targets = {name: values[:, 1::3, 1::3].numpy() for name, values in batch.targets.items()}
    rays = batch.cameras["true_rays"].numpy()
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


def test_the_loss_is_least_where_the_network_agrees_with_its_teacher():
    torch.manual_seed(0)

    def maps(side, **channels):
        return {name: torch.randn(2, side, side, count) for name, count in channels.items()}

    coarse = maps(16, normals=3, log_depth=1, log_uncertainty=1, edges=3, planarity=1)
    coarse["normals"] /= coarse["normals"].norm(dim=-1, keepdim=True)
    fine = maps(48, classes=24, edges=3, embedding=3) | maps(12, instances=3)
    geometry, things = teacher_truth(coarse, fine)

    def loss(changed):
        torch.manual_seed(1)
        return geometry_loss(coarse | changed[0], geometry) + things_loss(fine | changed[1], things)

    for side, own in enumerate((coarse, fine)):
        for name in own.keys() - {"log_uncertainty"}:
            swapped = {name: own[name].flip(0)}
            assert loss(({}, swapped) if side else (swapped, {})) > loss(({}, {})) + 0.01, name


def test_a_window_cuts_the_same_place_from_features_and_maps():
    patches = torch.arange(18 * 24).reshape(18, 24, 1)
    view = {"features": patches, "labels": patches[..., 0].repeat_interleave(12, 0).repeat_interleave(12, 1)}
    cuts = [windows._window(view, 8, np.random.default_rng(seed)) for seed in range(200)]
    assert all((cut["labels"][5::12, 11::12] == cut["features"][..., 0]).all() for cut in cuts)
    assert len(torch.cat([cut["features"] for cut in cuts]).unique()) == 18 * 24


def test_each_step_has_its_share_of_every_source_and_each_frame_its_views():
    real, rendered, photos = (list(range(start, start + count)) for start, count in ((0, 10), (100, 7), (200, 3)))
    steps = batches.plan_steps(real, rendered, photos, 6, 4, np.random.default_rng(0))
    assert {(len(step.lessons), len(step.photos)) for step in steps} == {(6, 4)}
    assert np.bincount([frame for step in steps for frame in step.lessons[:4]]).tolist() == [6] * 10


def test_an_interrupted_run_with_a_teacher_resumes_to_the_same_weights(lessons, tmp_path, monkeypatch, tiny_views):
    monkeypatch.setattr(fitting, "teacher_checkpoint", read_checkpoint)
    monkeypatch.setattr(descent, "_SECONDS_PER_CHECKPOINT", 0)
    schedule, step, taken = (
        Schedule(frozen=1, tuned=2, teacher=1, windows=(1, 6), batch=2, rendered=0),
        Optimizer.step,
        [],
    )

    def fit(folder, schedule=schedule):
        (tmp_path / folder).mkdir(exist_ok=True)
        return fitting.fit_network(lessons[:2], [], lessons[2:], schedule, None, 0, tmp_path / folder, 1)

    def failing(*arguments):
        taken.append(1)
        if len(taken) in (4, 7):  # as the encoder is tuned, and among the windows
            raise KeyboardInterrupt
        step(*arguments)

    whole, untaught = fit("whole"), fit("untaught", replace(schedule, teacher=0))
    monkeypatch.setattr(Optimizer, "step", failing)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            fit("parts")
    resumed = fit("parts")
    assert len(taken) == 8 and resumed["decoder.onnx"] == whole["decoder.onnx"] != untaught["decoder.onnx"]
    assert whole["tuning"] and all((resumed["tuning"][name] == a).all() for name, a in whole["tuning"].items())


def test_the_network_trains_continues_from_a_model_and_parses(data, room, tmp_path, monkeypatch, tiny_views):
    monkeypatch.setattr(weights, "STAGES", {"network": ()})
    monkeypatch.setattr(examples, "VIEWS", 2)

    def train(name, *options):
        words = ["train", data, "-o", tmp_path / name, "--parts", "network", "--rounds", "1x1", "--jobs", "1"]
        assert main([*map(str, words), *options]) == 0
        return sceneparse.parse(room.image, intrinsics=room.K, model=tmp_path / name).evidence

    fresh, continued = (
        train("fresh", "--tune", "0"),
        train("continued", "--tune", "1", "--windows", "1x1", "--init", str(SHIPPED)),
    )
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
