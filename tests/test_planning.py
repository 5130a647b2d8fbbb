import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import AFFINE, ORIENTATIONS, ball, dice, picture, reoriented, save, volume, write_pictures, write_volumes
from scipy.spatial.transform import Rotation

import speckseg
from speckseg import Image, InputError
from speckseg.image import axes_with_first
from speckseg.io.files import write_image
from speckseg.lesions import whole_box
from speckseg.planning.plan import Plan
from speckseg.planning.preprocessing import PreparedImage, WorkingGrid
from speckseg.planning.resampling import resize


def test_large_lesions_get_whole_frames_and_every_choice_a_reason(pictures):
    plan = speckseg.inspect(pictures)["plan"]
    assert plan["view"] == "frames"
    assert set(plan["reasons"]) == set(plan) - {"reasons", "channels"}


def test_specks_get_native_tiles_and_coarser_plans_count_the_erased(tmp_path):
    write_pictures(tmp_path, 5, shape=(600, 700), radii=(1, 1.5))
    found = speckseg.inspect(tmp_path)
    assert (found["plan"]["view"], found["plan"]["spacing"]) == ("tiles", [1, 1, 1])
    assert found["lesions"]["erased_by_resampling"] == 0
    coarse = speckseg.inspect(tmp_path, config={"spacing": [8, 8]})
    assert coarse["lesions"]["erased_by_resampling"] == coarse["lesions"]["count"] == 4
    assert coarse["plan"]["reasons"]["spacing"] == "Set by you."


def test_volumes_get_patches_unless_slices_are_thick_or_the_network_is_2d(volumes, tmp_path):
    assert speckseg.inspect(volumes)["plan"]["view"] == "patches"
    assert speckseg.inspect(volumes, network="cfanet")["plan"]["view"] == "slabs"
    sagittal = speckseg.inspect(write_volumes(tmp_path, 4, np.diag([5.0, 1, 1, 1])))["plan"]
    assert (sagittal["view"], sagittal["slice_axis"], sagittal["spacing"]) == ("slabs", 2, [5, 1, 1])


def test_ct_gets_a_window_and_left_and_right_are_not_flipped(tmp_path):
    random = np.random.default_rng(0)
    for number in range(8):
        mask = sum(label * ball((40, 30, 30), (x, *random.uniform(5, 25, 2)), 3) for label, x in ((1, 10), (2, 30)))
        scan = np.where(ball(mask.shape, (20, 15, 15), 19), random.normal(40, 10, mask.shape), -1000) * (
            mask == 0
        ) + 120 * (mask > 0)
        write_image(Image(scan.astype(np.int16), AFFINE), tmp_path / f"{number}.nii")
        write_image(Image(mask.astype(np.uint8), AFFINE), tmp_path / f"{number}_seg.nii")
    plan = speckseg.inspect(tmp_path)["plan"]
    assert plan["windows"] == [[20, 220]]
    assert plan["flip_axes"] == [0, 1]


def test_all_problems_are_reported_at_once(volumes, tmp_path, cli):
    data = shutil.copytree(volumes, tmp_path / "data")
    (data / "masks/secret01.nii.gz").unlink()
    (data / "images/secret02.nii.gz").write_bytes((data / "images/secret02.nii.gz").read_bytes()[:900])
    write_image(Image(volume(3)[1], AFFINE @ np.diag([2, 1, 1, 1])), data / "masks/secret03.nii.gz")
    write_image(reoriented(Image(volume(4)[1], AFFINE), (2, 0, 1), (1, -1, 1)), data / "masks/secret04.nii.gz")
    outcome = cli("train", data, "-o", tmp_path / "model")
    assert outcome.status == 2
    for part in (
        "3 problems",
        "secret01.nii.gz: it has no mask",
        "secret02.nii.gz: cannot be read",
        "secret03.nii.gz: its grid",
    ):
        assert part in outcome.err
    assert not (tmp_path / "model").exists()
    outcome = cli("inspect", data, "--json")
    assert (outcome.status, len(outcome.json["problems"])) == (2, 3)


def test_test_cases_are_never_read(tmp_path):
    write_pictures(tmp_path / "train", 5)
    save(tmp_path / "test/masks/a.png", picture(0)[1])
    (tmp_path / "test/a.png").write_bytes(b"unreadable")
    found = speckseg.inspect(tmp_path)
    assert (found["problems"], found["split"]["test"]) == ([], 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("bach_size = 4", "Did you mean 'batch_size'"),
        ("batch_size = -1", "batch_size = -1 is not valid"),
        ("view = 'patches'", "does not suit 2D"),
        ("patch = [8, 64, 64]", "depth 1"),
        ("patch = ", "plan.toml"),
    ],
)
def test_a_faulty_config_names_the_cause(pictures, tmp_path, text, cause):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        speckseg.inspect(pictures, config=tmp_path / "plan.toml")


def working_grid(grid, plan):
    return WorkingGrid.of(grid, whole_box(grid.shape), plan)


def prepare_image(image, plan):
    return PreparedImage(image, plan).voxels()


def restored(working, grid, plan):
    planes = [planes[0] for planes in working_grid(grid, plan).restore(working[:, None])]
    return np.stack(planes).transpose(np.argsort(axes_with_first(plan.slice_axis)))


@pytest.fixture(scope="module")
def plan(volumes):
    return Plan.model_validate(speckseg.inspect(volumes)["plan"])


@given(st.sampled_from(ORIENTATIONS), st.tuples(*[st.floats(0.5, 1.5)] * 3), st.integers(0, 2))
def test_preprocessing_and_its_inverse_shift_nothing(plan, orientation, spacing, slice_axis):
    plan = plan.model_copy(update={"spacing": spacing, "slice_axis": slice_axis, "crop": False})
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


def test_an_image_is_not_taken_for_a_mask(tmp_path):
    for number in range(3):
        save(tmp_path / f"{number}.png", picture(number)[0][..., 0])
        save(tmp_path / f"{number}_flipped.png", picture(number)[0][::-1, :, 0])
    with pytest.raises(InputError, match="looks like an image, not a mask"):
        speckseg.inspect(tmp_path)


@given(st.integers(0, 10**6), st.integers(0, 2), st.sampled_from([1, 2, 3]))
def test_a_mask_comes_back_voxel_for_voxel_from_a_working_grid_that_is_no_coarser(plan, seed, slice_axis, fineness):
    random, affine = np.random.default_rng(seed), np.eye(4)
    steps = np.diag(random.uniform(0.3, 4, 3) * random.choice([-1, 1], 3)) @ (
        np.eye(3) + random.uniform(-0.1, 0.1, (3, 3))
    )
    affine[:3] = np.column_stack([Rotation.random(rng=random).as_matrix() @ steps, random.normal(0, 100, 3)])
    image = Image((random.random(random.integers(2, 12, 3)) < 0.2).astype(np.uint8), affine)
    spacing = np.take(image.grid.spacing, axes_with_first(slice_axis)) / fineness
    plan = plan.model_copy(update={"spacing": tuple(spacing), "slice_axis": slice_axis})
    working = working_grid(image.grid, plan).classes(image.upright()[0])
    assert np.array_equal(image.like(restored(working, image.grid, plan) >= 0.5).array, image.array)
