import pytest
from dicom_samples import AFFINE
from mask_samples import ORGAN, OTHER, read_classes, slicer

from speckseg import InputError


@pytest.mark.parametrize("change", [(0, 3, 0.5), (2, 3, 30), (2, 2, 1.5), (0, 0, -1)])
def test_segments_that_lie_elsewhere_are_refused_with_both_grids(tmp_path, change):
    moved = AFFINE.copy()
    moved[change[:2]] += change[2]
    with pytest.raises(InputError, match=r"'a' does not fit image.* Its grid is .* The image's grid is 21x19x12"):
        read_classes([slicer(tmp_path / "a.seg.nrrd", {"a": ORGAN, "b": OTHER}, moved)], "a")
