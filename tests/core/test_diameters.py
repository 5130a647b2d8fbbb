import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from samples import ORIENTATIONS, reoriented
from scipy import ndimage
from scipy.spatial.distance import pdist

from speckseg import Image
from speckseg.core.components import find_components
from speckseg.core.diameters import longest_diameter
from speckseg.core.lesion import measure_lesions

spacings = st.tuples(*[st.sampled_from([0.4, 1.0, 2.5])] * 3)


def blobs(seed, shape=(18, 22, 9)):
    """Values, and a mask that keeps off the border, where SimpleITK sees no surface."""
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.2)
    return np.pad(values, 1), np.pad(values > np.quantile(values, 0.85), 1)


def measured(image, mask):
    found = find_components(Image(mask, image.affine).upright()[0])
    return measure_lesions(found, np.ones(found.count), image.grid, "a", image)


@given(st.integers(0, 999), spacings)
def test_sizes_diameters_and_intensities_are_those_of_simpleitk(seed, spacing):
    values, mask = blobs(seed)
    image, drawn = (SimpleITK.GetImageFromArray(array.T) for array in (values, mask.astype(np.uint8)))
    image.SetSpacing(spacing)
    drawn.SetSpacing(spacing)
    theirs = SimpleITK.LabelIntensityStatisticsImageFilter()
    theirs.ComputeFeretDiameterOn()
    theirs.Execute(SimpleITK.ConnectedComponent(drawn, True), image)
    ours = measured(Image(values, np.diag([*spacing, 1])), mask)
    assert len(ours) == theirs.GetNumberOfLabels()
    for number, lesion in enumerate(ours, 1):
        assert lesion.size == pytest.approx(theirs.GetPhysicalSize(number))
        assert lesion.longest_diameter - min(spacing) == pytest.approx(theirs.GetFeretDiameter(number))
        assert lesion.mean_intensity == pytest.approx(theirs.GetMean(number))
        assert lesion.peak_intensity == theirs.GetMaximum(number)


@given(st.integers(0, 999), spacings, st.sampled_from(ORIENTATIONS))
def test_the_axial_diameter_is_the_longest_of_any_slice_however_the_file_is_stored(seed, spacing, orientation):
    numbers = ndimage.label(blobs(seed)[1].T, np.ones((3, 3, 3)))[0].T
    stored = reoriented(Image(numbers, np.diag([*spacing, 1])), *orientation)
    for number, lesion in enumerate(measured(stored, stored.array > 0), 1):
        planes = np.moveaxis(numbers == number, 2, 0)
        lengths = [pdist(np.argwhere(plane) * spacing[:2]).max(initial=0) + min(spacing) for plane in planes]
        assert lesion.axial_diameter == pytest.approx(max(lengths))
        assert min(spacing) <= lesion.perpendicular_diameter <= lesion.axial_diameter + 1e-9
        axis = orientation[0].index(2)
        assert number in stored.array.take(lesion.slice, axis)
        assert lengths[:: orientation[1][axis]][lesion.slice] == pytest.approx(max(lengths))


@pytest.mark.parametrize("degrees", [0, 20, 45, 100])
def test_an_ellipse_has_its_axes_as_diameters(degrees):
    down, right = np.mgrid[-15:15:0.25, -15:15:0.5]
    turned = (right + 1j * down) * np.exp(1j * np.radians(degrees))
    mask = (turned.real / 12) ** 2 + (turned.imag / 5) ** 2 <= 1
    image = Image(mask, pixel_size_mm=(0.25, 0.5))
    (lesion,) = measured(image, mask)
    assert (lesion.axial_diameter, lesion.perpendicular_diameter) == pytest.approx((24, 10), abs=0.5)
    assert lesion.slice is None
    assert longest_diameter(np.argwhere(mask[None]), image.grid) == lesion.longest_diameter


def test_the_perpendicular_of_an_arc_is_its_thickness():
    down, right = np.mgrid[-60:-30, -60:60]
    mask = np.abs(np.hypot(down, right) - 55) < 2
    assert measured(Image(mask), mask)[0].perpendicular_diameter < 8


def test_intensities_pass_over_missing_values_and_average_colours():
    mask = np.array([[1, 1, 1, 0, 1]], bool)
    grey = measured(Image(np.array([[-2, np.nan, -4, 0, np.inf]])), mask)
    assert [(lesion.mean_intensity, lesion.peak_intensity) for lesion in grey] == [(-3, -2), (None, None)]
    assert measured(Image(np.full((1, 5, 3), (250, 200, 150), np.uint8)), mask)[0].mean_intensity == 200
