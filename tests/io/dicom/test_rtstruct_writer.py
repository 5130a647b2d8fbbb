import numpy as np
import pydicom
import pytest
from dicom_samples import AFFINE, CORONAL, SCAN, enhanced, instance, save, slices, with_pixels, write_series
from pydicom import uid
from samples import volume
from scipy.spatial.transform import Rotation

import speckseg
from speckseg import InputError, read_image
from speckseg.io.dicom.rtstruct_writer import write_structure_set
from speckseg.io.files import read_segments
from speckseg.io.segments import painted

OBLIQUE = np.eye(4)
OBLIQUE[:3] = np.column_stack(
    [Rotation.from_euler("xyz", [10, 50, 30], True).as_matrix() * [0.3, 0.8, -2], [4, -9, 700]]
)
TILTED = AFFINE + np.outer([0, 0.4, 0, 0], [0, 0, 1, 0])


def read_back(path, grid):
    return painted(grid, ((segment.number, segment.voxels(grid)) for segment in read_segments(path).segments))


@pytest.mark.parametrize("kind", ["series", "enhanced", "slice"])
@pytest.mark.parametrize("affine", [AFFINE @ np.diag([-1, 1, -1, 1]), CORONAL, OBLIQUE, TILTED])
def test_holes_islands_and_single_voxels_of_several_classes_come_back(tmp_path, kind, affine):
    classes = np.random.default_rng(0).choice(3, (9, 8, 3), p=[0.15, 0.7, 0.15]).astype(np.uint8)
    classes[1:8, 1:8, 0] = np.pad(np.pad([[1]], 2, constant_values=2), 1, constant_values=1)
    sources = {
        "series": slices(classes, affine),
        "enhanced": [enhanced(classes, affine)],
        "slice": slices(classes, affine)[:1],
    }
    image = read_image(write_series(tmp_path / "in", sources[kind]))
    write_structure_set(image, ["wall", "kärna", "absent"], tmp_path / "rs.dcm")
    assert np.array_equal(read_back(tmp_path / "rs.dcm", image.grid), image.upright()[0])
    assert [segment.name for segment in read_segments(tmp_path / "rs.dcm").segments] == ["wall", "kärna", "absent"]


def test_each_contour_refers_to_its_own_slice(tmp_path):
    sources = slices(SCAN)
    image = read_image(write_series(tmp_path / "in", sources))
    write_structure_set(image.like((image.upright()[0] > 900).astype(np.uint8)), ["a"], tmp_path / "rs.dcm")
    file = pydicom.dcmread(tmp_path / "rs.dcm")
    heights = {source.SOPInstanceUID: source.ImagePositionPatient[2] for source in sources}
    contours = file.ROIContourSequence[0].ContourSequence
    assert [heights[one.ContourImageSequence[0].ReferencedSOPInstanceUID] for one in contours] == [
        one.ContourData[2] for one in contours
    ]
    assert all(file[name] == sources[0][name] for name in ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID"))


def test_an_image_without_a_place_is_refused(tmp_path):
    path = save(with_pixels(instance(uid.SecondaryCaptureImageStorage), SCAN[..., 0]), tmp_path / "a.dcm")
    with pytest.raises(InputError, match="no place in the patient"):
        write_structure_set(read_image(path), ["a"], tmp_path / "rs.dcm")


def test_predicted_contours_score_as_the_nifti_does(volume_model, tmp_path):
    folder = write_series(tmp_path / "scan", slices(volume(50)[0]))
    speckseg.predict(volume_model, folder, tmp_path / "nifti")
    speckseg.predict(volume_model, folder, tmp_path / "contours", format="rtstruct", report=True, probabilities=True)
    (tmp_path / "nifti/predictions.json").unlink()  # Otherwise it would not count as truth.
    assert speckseg.evaluate(tmp_path / "contours", tmp_path / "nifti")["metrics"]["dice"]["mean"] == 1
    assert "data:image/jpeg" in (tmp_path / "contours/report.html").read_text()
