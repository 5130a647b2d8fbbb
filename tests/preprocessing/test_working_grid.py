import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import AFFINE, ORIENTATIONS, ball, dice, reoriented, volume
from scipy.spatial.transform import Rotation

import speckseg
from speckseg import Image
from speckseg.config.plan import Plan
from speckseg.core.arrays import axes_with_first
from speckseg.core.boxes import whole_box
from speckseg.preprocessing.prepared_image import PreparedImage
from speckseg.preprocessing.resampling import resize
from speckseg.preprocessing.working_grid import WorkingGrid


def working_grid(grid, plan):
    return WorkingGrid.of(grid, whole_box(grid.shape), plan.preprocessing)


def prepare_image(image, plan):
    return PreparedImage(image, plan.preprocessing).voxels()


def restored(working, grid, plan):
    planes = [planes[0] for planes in working_grid(grid, plan).restore(working[:, None])]
    return np.stack(planes).transpose(np.argsort(axes_with_first(plan.preprocessing.slice_axis)))


@pytest.fixture(scope="module")
def plan(volumes):
    return Plan.model_validate(speckseg.inspect(volumes)["plan"])


@given(st.sampled_from(ORIENTATIONS), st.tuples(*[st.floats(0.5, 1.5)] * 3), st.integers(0, 2))
def test_preprocessing_and_its_inverse_shift_nothing(plan, orientation, spacing, slice_axis):
    plan = plan.with_settings(spacing=spacing, slice_axis=slice_axis, crop=False)
    mask = ball((30, 34, 26), (9, 20, 12), 7)
    image = reoriented(Image(mask.astype(np.uint8), AFFINE), *orientation)
    working = working_grid(image.grid, plan).classes(image.upright()[0])
    assert prepare_image(image, plan).shape[1:] == working.shape
    back = image.like(restored(working, image.grid, plan) >= 0.5).array
    assert dice(back, image.array > 0) > 0.93
    assert np.allclose(np.argwhere(back).mean(axis=0), np.argwhere(image.array).mean(axis=0), atol=0.45)


@given(st.tuples(*[st.integers(1, 40)] * 2), st.integers(0, 1343), st.booleans())
def test_a_thin_line_keeps_its_weight_when_one_side_shrinks_and_the_other_grows(rows, column, transposed):
    plane = np.zeros((1, min(rows), 1344), np.float32)
    plane[..., column] = 1
    shape = (1, max(rows), 224)
    resized = resize(plane.swapaxes(1, 2), (1, *shape[:0:-1])) if transposed else resize(plane, shape)
    assert resized.mean() == pytest.approx(plane.mean(), rel=1e-3)


def test_normalisation_ignores_scale_and_nan(plan):
    scan = volume(0)[0].astype(np.float32)
    expected = prepare_image(Image(scan, AFFINE), plan)
    assert np.allclose(prepare_image(Image(scan * 5000, AFFINE), plan), expected, atol=1e-4)
    scan[0, 0, 0] = np.nan
    assert np.allclose(prepare_image(Image(scan, AFFINE), plan)[:, 1:], expected[:, 1:], atol=0.05)


@given(st.integers(0, 10**6), st.integers(0, 2), st.sampled_from([1, 2, 3]))
def test_a_mask_comes_back_voxel_for_voxel_from_a_working_grid_that_is_no_coarser(plan, seed, slice_axis, fineness):
    random, affine = np.random.default_rng(seed), np.eye(4)
    steps = np.diag(random.uniform(0.3, 4, 3) * random.choice([-1, 1], 3)) @ (
        np.eye(3) + random.uniform(-0.1, 0.1, (3, 3))
    )
    affine[:3] = np.column_stack([Rotation.random(rng=random).as_matrix() @ steps, random.normal(0, 100, 3)])
    image = Image((random.random(random.integers(2, 12, 3)) < 0.2).astype(np.uint8), affine)
    spacing = np.take(image.grid.spacing, axes_with_first(slice_axis)) / fineness
    plan = plan.with_settings(spacing=tuple(spacing), slice_axis=slice_axis)
    working = working_grid(image.grid, plan).classes(image.upright()[0])
    assert np.array_equal(image.like(restored(working, image.grid, plan) >= 0.5).array, image.array)
