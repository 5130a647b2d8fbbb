import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import speckseg
from speckseg.config.plan import Plan
from speckseg.preprocessing.framing import Framing, centre_and_extent


@pytest.fixture(scope="module")
def plans(volumes):
    patches = Plan.model_validate(speckseg.inspect(volumes, config={"close_up_zoom": 3})["plan"])
    slabs = {"view": "slabs", "patch": (1, 32, 64), "close_up_patch": (1, 32, 64), "slab_offsets": (-2, 0, 2)}
    return patches, patches.with_settings(**slabs)


def triples(high):
    return st.tuples(*[st.integers(1, high)] * 3)


@given(shape=triples(70), working_shape=triples(70), seed=st.integers(0, 1000))
def test_a_framing_shows_the_whole_lesion_and_points_land_where_their_voxels_do(plans, shape, working_shape, seed):
    points = np.random.default_rng(seed).integers(shape, size=(2, 3))
    for plan in plans:
        framing = Framing.around(*centre_and_extent(points), shape, working_shape, plan)
        assert all(
            side.start <= along.min() <= along.max() < side.stop
            for side, along in zip(framing.source, points.T, strict=True)
        )
        assert framing.shape[1:] == plan.close_up.patch[1:]
        for axis, ramp in enumerate(np.indices(shape, np.float32)):
            close_up = framing.fill(ramp[framing.source])
            shown = close_up[tuple(framing.place(points).round().astype(int).clip(0, np.subtract(framing.shape, 1)).T)]
            voxels_each = np.ptp(ramp[framing.source]) / (framing.target[axis].stop - framing.target[axis].start)
            assert np.abs(shown - points[:, axis]).max() <= 1 + voxels_each
            assert np.abs(framing.restore(close_up) - ramp[framing.source]).max() <= 1 + voxels_each


@pytest.mark.parametrize(("extent", "zoom"), [(2, 3), (6.4, 2), (20, 1), (64, 32 / 64 / 1.3)])
def test_small_lesions_are_enlarged_and_only_those_that_do_not_fit_shrink(plans, extent, zoom):
    shape = (9, 400, 400)
    framing = Framing.around(np.array([4, 200, 200]), np.array([1, extent, extent]), shape, shape, plans[1])
    assert framing.zoom == pytest.approx(zoom)
