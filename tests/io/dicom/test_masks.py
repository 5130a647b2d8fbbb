import numpy as np
import pytest
from dicom_samples import box, rtstruct, save, seg
from mask_samples import ORGAN, OTHER, SHAPE, read_classes
from samples import ball

from speckseg import InputError, read_image


def test_a_seg_alone_spans_its_frames_with_the_empty_ones_between(tmp_path):
    mask = OTHER | ball(SHAPE, (9, 9, 9), 1)
    image = read_image(save(seg({"a": mask}), tmp_path / "a.dcm"))
    assert np.array_equal(image.array, mask[:, :, 1:11])


@pytest.mark.parametrize(
    "dataset", [seg({"a": ORGAN}), rtstruct({"a": [box(3, 8, k) for k in range(8)]})], ids=["seg", "rt"]
)
def test_a_truncated_mask_is_never_a_smaller_one(tmp_path, dataset):
    whole = save(dataset, tmp_path / "a.dcm").read_bytes()
    for size in range(0, len(whole) - 2, 37):
        (tmp_path / "a.dcm").write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"a\.dcm"):
            read_classes([tmp_path / "a.dcm"])
