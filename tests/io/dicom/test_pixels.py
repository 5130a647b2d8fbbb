import imagecodecs
import numpy as np
from dicom_samples import VOLUME, encapsulated, enhanced, instance, item, save, slices, with_pixels, write_series
from pydicom import uid

from speckseg import read_image


def test_each_slice_has_its_own_rescale_and_nothing_wraps(tmp_path):
    stored = np.full((4, 4, 3), 60000, np.uint16)
    datasets = slices(stored, RescaleIntercept=-1024, RescaleSlope=1)
    datasets[1].RescaleSlope, datasets[2].RescaleIntercept = 0.5, -40000
    assert read_image(write_series(tmp_path, datasets)).array[0, 0].tolist() == [58976, 28976, 20000]


def test_colour_jpeg_palettes_and_monochrome1(tmp_path):
    orange = np.full((16, 16, 3), (230, 120, 20), np.uint8)
    dataset = with_pixels(instance(uid.VLEndoscopicImageStorage), orange, "RGB")
    dataset.PhotometricInterpretation = "YBR_FULL_422"
    encapsulated(dataset, uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode(orange, 95))
    assert np.abs(read_image(save(dataset, tmp_path / "jpeg")).array - orange.astype(int)).max() <= 3

    dataset = with_pixels(instance(uid.UltrasoundImageStorage), np.eye(2, dtype=np.uint8), "PALETTE COLOR")
    for colour, level in (("Red", 230), ("Green", 120), ("Blue", 20)):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [2, 0, 16])
        dataset.add_new(f"{colour}PaletteColorLookupTableData", "OW", np.array([0, level * 257], "<u2").tobytes())
    assert read_image(save(dataset, tmp_path / "palette")).array[0].tolist() == [[230, 120, 20], [0, 0, 0]]

    dataset = with_pixels(
        instance(uid.DigitalXRayImageStorageForPresentation),
        np.array([[0, 4095], [95, 1]], np.uint16),
        "MONOCHROME1",
        12,
    )
    assert read_image(save(dataset, tmp_path / "x-ray")).array.tolist() == [[4095, 0], [4000, 4094]]

    film = with_pixels(instance(uid.UltrasoundMultiFrameImageStorage), np.stack([orange] * 5), "RGB")
    image = read_image(save(film, tmp_path / "film"))
    assert (image.array.shape, image.grid.unit, image.array[3, 3, 4].tolist()) == ((16, 16, 5, 3), "px", [230, 120, 20])


def test_enhanced_frames_are_rescaled(tmp_path):
    dataset = enhanced(VOLUME)
    dataset.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence = [
        item(RescaleSlope=1, RescaleIntercept=-24)
    ]
    assert np.array_equal(read_image(save(dataset, tmp_path / "a.dcm")).array, VOLUME - 24)
