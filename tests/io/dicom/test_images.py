import os
import shutil

import imagecodecs
import numpy as np
import pytest
import SimpleITK
from dicom_samples import (
    AFFINE,
    encapsulated,
    enhanced,
    identity,
    instance,
    item,
    same_in_the_world,
    save,
    slices,
    with_pixels,
    write_series,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from scipy.spatial.transform import Rotation

from speckseg import Image, InputError, read_image
from speckseg.data.layouts.discovery import find_inputs

VOLUME = np.random.default_rng(0).integers(-1000, 1000, (9, 7, 6)).astype(np.int16)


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


def test_each_slice_has_its_own_rescale_and_nothing_wraps(tmp_path):
    stored = np.full((4, 4, 3), 60000, np.uint16)
    datasets = slices(stored, RescaleIntercept=-1024, RescaleSlope=1)
    datasets[1].RescaleSlope, datasets[2].RescaleIntercept = 0.5, -40000
    assert read_image(write_series(tmp_path, datasets)).array[0, 0].tolist() == [58976, 28976, 20000]


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.JPEGLosslessSV1])
@pytest.mark.parametrize("kind", ["signed", "unsigned", "byte", "colour"])
def test_lossless_encodings(tmp_path, syntax, kind):
    random = np.random.default_rng(0)
    low, high, dtype = {"signed": (-2048, 2048, np.int16), "unsigned": (0, 4096, np.uint16)}.get(
        kind, (0, 256, np.uint8)
    )
    frame = np.repeat(random.integers(low, high, (40, 12, 3)[: 2 + (kind == "colour")]), 4, 1).astype(dtype)
    photometric, bits = "RGB" if kind == "colour" else "MONOCHROME2", 8 if dtype == np.uint8 else 12
    dataset = with_pixels(instance(uid.SecondaryCaptureImageStorage), frame, photometric, bits)
    if syntax == uid.JPEG2000Lossless:
        encapsulated(
            dataset, syntax, imagecodecs.jpeg2k_encode(frame, 0, codecformat="J2K", bitspersample=bits, mct=False)
        )
    elif syntax == uid.JPEGLosslessSV1:
        unsigned = frame.view(f"u{frame.itemsize}") & (2**bits - 1)
        spaces = {"colorspace": "RGB", "outcolorspace": "RGB"} if kind == "colour" else {}
        encapsulated(
            dataset,
            syntax,
            imagecodecs.jpeg8_encode(unsigned, lossless=True, predictor=1, bitspersample=bits, **spaces),
        )
    else:
        dataset.compress(syntax)
    assert np.array_equal(read_image(save(dataset, tmp_path / "a.DCM")).array, frame)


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


def test_a_hospital_export(tmp_path):
    """Two series mixed in one folder, one spread over two, a scout, a report and stray files."""
    first, second = slices(VOLUME), slices(VOLUME + 1, SeriesNumber=4)
    write_series(tmp_path / "p1/study", first, "A")
    write_series(tmp_path / "p1/study", second, "B.")
    scout = slices(
        VOLUME[:, :, :1],
        AFFINE[:, [0, 2, 1, 3]],
        SeriesInstanceUID=first[0].SeriesInstanceUID,
        ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"],
    )
    save(scout[0], tmp_path / "p1/study/scout.dcm")
    save(instance(uid.BasicTextSRStorage, Modality="SR"), tmp_path / "p1/study/report.dcm")
    third = slices(VOLUME + 2)
    write_series(tmp_path / "p2/x/y/00", third[:3])
    write_series(tmp_path / "p2/x/y/01", third[3:])
    for name in ("Thumbs.db", "p1/study/._A0", "p1/study/readme.txt"):
        (tmp_path / name).write_text("stray")
    cases = {case.name: case.first_image for case in find_inputs([tmp_path], ["image"], 3)}
    assert sorted(cases) == ["p2", "study_CT-3", "study_CT-4"]
    assert [int((read_image(cases[name]).array - VOLUME).max()) for name in sorted(cases)] == [2, 0, 1]
    with pytest.raises(InputError, match=r"Name one of .*#CT-3, .*#CT-4"):
        read_image(tmp_path / "p1/study")
    some_slices = [tmp_path / "p1/study/B.0", tmp_path / "p1/study/B.1", tmp_path / "p1/study/#CT-3"]
    assert [case.name for case in find_inputs(some_slices, ["image"], 3)] == ["study_CT-4", "study_CT-3"]


def test_copies_of_a_series_in_two_folders_are_two_cases(tmp_path):
    shutil.copytree(write_series(tmp_path / "a", slices(VOLUME)), tmp_path / "b")
    assert [case.name for case in find_inputs([tmp_path], ["image"], 3)] == ["a", "b"]


@pytest.mark.parametrize(
    ("kept", "cause"),
    [
        ([0, 1, 3, 4, 5], "the slice at 33 mm is missing, between IM. at 31.5 mm and IM. at 34.5 mm"),
        ([0, 1, 4, 5], "2 slices are missing"),
        ([0, 1, 3], "the slice at 33 mm is missing"),
        ([0, 1, 2, 2, 3], "the slice at 33 mm is doubled, in IM. and IM."),
    ],
)
def test_a_missing_or_doubled_slice_is_named(tmp_path, kept, cause):
    datasets = slices(VOLUME)
    with pytest.raises(InputError, match=cause):
        read_image(write_series(tmp_path, [datasets[index] for index in kept]))


def test_rounded_positions_are_no_gap_but_a_change_of_step_is(tmp_path):
    datasets = slices(VOLUME)
    for number, dataset in enumerate(datasets):
        dataset.ImagePositionPatient[2] = round(0.625 * number, 1)
    assert read_image(write_series(tmp_path / "a", datasets)).grid.spacing[0] == pytest.approx(0.62)
    datasets[-1].ImagePositionPatient[2] = 3.4
    with pytest.raises(InputError, match=r"becomes 0\.9 mm"):
        read_image(write_series(tmp_path / "b", datasets))


@pytest.mark.parametrize("share", [0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.95])
def test_a_truncated_end_slice_never_gives_a_shorter_scan(tmp_path, share):
    datasets = slices(VOLUME)
    last = save(datasets[-1], write_series(tmp_path, datasets[:-1]) / "last.dcm")
    last.write_bytes(last.read_bytes()[: int(share * last.stat().st_size)])
    with pytest.raises(InputError, match=r"last\.dcm"):
        read_image(tmp_path)


def test_a_folder_that_changes_is_read_again(tmp_path):
    datasets = slices(VOLUME)
    os.utime(write_series(tmp_path, datasets[:4]), (0, 0))
    assert read_image(tmp_path).array.shape[2] == 4
    assert read_image(write_series(tmp_path, datasets[4:], "later")).array.shape[2] == 6


def test_enhanced_frames_are_rescaled(tmp_path):
    dataset = enhanced(VOLUME)
    dataset.SharedFunctionalGroupsSequence[0].PixelValueTransformationSequence = [
        item(RescaleSlope=1, RescaleIntercept=-24)
    ]
    assert np.array_equal(read_image(save(dataset, tmp_path / "a.dcm")).array, VOLUME - 24)


def test_an_old_file_without_a_preamble(tmp_path):
    dataset = item(**identity())
    with_pixels(dataset, VOLUME[:, :, 0])
    del dataset.file_meta
    dataset.save_as(tmp_path / "old.dcm", implicit_vr=True)
    assert np.array_equal(read_image(tmp_path / "old.dcm").array, VOLUME[:, :, 0])
