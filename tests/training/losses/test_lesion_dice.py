import numpy as np
import pytest
import torch
from samples import ball

from speckseg.training.losses.lesion_dice import MAX_REGIONS, lesion_dice, lesion_regions

SHAPE = (96, 96)


def test_missing_a_small_lesion_costs_as_much_as_missing_a_large_one():
    large, small = ball(SHAPE, (30, 30), 20), ball(SHAPE, (80, 80), 4)
    truth = (large | small).astype(np.float32)[None, None]
    truth[..., 3, 90] = 1  # A fragment, which is no lesion of its own.
    targets, regions = torch.from_numpy(truth), torch.from_numpy(lesion_regions(truth))

    def loss(found, weights=None):
        return float(
            lesion_dice(torch.from_numpy(np.where(found, 20, -20).astype("f4"))[None, None], targets, weights, regions)
        )

    assert loss(large | small) < 0.01
    assert loss(large) == pytest.approx(0.5, abs=0.02) == loss(small)
    assert loss(large, torch.from_numpy(~small)[None, None].float()) < 0.01


def test_regions_stay_within_their_bound():
    crowd = np.tile(np.pad(np.ones((4, 4), np.float32), 2), (12, 12))[None]
    assert np.unique(lesion_regions(crowd)).tolist() == list(range(MAX_REGIONS))


def test_a_lesion_within_a_ring_has_a_region_of_its_own():
    ring = ball(SHAPE, (48, 48), 30) & ~ball(SHAPE, (48, 48), 20)
    regions = lesion_regions((ring | ball(SHAPE, (48, 48), 5)).astype(np.float32))
    assert regions[48, 48] not in regions[ring]
