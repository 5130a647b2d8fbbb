import numpy as np
import pytest
from samples import ball, dice

import speckseg
from speckseg.detection.operating_point import OperatingPoint
from speckseg.model.card import read_card

WHOLE_IMAGE = {"normalisation": "mean-std", "crop": False}


class Brightness:
    """A network that marks what is bright, and keeps what it was shown."""

    batch_size = 1

    def __init__(self):
        self.seen = []

    def __call__(self, patches):
        self.seen.append(patches[0, 0] > patches.max() / 2)
        return 20 * (patches[:, :1] / patches.max() - 0.5)


@pytest.mark.parametrize("flip_axes", [(), (2,), (1, 2)])
@pytest.mark.parametrize(("centre", "radius", "passes"), [((20, 170), 8, 2), ((90, 60), 12, 2), ((80, 100), 60, 1)])
def test_small_findings_get_a_closer_look_that_lands_on_them(frame_model, flip_axes, centre, radius, passes):
    card, runtime, disc = read_card(frame_model), Brightness(), ball((160, 200), centre, radius)
    plan = card.plan.with_settings(
        **{"patch": (1, 64, 96), "flip_axes": flip_axes, "second_look_zoom": 1.4} | WHOLE_IMAGE
    )
    model = speckseg.Model(card.model_copy(update={"plan": plan, "operating_points": (OperatingPoint(),)}), runtime)
    assert dice(model.predict(disc * np.uint8(200)).mask > 0, disc) > 0.94
    assert [view.sum() / runtime.seen[0].sum() for view in runtime.seen] == pytest.approx([1, 1.96][:passes], rel=0.15)


@pytest.mark.parametrize(("level", "flip_axes", "passes"), [(255, (1, 2), 1), (155, (1, 2), 2), (155, (), 1)])
def test_a_wide_finding_is_mirrored_only_if_doubtful(frame_model, level, flip_axes, passes):
    card, runtime, disc = read_card(frame_model), Brightness(), ball((128, 192), (50, 60), 40)
    image = np.where(disc, level, 1).astype(np.uint8)
    image[-4:, -4:], image[:2, :2] = 255, 0  # These fix the scale.
    update = {"patch": (1, 64, 96), "flip_axes": flip_axes, "second_look_doubt": 0.1} | WHOLE_IMAGE
    card = card.model_copy(update={"plan": card.plan.with_settings(**update), "operating_points": (OperatingPoint(),)})
    assert dice(speckseg.Model(card, runtime).predict(image).mask > 0, disc) > 0.9
    assert len(runtime.seen) == passes
    assert np.array_equal(np.flip(runtime.seen[-1]), runtime.seen[0]) == (passes == 2)
