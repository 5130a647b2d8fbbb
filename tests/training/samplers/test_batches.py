import numpy as np
import pytest
from public_layouts import write_structseg
from samples import AFFINE, ball, picture, save, volume
from training_samples import batches_for

from speckseg import Image
from speckseg.data.labels.meaning import IGNORED
from speckseg.io.files import write_image


def test_a_speck_is_drawn_as_often_as_a_mass_and_lies_anywhere(tmp_path):
    mask = ball((600, 600), (150, 150), 25) | ball((600, 600), (450, 450), 2)
    save(tmp_path / "a.png", picture(0, (600, 600))[0])
    save(tmp_path / "a_mask.png", mask)
    sampler, _ = batches_for(tmp_path, view="tiles", patch=(1, 96, 96), lesion_share=1, batch_size=20, close_up=False)
    targets = np.concatenate([sampler.batch(step).targets[:, 0] for step in range(15)])
    specks = targets[(targets.sum(axis=(1, 2)) < 30) & targets.any(axis=(1, 2))]
    assert 0.4 < len(specks) / len(targets) < 0.6
    assert np.std([np.argwhere(speck).mean(axis=0) for speck in specks], axis=0).min() > 18


def test_a_speck_stays_common_where_close_ups_share_the_batch(tmp_path):
    save(tmp_path / "a.png", picture(0, (600, 600))[0])
    save(tmp_path / "a_mask.png", ball((600, 600), (150, 150), 25) | ball((600, 600), (450, 450), 2))
    sampler, _ = batches_for(tmp_path, view="tiles", patch=(1, 96, 96), batch_size=20)
    areas = np.concatenate([sampler.batch(step).targets.sum(axis=(1, 2, 3)) for step in range(10)])
    assert np.mean(areas[areas > 0] < 30) > 0.15


@pytest.mark.parametrize("overrides", [{"view": "patches", "patch": (16, 24, 32)}, {"view": "slabs", "slice_axis": 1}])
def test_augmentation_keeps_image_and_mask_aligned(tmp_path, overrides):
    mask = volume(0)[1]
    mask[:2] = 4
    write_image(Image(100.0 * (mask == 1), AFFINE), tmp_path / "a.nii")
    write_image(Image(mask, AFFINE), tmp_path / "a_seg.nii")
    sampler, _ = batches_for(tmp_path, ignore=4, flip_axes=(0, 1, 2), rotation_degrees=180, batch_size=32, **overrides)
    batch = sampler.batch(0)
    middle = batch.images[:, batch.images.shape[1] // 2]
    assert np.corrcoef(middle.ravel(), batch.targets.ravel())[0, 1] > 0.97
    assert batch.weights.min() == 0
    assert np.array_equal(batch.images, sampler.batch(0).images)


def test_scans_with_few_labelled_slices_give_patches_with_labels_and_undiluted_targets(tmp_path):
    mask = np.full((60, 24, 24), 4, np.uint8)
    mask[30] = 0
    mask[30, 4:20, 4:20] = 1
    write_image(Image(np.random.default_rng(0).normal(100, 10, mask.shape), np.eye(4)), tmp_path / "a.nii")
    write_image(Image(mask, np.eye(4)), tmp_path / "a_seg.nii")
    sampler, (case,) = batches_for(
        tmp_path, ignore=4, view="patches", patch=(16, 16, 16), batch_size=24, close_up=False
    )
    batch = sampler.batch(0)
    assert np.median(batch.targets[(batch.targets > 0) & (batch.weights < 0.8)]) > 0.99
    assert (case.open()[1][tuple(case.labelled_points.T)] != IGNORED).all()
    assert len(case.labelled_points)


def test_an_epoch_shows_each_slice_with_the_target_once_and_unchanged(tmp_path):
    sampler, cases = batches_for(write_structseg(tmp_path), recipe="cfanet", patch=(1, 32, 32), batch_size=5)
    for case in cases:  # The second label marks every slice.
        assert case.target_depths() == [0, 1, 2, 3]
    slices = sorted(plane.astype(np.float32).tobytes() for case in cases for plane in case.open()[0][0])
    for first in (0, 4):
        drawn = np.concatenate([sampler.batch(step).images for step in range(first, first + 4)])
        assert sorted(image.tobytes() for image in drawn) == slices


def test_slices_without_the_target_are_never_drawn(volumes):
    sampler, _ = batches_for(volumes, recipe="cfanet", patch=(1, 32, 32))
    assert all(sampler.batch(step).targets.any(axis=(1, 2, 3)).all() for step in range(10))
