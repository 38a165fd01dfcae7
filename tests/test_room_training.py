import numpy as np
import pytest
import shapely
from furnished import AHEAD, on_plan, true_to_scale

import sceneparse
from sceneparse.core.classes import CATEGORIES, CHANNEL
from sceneparse.core.model import Model, save_part, start_folder
from sceneparse.learn.room.examples import RoomExample
from sceneparse.learn.room.fitting import fit_joins, fit_outline, fit_sizes, outline_error
from sceneparse.room.grouping import grouped, joins_of
from sceneparse.room.plan_cells import TERMS

SHIPPED = Model.open().arrays("room")


def test_the_outlines_weights_learn_to_keep_an_alcove():
    survey = true_to_scale(walls=[((-2, 0, -3), (-0.7, 2.6, -1.8))], pose=AHEAD)._interior.reading.survey
    corners = [(-2, 3), (-2, -1.8), (-0.7, -1.8), (-0.7, -3), (2, -3), (2, 3)]
    example = RoomExample(survey, shapely.Polygon([on_plan(*corner, AHEAD) for corner in corners]))
    start, error = SHIPPED["outline"].copy(), outline_error(example, SHIPPED["outline"])
    while error(start) < 0.03:
        start[[TERMS.index("seen jut"), TERMS.index("unseen jut")]] *= 1.5
    assert error(fit_outline([example] * 4, start, seed=0, rounds=12)) < 0.03


@pytest.mark.parametrize("together", [True, False])
def test_the_joins_follow_their_examples(lounge, together):
    """The two chairs are called one object, or two."""
    reading = lounge._interior.reading
    chairs = [thing for thing in lounge.objects if thing.category == "chair"]
    owners = {surface: 1 + number for surface, number in reading.owners.items()}
    owners |= dict.fromkeys(chairs[1].surfaces, 1 + chairs[0].id) if together else {}
    weights = {**SHIPPED, "joins": fit_joins([RoomExample(reading.survey, None, owners)] * 200, SHIPPED)}
    groups = grouped(reading.survey, joins_of(reading.survey, weights))
    assert any({chairs[0].surfaces[0], chairs[1].surfaces[0]} <= set(group) for group in groups) == together


def test_usual_sizes_are_those_of_the_rendered_boxes(tmp_path):
    boxes = [[1, CHANNEL["sofa"], 0, 0, 0, 2.5 + step, 0.8, 1.1, 0] for step in np.linspace(-0.2, 0.2, 7)]
    np.savez(tmp_path / "view.npz", boxes=boxes)
    sizes, sofa = fit_sizes([tmp_path / "view.npz"], SHIPPED["sizes"]), CATEGORIES.index("sofa")
    assert sizes[sofa] == pytest.approx([1.1, 2.5])
    assert np.array_equal(np.delete(sizes, sofa, 0), np.delete(SHIPPED["sizes"], sofa, 0))


def test_a_models_own_weights_reach_the_objects_and_the_saved_scene(room, scene, tmp_path):
    start_folder(tmp_path / "model")
    save_part(tmp_path / "model", "room", {**SHIPPED, "joins": 0 * SHIPPED["joins"]}, "nothing")
    own = room.parse(model=tmp_path / "model")
    own.save(tmp_path / "scene.json")
    assert len(sceneparse.load(tmp_path / "scene.json").objects) == len(own.objects) > len(scene.objects)
