import numpy as np
import pytest
from dicom_samples import (
    AFFINE,
    CORONAL,
    SCAN,
    enhanced,
    frame_groups,
    identity,
    instance,
    item,
    same_in_the_world,
    save,
    slices,
    with_pixels,
    write_series,
)
from pydicom import uid

from speckseg import Image, InputError, read_image
from speckseg.io.dicom.seg_writer import write_segmentation

VOLUMES = np.stack([SCAN, SCAN + 1, SCAN + 2], axis=-1)


def classic(field, values, **shared):
    shared = identity() | {"Modality": "MR"} | shared
    return [slices(VOLUMES[..., index], **shared, **{field: value}) for index, value in enumerate(values)]


def flat(volumes):
    return [dataset for volume in volumes for dataset in volume]


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ("DiffusionBValue", (0, 500, 1000)),
        ("TemporalPositionIdentifier", (1, 2, 10)),
        ("AcquisitionNumber", (8, 9, 10)),
        ("AcquisitionTime", ("095959.5", "100000", "100000.25")),
        ("TriggerTime", (0, 80, 160)),
        ("EchoNumbers", (1, 2, 10)),
        ("EchoTime", (4.9, 12, 100)),
    ],
)
def test_volumes_are_channels_in_the_headers_order_whatever_the_instance_numbers(tmp_path, field, values):
    datasets = flat(classic(field, values))
    for number, dataset in enumerate(reversed(datasets)):
        dataset.InstanceNumber = number
    assert same_in_the_world(read_image(write_series(tmp_path, datasets)), Image(VOLUMES, AFFINE))


@pytest.mark.parametrize(
    ("maker", "tag", "kind", "written"),
    [
        ("SIEMENS", 0x0019100C, "IS", str),
        ("GE MEDICAL SYSTEMS", 0x00431039, "UN", lambda b: f"{b + 10**9}\\8\\0\\0".encode()),
        ("Philips", 0x20011003, "UN", lambda b: np.float32(b).tobytes()),
    ],
)
def test_each_makers_b_value_orders_the_volumes_and_names_one(tmp_path, maker, tag, kind, written):
    volumes = classic("AcquisitionNumber", (3, 2, 1), Manufacturer=maker)
    for b_value, volume in zip((0, 50, 800), volumes, strict=True):
        for dataset in volume:
            dataset.add_new(tag, kind, written(b_value))
    assert np.array_equal(read_image(write_series(tmp_path, flat(volumes))).array, VOLUMES)
    assert np.array_equal(read_image(tmp_path / "#MR-3-b800").array, VOLUMES[..., 2])


def test_gradient_directions_stay_together_when_numbers_are_scrambled(tmp_path):
    datasets = flat(classic("DiffusionGradientOrientation", ([0, 0, 1], [0, 1, 0], [1, 0, 0])))
    for number, dataset in zip(np.random.default_rng(3).permutation(15).tolist(), datasets, strict=True):
        dataset.InstanceNumber = number
    assert np.array_equal(read_image(write_series(tmp_path, datasets)).array, VOLUMES)


def test_a_long_series_is_whole_across_folders_and_phases_in_folders_stay_apart(tmp_path):
    volumes = classic("AcquisitionNumber", (1, 2, 3))
    write_series(tmp_path / "spread/0", flat(volumes)[:7])
    write_series(tmp_path / "spread/1", flat(volumes)[7:])
    assert np.array_equal(read_image(tmp_path / "spread").array, VOLUMES)
    for number, volume in enumerate(volumes):
        write_series(tmp_path / f"phases/{number}", volume)
    with pytest.raises(InputError, match="not one DICOM series"):
        read_image(tmp_path / "phases")


def test_an_incomplete_volume_and_a_second_export_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"it has 3 volumes, but 2 slice\(s\) at the place of IM"):
        read_image(write_series(tmp_path / "a", flat(classic("AcquisitionNumber", (1, 2, 3)))[:-1]))
    with pytest.raises(InputError, match="is doubled"):
        read_image(write_series(tmp_path / "b", flat(classic("AcquisitionNumber", (1, 1)))))


def test_an_enhanced_file_of_several_volumes_takes_a_seg(tmp_path):
    times, heights = np.divmod(np.random.default_rng(0).permutation(15), 5)
    dataset = with_pixels(instance(uid.EnhancedMRImageStorage, **identity()), VOLUMES.T[times, heights])
    for groups, time in zip(
        frame_groups(dataset, CORONAL, heights).PerFrameFunctionalGroupsSequence, times, strict=True
    ):
        groups.FrameContentSequence = [item(TemporalPositionIndex=int(time))]
    image = read_image(save(dataset, tmp_path / "a.dcm"))
    assert same_in_the_world(image, Image(VOLUMES, CORONAL))
    mask = image.like((image.upright()[0] > 500).astype(np.uint8))
    write_segmentation(mask, ["lesion"], tmp_path / "seg.dcm")
    assert same_in_the_world(read_image(tmp_path / "seg.dcm"), mask)


def test_enhanced_files_of_one_volume_each_are_one_series(tmp_path):
    shared = identity()
    for number, name in enumerate("cab"):
        dataset = enhanced(VOLUMES[..., number])
        dataset.update(shared | {"InstanceNumber": number + 9})
        save(dataset, tmp_path / name)
    assert same_in_the_world(read_image(tmp_path), Image(VOLUMES, AFFINE))


@pytest.mark.parametrize(("name", "shape"), [("diffusion", (128, 128, 4, 2)), ("enhanced-dynamic", (64, 64, 8, 4))])
def test_real_series_of_several_volumes(real_data, name, shape):
    assert read_image(real_data / "formats/dicom" / name).array.shape == shape
