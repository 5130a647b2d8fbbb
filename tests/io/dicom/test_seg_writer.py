from dicom_samples import CORONAL, SCAN, assert_a_seg_lies_on, enhanced, save, slices, write_series
from file_samples import SPECKLE, assert_a_full_disk_changes_nothing

from speckseg import read_image
from speckseg.io.dicom.seg_writer import write_segmentation


def test_a_seg_of_frames_that_each_state_their_measures(tmp_path):
    dataset = enhanced(SCAN, CORONAL)
    for groups in dataset.PerFrameFunctionalGroupsSequence:
        groups.update(dataset.SharedFunctionalGroupsSequence[0])
    del dataset.SharedFunctionalGroupsSequence
    assert_a_seg_lies_on(read_image(save(dataset, tmp_path / "a.dcm")), tmp_path / "seg.dcm")


def test_a_seg_of_slices_whose_orientations_differ_by_rounding(tmp_path):
    datasets = slices(SCAN)
    datasets[2].ImageOrientationPatient[1] = 1e-6
    assert_a_seg_lies_on(read_image(write_series(tmp_path / "ct", datasets)), tmp_path / "seg.dcm")


def test_a_seg_of_a_real_enhanced_mr(real_data, tmp_path):
    assert_a_seg_lies_on(read_image(real_data / "formats/dicom/enhanced-mr"), tmp_path / "seg.dcm")


def test_a_full_disk_leaves_the_earlier_dicom_seg(tmp_path):
    image, path = read_image(write_series(tmp_path / "ct", slices(SPECKLE))), tmp_path / "out" / "a.dcm"
    assert_a_full_disk_changes_nothing(
        path.parent, lambda: write_segmentation(image, ["new"], path), lambda: write_segmentation(image, ["old"], path)
    )
