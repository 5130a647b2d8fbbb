import numpy as np
import pytest
import SimpleITK
from dicom_samples import AFFINE, instance, save, slices, with_pixels
from file_samples import PLANE
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from scipy.spatial.transform import Rotation

from speckseg import read_image
from speckseg.io.files import write_image
from speckseg.io.single_slices import as_planar_image_on


def fitted_mask(file, path, grid):
    SimpleITK.WriteImage(file, path)
    mask = as_planar_image_on(read_image(path), grid)
    return mask.upright()[0, 0] if mask.grid.matches(grid) else None


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([".nii.gz", ".nrrd", ".mha"]), st.sampled_from([6, 7]))
def test_a_mask_that_itk_saved_on_a_slice_fits_it_and_no_other(tmp_path_factory, seed, ending, width):
    random, folder, pixels = np.random.default_rng(seed), tmp_path_factory.mktemp("slice"), PLANE[:, :width]
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(rng=random).as_matrix() * random.uniform(0.3, 3, 3)
    affine[:3, 3] = random.normal(0, 100, 3)
    first, second = slices(np.dstack([pixels.T] * 2).astype(np.int16), affine)
    image, other = read_image(save(first, folder / "1.dcm")), read_image(save(second, folder / "2.dcm"))
    file = SimpleITK.ReadImage(folder / "1.dcm")
    assert np.array_equal(fitted_mask(file, folder / f"a{ending}", image.grid), pixels)
    assert np.array_equal(fitted_mask(SimpleITK.DICOMOrient(file, "RAS"), folder / f"a{ending}", image.grid), pixels)
    assert fitted_mask(file, folder / f"a{ending}", other.grid) is None
    write_image(image, folder / "ours.nii")
    assert np.array_equal(as_planar_image_on(read_image(folder / "ours.nii"), image.grid).array, pixels)


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd"])
def test_masks_without_a_full_place_fit_in_their_stored_order(tmp_path, ending):
    ct = save(slices(PLANE.T[..., None].astype(np.int16), AFFINE @ np.diag([2, 3, 1, 1]))[0], tmp_path / "ct.dcm")
    x_ray = instance(uid.DigitalXRayImageStorageForPresentation, ImagerPixelSpacing=[0.25, 0.5])
    x_ray = save(with_pixels(x_ray, PLANE), tmp_path / "x-ray.dcm")
    for path in (ct, x_ray):
        file, grid = SimpleITK.ReadImage(path), read_image(path).grid
        for mask in (file, file[:, :, 0], SimpleITK.GetImageFromArray(PLANE)):
            assert np.array_equal(fitted_mask(mask, tmp_path / f"a{ending}", grid), PLANE)
        file.SetOrigin((50, 50, 0))
        assert fitted_mask(file, tmp_path / f"a{ending}", grid) is None
