import cv2
import matplotlib.image
import numpy as np
import pytest
from mask_samples import (
    DISCS,
    EMPTY,
    FLAT_SHAPE,
    LESION,
    ORGAN,
    SECOND,
    mean_score,
    palette,
    write_masks,
    write_values,
    write_volume,
)
from samples import ball, save

import speckseg
from speckseg import InputError


def coloured(lesion, background):
    return lambda path, mask: save(path, np.where(mask[..., None], lesion, background).astype(np.uint8))


def soft(top):
    return lambda path, mask: save(path, cv2.GaussianBlur(mask * np.uint8(top), (0, 0), 1))


ODD_ENCODINGS = {
    "background of 1": (".png", lambda path, mask: save(path, 1 + mask.astype(np.uint8))),
    "colour map": (".png", lambda path, mask: matplotlib.image.imsave(path, mask.astype(np.uint8))),
    "colour map as JPEG": (".jpg", lambda path, mask: matplotlib.image.imsave(path, mask.astype(np.uint8))),
    "red on white": (".png", coloured((255, 0, 0), (255, 255, 255))),
    "dark red JPEG": (".jpg", coloured((128, 0, 0), (0, 0, 0))),
    "black on transparent": (".png", coloured((0, 0, 0, 255), (255, 255, 255, 0))),
    "inverting palette": (
        ".png",
        lambda path, mask: palette(path, 255 * mask, np.arange(256)[::-1].repeat(3).tolist()),
    ),
    "white first palette": (".png", lambda path, mask: palette(path, mask, [255, 255, 255, 0, 0, 0])),
    "254 or 255": (".png", lambda path, mask: save(path, mask * np.uint8(254 + mask[8].any()))),
}


@pytest.mark.parametrize("name", ODD_ENCODINGS)
def test_an_encoding_reads_alike_as_truth_and_as_prediction(tmp_path, name):
    ending, encode = ODD_ENCODINGS[name]
    encoded = write_masks(tmp_path / "encoded", [*DISCS, EMPTY], encode, ending)
    exact = write_masks(tmp_path / "exact", [*DISCS, EMPTY])
    for summary in (speckseg.evaluate(exact, encoded), speckseg.evaluate(encoded, exact)):
        assert mean_score(summary) >= (0.95 if ending == ".jpg" else 1)
        assert (summary["healthy"]["cases"], summary["healthy"]["with_false_alarms"]) == (1, 0)
    for folder, masks in {"elsewhere": [*[SECOND] * 6, EMPTY], "nothing": [EMPTY] * 7}.items():
        summary = speckseg.evaluate(write_masks(tmp_path / folder, masks, encode, ending), encoded)
        assert (mean_score(summary), summary["lesions"]["false_alarms"]) == (0, sum(mask.any() for mask in masks))


def test_soft_masks_are_cut_at_half_their_own_brightness(tmp_path):
    write_masks(tmp_path / "truth", DISCS, lambda path, mask: soft((255, 128, 76)[int(path.stem[-1]) % 3])(path, mask))
    summary = speckseg.evaluate(write_masks(tmp_path / "exact", DISCS), tmp_path / "truth")
    assert (summary["lesions"]["found"], mean_score(summary)) == (6, pytest.approx(1, abs=0.02))


def test_predictions_on_two_scales_are_refused(tmp_path):
    predictions = write_values(tmp_path / "predictions", DISCS)
    soft(255)(predictions / "case0.png", DISCS[0])
    with pytest.raises(InputError, match="on one scale"):
        speckseg.evaluate(predictions, write_masks(tmp_path / "truth", DISCS))


def test_a_binary_truth_is_not_scored_against_a_predicted_organ(tmp_path):
    with pytest.raises(InputError, match="more like the predictions' value 2"):
        speckseg.evaluate(
            write_volume(tmp_path / "p.nii", 1 * ORGAN + LESION), write_volume(tmp_path / "t.nii", LESION)
        )


def test_predictions_that_number_their_lesions_are_asked_about(tmp_path):
    lesions = [DISCS[0], SECOND, ball(FLAT_SHAPE, (50, 10), 4)]
    numbered = [sum(number * lesion for number, lesion in enumerate(lesions[:count], 1)) for count in (1, 2, 3)]
    predictions = write_values(tmp_path / "p", numbered)
    truth = write_values(tmp_path / "t", [array > 0 for array in numbered])
    with pytest.raises(InputError, match="--label lesion=1-3"):
        speckseg.evaluate(predictions, truth)
    assert mean_score(speckseg.evaluate(predictions, truth, label="lesion=1-3")) == 1
