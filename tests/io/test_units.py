"""Spacing in any unit becomes millimetres, and masks that lack it still fit."""

import json

import numpy as np
import pytest
import SimpleITK
import tifffile
from dicom_samples import AFFINE, instance, item, save, slices, with_pixels
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from scipy.spatial.transform import Rotation

from speckseg import Image, InputError, read_image
from speckseg.io.files import read_calibrated_grid, write_image
from speckseg.io.single_slices import as_planar_image_on

STACK = np.arange(5 * 6 * 7, dtype=np.uint8).reshape(5, 6, 7)
PICTURE = STACK[0]


def write_imagej(path, array, extratags=(), **fields):
    """Columns are 0.5 apart, and rows 0.25."""
    metadata = {"axes": "ZYX"[-array.ndim :], **fields}
    tifffile.imwrite(path, array, imagej=True, resolution=(2, 4), metadata=metadata, extratags=extratags)
    return path


def write_nrrd(path, array, fields):
    sizes = " ".join(map(str, array.shape[::-1]))
    header = f"NRRD0004\ntype: uint8\ndimension: {array.ndim}\nsizes: {sizes}\nencoding: raw\n{fields}\n\n"
    path.write_bytes(header.encode() + array.tobytes())
    return path


def spacing_of(path):
    grid = read_image(path).grid
    return pytest.approx(grid.spacing[-grid.dims :]) if grid.unit == "mm" else None


@pytest.mark.parametrize(
    ("unit", "mm"), [("microns", 1e-3), ("\\u00B5m", 1e-3), ("Micrometer", 1e-3), ("nm", 1e-6), ("cm", 10)]
)
def test_imagej_units(tmp_path, unit, mm):
    assert spacing_of(write_imagej(tmp_path / "a.tif", STACK, unit=unit, spacing=3)) == (3 * mm, mm / 4, mm / 2)
    assert spacing_of(write_imagej(tmp_path / "a.tif", PICTURE, unit=unit)) == (mm / 4, mm / 2)


def test_imagej_axes_may_have_units_of_their_own(tmp_path):
    path = write_imagej(tmp_path / "a.tif", STACK, unit="nm", yunit="mm", zunit="um", spacing=3)
    assert spacing_of(path) == (3e-3, 0.25, 0.5e-6)


@pytest.mark.parametrize("unit", ["pixel", "inch"])
def test_a_print_resolution_is_no_spacing(tmp_path, unit):
    assert spacing_of(write_imagej(tmp_path / "a.tif", PICTURE, unit=unit)) is None
    tifffile.imwrite(tmp_path / "a.tif", PICTURE, resolution=(118, 118), resolutionunit="CENTIMETER")
    assert spacing_of(tmp_path / "a.tif") is None


def test_the_spacing_turns_with_the_picture(tmp_path):
    path = write_imagej(tmp_path / "a.tif", PICTURE, [(274, "H", 1, 6, True)], unit="mm")
    assert spacing_of(path) == (0.5, 0.25)
    assert read_calibrated_grid(path).shape == read_image(path).grid.shape == (1, 7, 6)


def test_ome_sizes(tmp_path):
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm"}
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, PICTURE, metadata=sizes)
    assert spacing_of(path) == (0.25e-3, 0.5e-3)
    tifffile.imwrite(path, STACK, metadata={"axes": "ZYX", **sizes})
    assert spacing_of(path) is None
    tifffile.imwrite(path, STACK, metadata={"axes": "ZYX", "PhysicalSizeZ": 2, "PhysicalSizeZUnit": "mm", **sizes})
    assert spacing_of(path) == (2, 0.25e-3, 0.5e-3)


@pytest.mark.parametrize("name", ["a.tif", "a_0001.tiff"])
def test_nnunets_spacing_file(tmp_path, name):
    tifffile.imwrite(tmp_path / name, STACK)
    (tmp_path / "a.json").write_text(json.dumps({"spacing": [3, 0.25, 0.5]}))
    assert spacing_of(tmp_path / name) == (3, 0.25, 0.5)
    (tmp_path / "a.json").write_text(json.dumps({"spacing": [3, 0, 0.5]}))
    with pytest.raises(InputError, match=r"the spacing in a\.json is not 3 positive numbers"):
        read_image(tmp_path / name)
    (tmp_path / "a.json").write_text(json.dumps({"shapes": [{"spacing": 2}]}))
    assert spacing_of(tmp_path / name) is None


@pytest.mark.parametrize(
    ("array", "fields", "expected"),
    [
        (STACK, 'spacings: 1 2 3\nunits: "um" "um" "cm"', (30, 2e-3, 1e-3)),
        (PICTURE, 'space dimension: 2\nspace directions: (1,0) (0,2)\nspace units: "microns" "microns"', (2e-3, 1e-3)),
        (STACK, 'spacings: 1 2 3\nunits: "" "" ""', (3, 2, 1)),
        (STACK, 'spacings: 1 1 1\nunits: "pixel" "pixel" "pixel"', None),
    ],
)
def test_nrrd_units(tmp_path, array, fields, expected):
    assert spacing_of(write_nrrd(tmp_path / "a.nrrd", array, fields)) == expected


@pytest.mark.parametrize("ending", [".nrrd", ".mha"])
def test_masks_of_a_volume_in_microns_fit_it_here_and_in_itk(tmp_path, ending):
    fields = 'space: LPS\nspace directions: (1,0,0) (0,2,0) (0,0,3)\nspace origin: (7,8,9)\nspace units: "um" "um" "um"'
    path = write_nrrd(tmp_path / "a.nrrd", STACK, fields)
    image, ours, itks = read_image(path), tmp_path / f"ours{ending}", tmp_path / f"itk{ending}"
    write_image(image.like(image.upright()[0]), ours)
    assert np.allclose(read_image(ours).affine, image.affine)
    assert SimpleITK.ReadImage(ours).GetOrigin() == (7, 8, 9)
    SimpleITK.WriteImage(SimpleITK.ReadImage(path), itks)
    assert read_image(itks).grid.matches(image.grid)


@pytest.mark.parametrize("array", [PICTURE, STACK])
def test_a_calibration_changes_neither_the_hash_nor_which_masks_fit(tmp_path, array):
    tifffile.imwrite(tmp_path / "plain.tif", array)
    plain = read_image(tmp_path / "plain.tif")
    calibrated = read_image(write_imagej(tmp_path / "a.tif", array, unit="nm", spacing=3))
    assert calibrated.content_hash() == plain.content_hash()
    assert calibrated.grid.matches(plain.grid)
    assert plain.grid.matches(calibrated.grid)
    for grid in (calibrated.uncalibrated().grid, calibrated.grid.uncalibrated()):
        assert (grid.unit, grid.spacing) == ("px", (1, 1, 1))
    write_image(calibrated, tmp_path / "b.tif")
    assert spacing_of(tmp_path / "b.tif") == calibrated.grid.spacing[-array.ndim :]


def test_volumes_of_two_spacings_do_not_match(tmp_path):
    first, second = (write_imagej(tmp_path / f"{unit}.tif", STACK, unit=unit) for unit in ("mm", "cm"))
    assert not read_image(first).grid.matches(read_image(second).grid)
    assert not Image(STACK, np.diag([2, 2, 2, 1])).grid.matches(Image(STACK, np.eye(4)).grid)


def test_a_pictures_positions_stay_columns_and_rows():
    grid = Image(PICTURE, pixel_size_mm=(0.25, 0.5)).grid
    assert grid.voxel_size == pytest.approx(0.125)
    assert grid.position(np.array([0, 2, 3])).tolist() == [3, 2, 0]
    assert grid.indices_at((3, 2, 0)).tolist() == [0, 2, 3]


def ultrasound_region(units=3, step_cm=0.05):
    return item(PhysicalUnitsXDirection=units, PhysicalUnitsYDirection=3, PhysicalDeltaX=step_cm, PhysicalDeltaY=0.025)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"PixelSpacing": [0.25, 0.5], "ImagerPixelSpacing": [1, 1]}, (0.25, 0.5)),
        ({"ImagerPixelSpacing": [0.25, 0.5]}, (0.25, 0.5)),
        ({"ImagerPixelSpacing": [0.5, 1], "EstimatedRadiographicMagnificationFactor": 2}, (0.25, 0.5)),
        ({"NominalScannedPixelSpacing": [0.25, 0.5]}, (0.25, 0.5)),
        ({"SequenceOfUltrasoundRegions": [ultrasound_region(), ultrasound_region(units=4, step_cm=9)]}, (0.25, 0.5)),
        ({"SequenceOfUltrasoundRegions": [ultrasound_region(), ultrasound_region(step_cm=9)]}, None),
        ({"PixelSpacing": [0, 0]}, None),
        ({}, None),
    ],
)
def test_a_dicom_picture_is_in_mm_if_its_spacing_is_known(tmp_path, fields, expected):
    path = save(with_pixels(instance(uid.SecondaryCaptureImageStorage, **fields), PICTURE), tmp_path / "a.dcm")
    image = read_image(path)
    assert spacing_of(path) == expected
    assert read_calibrated_grid(path).spacing == image.grid.spacing
    assert image.content_hash() == Image(PICTURE).content_hash()
    assert image.grid.matches(Image(PICTURE).grid)


def fitted_mask(file, path, grid):
    SimpleITK.WriteImage(file, path)
    mask = as_planar_image_on(read_image(path), grid)
    return mask.upright()[0, 0] if mask.grid.matches(grid) else None


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([".nii.gz", ".nrrd", ".mha"]), st.sampled_from([6, 7]))
def test_a_mask_that_itk_saved_on_a_slice_fits_it_and_no_other(tmp_path_factory, seed, ending, width):
    random, folder, pixels = np.random.default_rng(seed), tmp_path_factory.mktemp("slice"), PICTURE[:, :width]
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
    ct = save(slices(PICTURE.T[..., None].astype(np.int16), AFFINE @ np.diag([2, 3, 1, 1]))[0], tmp_path / "ct.dcm")
    x_ray = instance(uid.DigitalXRayImageStorageForPresentation, ImagerPixelSpacing=[0.25, 0.5])
    x_ray = save(with_pixels(x_ray, PICTURE), tmp_path / "x-ray.dcm")
    for path in (ct, x_ray):
        file, grid = SimpleITK.ReadImage(path), read_image(path).grid
        for mask in (file, file[:, :, 0], SimpleITK.GetImageFromArray(PICTURE)):
            assert np.array_equal(fitted_mask(mask, tmp_path / f"a{ending}", grid), PICTURE)
        file.SetOrigin((50, 50, 0))
        assert fitted_mask(file, tmp_path / f"a{ending}", grid) is None
