import numpy as np
import pytest
from samples import ball, save
from training_samples import batches_for

from speckseg.core.components import find_components
from speckseg.training.samplers.doubts import find_doubts

SHAPE = (120, 150)
PLAIN = {
    "paste_share": 0,
    "degraded_share": 0,
    "patch": (1, 64, 96),
    "close_up_patch": (1, 64, 64),
    "close_up_share": 0.6,
}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Pictures with two bright lesions each."""
    folder = tmp_path_factory.mktemp("pairs")
    random = np.random.default_rng(0)
    for number in range(4):
        mask = ball(SHAPE, (30 + 15 * number, 50), 13) | ball(SHAPE, (70 - 10 * number, 90), 15)
        save(folder / f"images/{number}.png", (random.normal(90, 5, SHAPE) + 90 * mask).astype(np.uint8))
        save(folder / f"masks/{number}.png", mask * np.uint8(255))
    return folder


def test_a_close_up_asks_for_the_clicked_lesion_alone(pairs):
    batches, _ = batches_for(pairs, **PLAIN)
    seen_beside_another = 0
    for batch in (batches.batch(step).close_ups for step in range(3)):
        asked = batch.prompted
        columns = batch.images, batch.targets, asked.outlines, asked.prompts, asked.is_lesion, asked.is_judged
        for image, target, outline, prompts, is_lesion, is_judged in zip(*columns, strict=True):
            assert find_components(outline > 0.25).count == is_lesion
            assert (outline <= target).all()
            if is_judged:
                assert (outline.flat[prompts[0].argmax()] > 0) == is_lesion
                assert not prompts[1:].any()
            if is_lesion:
                assert image[outline > 0.9].mean() > 2
                seen_beside_another += target.sum() > 1.1 * outline.sum()
    assert seen_beside_another > 3


@pytest.mark.parametrize("data", ["pairs", "volumes"])
def test_doubts_lead_back_to_their_place_in_the_case(request, data):
    batches, cases = batches_for(request.getfixturevalue(data), **(PLAIN if data == "pairs" else {}))
    doubts = []
    for batch in map(batches.batch, range(4)):
        labelled = batch.targets.sum(axis=1)
        assert not list(find_doubts(1.0 * (labelled > 0.5), labelled, batch.placements))
        doubts += find_doubts(0.6 * labelled, labelled, batch.placements)
    on_lesion = [cases[doubt.case].open()[1][tuple(np.round(doubt.click).astype(int))] > 0 for doubt in doubts]
    assert len(on_lesion) > 8
    assert np.mean(on_lesion) > 0.9


def test_false_alarms_come_back_as_close_ups_of_healthy_tissue(pairs):
    batches, _ = batches_for(pairs, **PLAIN, rotation_degrees=0, zoom=(1, 1), shift=0)
    batch = batches.batch(0)
    alarms = np.zeros_like(batch.targets[:, 0])
    alarms[:, 3:6, 3:6] = 1
    before = batches.batch(1).close_ups.prompted.is_lesion.mean()
    doubts = list(find_doubts(alarms, batch.targets[:, 0], batch.placements))
    assert len(doubts) == len(alarms)
    assert 0.2 < batches.batch(1, doubts).close_ups.prompted.is_lesion.mean() <= before
