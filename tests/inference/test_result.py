import numpy as np
import pytest
from samples import AFFINE, ORIENTATIONS, picture, reoriented, volume

import speckseg
from speckseg import Image


def assert_lesions_tile_the_mask(result):
    redrawn = np.zeros_like(result.mask)
    for lesion in result.lesions:
        assert len(lesion.indices[0]) == lesion.voxels
        redrawn[lesion.indices] = result.mask[lesion.indices].max()
        assert np.count_nonzero(redrawn[lesion.box]) >= lesion.voxels
        assert all(
            side.stop - side.start == np.ptp(along) + 1 for side, along in zip(lesion.box, lesion.indices, strict=True)
        )
    assert np.array_equal(redrawn, result.mask)
    assert [lesion.id for lesion in result.lesions] == list(range(1, len(result.lesions) + 1))
    assert [lesion.confidence for lesion in result.lesions] == sorted(
        (m.confidence for m in result.measures), reverse=True
    )


@pytest.mark.parametrize(("order", "signs"), ORIENTATIONS[::7])
def test_a_volumes_lesions_index_its_mask_in_any_orientation(volume_model, order, signs):
    result = speckseg.load(volume_model).predict(reoriented(Image(volume(50)[0], AFFINE), order, signs))
    assert len(result.lesions) >= 2
    assert_lesions_tile_the_mask(result)


def test_a_frames_lesions_index_its_mask(frame_model):
    result = speckseg.load(frame_model).predict(picture(50)[0])
    assert result.lesions
    assert_lesions_tile_the_mask(result)
