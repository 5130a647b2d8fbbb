import numpy as np
import pytest
from samples import AFFINE, ball, picture, save, volume, write_frames, write_volumes
from training_samples import cached_cases

import speckseg
from speckseg import Image, InputError
from speckseg.config.plan import Plan
from speckseg.data.audit.dataset import audit_dataset
from speckseg.data.audit.fingerprint import Fingerprint
from speckseg.io.files import write_image
from speckseg.planning.planner import make_plan
from speckseg.preprocessing.prepared_image import PreparedImage
from speckseg.training.samplers.by_lesions import LesionSampler


def test_large_lesions_get_whole_frames_and_every_choice_a_reason(pictures):
    plan = speckseg.inspect(pictures)["plan"]
    assert plan["view"] == "frames"
    assert set(plan["reasons"]) == set(plan) - {"reasons", "channels"}


def test_specks_get_native_tiles_and_coarser_plans_count_the_erased(tmp_path):
    write_frames(tmp_path, 5, shape=(600, 700), radii=(1, 1.5))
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


@pytest.fixture(scope="module")
def plan(volumes):
    return Plan.model_validate(speckseg.inspect(volumes)["plan"])


SHAPE = (96, 96)

FRAME_SETTINGS = ("first_scale", "paste_share", "lesion_dice_weight", "degraded_share")


def test_the_frame_settings_serve_speck_on_frames_and_leave_the_papers_recipes_alone(tmp_path, volumes):
    data = write_frames(tmp_path, 5, shape=(400, 400), radii=(30, 40))
    speck, paper = (speckseg.inspect(data, recipe=recipe)["plan"] for recipe in ("auto", "caranet"))
    assert [speck[name] for name in FRAME_SETTINGS] == [0.57, 0.5, 1, 0.45]
    assert [paper[name] for name in FRAME_SETTINGS] == [1, 0, 0, 0]
    assert (speck["close_up"], paper["close_up"]) == (True, False)
    for name in FRAME_SETTINGS:
        with pytest.raises(InputError, match=f"{name}.* need"):
            speckseg.inspect(volumes, config={name: speck[name]})


def test_pictures_with_a_left_and_a_right_get_no_pasted_lesions(tmp_path):
    for number in range(6):
        disc = ball(SHAPE, (20 + 10 * number, 20), 10)
        save(tmp_path / f"images/{number}.png", picture(number, SHAPE)[0])
        save(tmp_path / f"masks/{number}.png", disc)
    plan = speckseg.inspect(tmp_path)["plan"]
    assert (plan["paste_share"], plan["flip_axes"]) == (0, [1])


def test_lesions_keep_their_size_where_only_some_slices_are_labelled(tmp_path):
    mask = ball((40, 40, 40), (20, 20, 20), 12).astype(np.uint8)
    write_image(Image(100.0 * mask + np.random.default_rng(0).normal(100, 5, mask.shape), AFFINE), tmp_path / "a.nii")
    write_image(Image(mask, AFFINE), tmp_path / "a_seg.nii")
    whole = speckseg.inspect(tmp_path)["lesions"]
    mask[:, np.arange(40) % 5 > 0] = 9
    write_image(Image(mask, AFFINE), tmp_path / "a_seg.nii")
    sparse = speckseg.inspect(tmp_path, ignore_label=9)
    assert (sparse["lesions"]["count"], sparse["notes"]) == (1, [])
    assert sparse["lesions"]["diameter"]["median"] == pytest.approx(whole["diameter"]["median"], rel=0.05)


def test_sparse_lesions_weigh_up_the_cross_entropy(tmp_path, pictures):
    specks = speckseg.inspect(write_frames(tmp_path, 5, shape=(600, 700), radii=(2, 3)))["plan"]
    assert (specks["entropy_weight"], speckseg.inspect(pictures)["plan"]["entropy_weight"]) == (50, 1)


def test_one_speckled_case_neither_sets_the_view_nor_takes_over_the_batches(tmp_path):
    shape = (72, 72, 72)
    speckles = sum(ball(shape, (x, y, 36), 2) for x in range(8, 72, 14) for y in range(8, 72, 14))
    for number, mask in enumerate([speckles, *(ball(shape, (36, 36, 30 + shift), 14) for shift in range(3))]):
        write_image(Image((100 * mask + number).astype(np.int16), np.eye(4)), tmp_path / f"{number}.nii")
        write_image(Image(mask.astype(np.uint8), np.eye(4)), tmp_path / f"{number}_seg.nii")
    audit = audit_dataset(tmp_path, None, None, [], None)
    assert make_plan(Fingerprint(list(audit.facts.values())), {}, 1).preprocessing.view == "slabs"
    plan, cases, _ = cached_cases(tmp_path, lesion_share=1)
    drawn = [case for case, _ in LesionSampler(cases, plan, 0).places(0, 400, np.random.default_rng(0))]
    assert [sum(one is case for one in drawn) for case in cases] == pytest.approx([100] * 4, abs=30)


def test_dead_pixels_are_removed_only_from_frames_that_shrink(tmp_path):
    data = write_frames(tmp_path, 5, shape=(400, 400), radii=(30, 40))
    shrunk, whole = (speckseg.inspect(data, config={"patch": [side, side]})["plan"] for side in (192, 384))
    assert (shrunk["stray_deviations"], whole["stray_deviations"]) == (1, 6)
    clean = np.tile(np.linspace(100, 200, 400).astype(np.uint8), (400, 1))
    dead = clean.copy()
    dead[5::20, 5::20] = 0
    config = Plan.model_validate(shrunk).preprocessing
    expected, prepared = (PreparedImage(Image(pixels), config).voxels() for pixels in (clean, dead))
    assert np.abs(prepared - expected).max() < 0.05


def test_thin_slices_among_thick_ones_keep_their_grid_if_lesions_span_few(tmp_path):
    for number, thickness_mm in enumerate([6, 6, 6, 6, 2, 2]):
        for part, array in zip(("images", "masks"), volume(number), strict=True):
            write_image(Image(array, np.diag([1, 1, thickness_mm, 1])), tmp_path / part / f"{number}.nii")
    audit = audit_dataset(tmp_path, None, None, [], None)
    config = make_plan(audit.fingerprint, {"crop": False}, 1).preprocessing
    assert config.spacing[0] == 6
    assert {facts.working_grid(config).shape for facts in audit.facts.values()} == {(16, 24, 28)}


def test_tiles_grow_only_where_the_graph_takes_any_size(pictures):
    def growth(network="speck", encoder=None, **config):
        plan = speckseg.inspect(pictures, network=network, encoder=encoder, config={"view": "tiles"} | config)["plan"]
        return plan["tile_growth"]

    assert [growth(patch=[1, side, side]) for side in (64, 256, 100)] == [4, 2, 1]
    assert [growth(view="frames"), growth("unet"), growth(encoder="resnet18")] == [1, 1, 1]
    with pytest.raises(speckseg.InputError, match="tile_growth needs speck"):
        growth("unet", tile_growth=2)
