import cv2
import numpy as np
import pytest
from mask_samples import DISCS, EMPTY, FLAT_SHAPE, SECOND, meaning, write_masks
from samples import picture, save

import speckseg
from speckseg import InputError


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (cv2.GaussianBlur((60 + 185 * DISCS[0]).astype(np.uint8), (0, 0), 1), "background of 60"),
        (np.dstack([DISCS[0], SECOND, EMPTY]), "different classes"),
        (1 + (np.indices(FLAT_SHAPE)[1] > 40), "background is not known"),
    ],
    ids=["soft on grey", "one-hot", "no background"],
)
def test_masks_without_one_reading_are_refused(tmp_path, array, cause):
    with pytest.raises(InputError, match=cause):
        meaning([save(tmp_path / "a.png", array.astype(np.uint8))])


def test_labels_that_jpeg_has_drowned_are_refused(tmp_path):
    truth = write_masks(tmp_path / "truth", DISCS, save, ".jpg")
    with pytest.raises(InputError, match=r"case0\.jpg: .* lost in the noise"):
        speckseg.evaluate(write_masks(tmp_path / "exact", DISCS), truth)


@pytest.mark.parametrize("channels", [slice(None), 0], ids=["colour", "grey"])
def test_photographs_are_neither_truth_nor_predictions(tmp_path, channels):
    photos = write_masks(tmp_path / "set/images", [picture(seed)[0][..., channels] for seed in range(6)], save)
    masks = write_masks(tmp_path / "set/masks", DISCS)
    for predictions, truth in ((masks, photos), (photos, tmp_path / "set")):
        with pytest.raises(InputError, match=r"case0\.png: it looks like an image"):
            speckseg.evaluate(predictions, truth)
