import numpy as np
import pytest
from samples import AFFINE, ball, dice

import speckseg
from speckseg import Image
from speckseg.detection.operating_point import OperatingPoint
from speckseg.model.card import read_card

SHAPE = (60, 50, 40)
TRUE, FALSE, FAINT = (ball(SHAPE, centre, 4) for centre in ((10, 10, 8), (45, 38, 20), (28, 20, 32)))
VIEWS = {
    "patches": {"patch": (16, 16, 16), "close_up_patch": (24, 24, 24)},
    "slabs": {"patch": (1, 32, 32), "close_up_patch": (1, 32, 32), "slab_offsets": (-1, 0, 1)},
}


def values(inputs, channels):
    """The scan's own values in the predicted slice."""
    return inputs[:, [channels // 2]] * 100


def first_pass(inputs):
    """Sure of 200 and of 150, and doubtful of 100. The second class is nowhere."""
    logits = np.interp(values(inputs, inputs.shape[1]), [50, 100, 150], [-12, -1, 3])
    return np.concatenate([logits, np.full_like(logits, -20)], axis=1)


def close_up(inputs):
    """Outlines what is bright, and rejects a click on 150."""
    seen = values(inputs, inputs.shape[1] - 4)
    outline = np.where(seen > 50, 8.0, -8.0)
    clicked = np.array([each.flat[nearness.argmax()] for each, nearness in zip(seen, inputs[:, -4], strict=True)])
    verdict = np.where(np.abs(clicked - 150) < 10, -8, 8).reshape(-1, *[1] * (inputs.ndim - 1)) + 0 * outline
    return np.concatenate([outline, np.full_like(outline, -20), outline, verdict], axis=1)


first_pass.batch_size = close_up.batch_size = 2


def with_mocks(folder, view, **settings):
    card = read_card(folder)
    exact = {"windows": ((-200, 200),), "crop": False, "stray_deviations": 1000, "view": view}
    spacing = np.roll([1.5, 1, 1], settings.get("slice_axis", 0) > 0).tolist()
    plan = card.plan.with_settings(**VIEWS[view] | exact | settings, spacing=spacing)
    card = card.model_copy(update={"plan": plan, "operating_points": (OperatingPoint(),) * 2})
    return speckseg.Model(card, first_pass, close_up)


def predicted(folder, scan, view, **settings):
    return with_mocks(folder, view, **settings).predict(Image(scan.astype(np.int16), AFFINE))


@pytest.mark.parametrize(("view", "slice_axis"), [("patches", 0), ("slabs", 0), ("slabs", 2)])
def test_the_verdict_drops_a_false_alarm_and_keeps_a_faint_lesion_whole(volume_model, view, slice_axis):
    scan = 200 * TRUE + 150 * FALSE + 100 * FAINT
    alone = predicted(volume_model, scan, view, slice_axis=slice_axis, close_up_weight=0)
    assert dice(alone.mask > 0, TRUE | FALSE) > 0.99
    assert dice(predicted(volume_model, scan, view, slice_axis=slice_axis).mask > 0, TRUE | FAINT) > 0.99


def test_a_click_on_what_the_network_cannot_see_is_outlined_by_its_contrast(volume_model):
    scan = Image((20 - 15 * TRUE).astype(np.int16), AFFINE)
    assert dice(with_mocks(volume_model, "slabs", slice_axis=2).outline(scan, [(10, 10, 8)]).mask > 0, TRUE) > 0.8


def test_a_lesion_does_not_depend_on_the_others(volume_model):
    scans = 100 * FAINT, 100 * FAINT + 200 * TRUE + 150 * FALSE
    alone, among = (predicted(volume_model, scan, "patches").probabilities[0][FAINT] for scan in scans)
    assert alone.min() > 0.5
    assert np.array_equal(alone, among)


def test_a_finding_too_large_for_one_look_is_never_erased(volume_model):
    large = ball(SHAPE, (30, 25, 20), 15)
    assert dice(predicted(volume_model, 150 * large, "patches").mask > 0, large) > 0.99


@pytest.mark.parametrize(("radius_px", "sure_score", "looks"), [(30, 0.9, 0), (30, 0.99, 1), (3, 0.9, 1)])
def test_only_a_large_and_sure_finding_is_spared_its_look(frame_model, radius_px, sure_score, looks):
    def counted(inputs):
        seen.append(inputs)
        return close_up(inputs)[:, [0, 2, 3]]

    def sure(inputs):
        return first_pass(inputs)[:, :1]

    seen, counted.batch_size, sure.batch_size = [], 1, 1
    card = read_card(frame_model)
    exact = {"channels": 1, "windows": ((-200, 200),), "crop": False, "stray_deviations": 1000}
    sides = {"patch": (1, 96, 96), "close_up_patch": (1, 64, 64)}
    plan = card.plan.with_settings(**exact, **sides, close_up_sure_score=sure_score)
    card = card.model_copy(update={"plan": plan, "operating_points": (OperatingPoint(),), "training_range": None})
    disc = ball((96, 96), (48, 48), radius_px)
    assert dice(speckseg.Model(card, sure, counted).predict(200 * disc.astype(np.int16)).mask > 0, disc) > 0.9
    assert len(seen) == looks
