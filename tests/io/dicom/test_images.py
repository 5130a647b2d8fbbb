import numpy as np
import pytest
import SimpleITK
from dicom_samples import VOLUME, enhanced, same_in_the_world, save, slices, write_series
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from speckseg import Image, read_image


def random_affine(random):
    """Any orientation, either direction of travel, and a tilted gantry."""
    affine = np.eye(4)
    steps = np.diag(random.uniform(0.4, 3, 3) * [1, 1, random.choice([-1, 1])])
    steps[1, 2] = steps[2, 2] * random.uniform(-0.5, 0.5)
    affine[:3] = np.column_stack([Rotation.random(rng=random).as_matrix() @ steps, random.normal(0, 200, 3)])
    return affine


@settings(max_examples=12)
@given(st.integers(0, 10**6))
def test_a_series_and_an_enhanced_file_lie_where_they_were_put(tmp_path_factory, seed):
    affine, folder = random_affine(np.random.default_rng(seed)), tmp_path_factory.mktemp("any")
    for path in (write_series(folder / "s", slices(VOLUME, affine)), save(enhanced(VOLUME, affine), folder / "e")):
        image = read_image(path)
        assert same_in_the_world(image, Image(VOLUME, affine))
        assert image.grid.voxel_size == pytest.approx(abs(np.linalg.det(affine)), rel=1e-4)


def test_itk_agrees_on_an_oblique_series(tmp_path):
    affine = np.eye(4)
    affine[:3] = np.column_stack(
        [Rotation.from_euler("xyz", [10, 20, 30], True).as_matrix() * [0.5, 0.8, 2], [4, -9, 70]]
    )
    folder = write_series(tmp_path / "s", slices(VOLUME, affine, RescaleSlope=2, RescaleIntercept=-1024))
    SimpleITK.WriteImage(
        SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))), tmp_path / "a.nrrd"
    )
    assert same_in_the_world(read_image(folder), read_image(tmp_path / "a.nrrd"))
