import cv2
import numpy as np
import PIL.Image
import pytest
from mask_samples import FIRST_DISC, OTHER_DISC, WHITE_DISC, meaning, palette
from samples import dice, save

from speckseg import InputError

ENCODINGS = {
    "one.png": lambda path: save(path, FIRST_DISC),
    "255.bmp": lambda path: save(path, WHITE_DISC),
    "one-bit.png": lambda path: PIL.Image.fromarray(FIRST_DISC).save(path),
    "16-bit.png": lambda path: save(path, FIRST_DISC * np.uint16(65535)),
    "rgb.png": lambda path: save(path, np.dstack([WHITE_DISC] * 3)),
    "red.png": lambda path: save(path, np.dstack([WHITE_DISC, 0 * WHITE_DISC, 0 * WHITE_DISC])),
    "opaque.png": lambda path: save(path, np.dstack([WHITE_DISC] * 3 + [WHITE_DISC | 255])),
    "alpha.png": lambda path: save(path, np.dstack([0 * WHITE_DISC] * 3 + [WHITE_DISC])),
    "palette.png": lambda path: palette(path, FIRST_DISC, [0, 0, 0, 255, 0, 0]),
    "palette.tif": lambda path: palette(path, FIRST_DISC, [0, 0, 0, 255, 0, 0]),
    "reordered-palette.png": lambda path: palette(path, ~FIRST_DISC, [255, 255, 255, 0, 0, 0]),
    "noise.jpg": lambda path: save(path, WHITE_DISC),
    "red.jpg": lambda path: save(path, np.dstack([WHITE_DISC, 0 * WHITE_DISC, 0 * WHITE_DISC])),
    "soft.png": lambda path: save(path, cv2.GaussianBlur(WHITE_DISC, (0, 0), 1)),
    "stained.png": lambda path: save(path, WHITE_DISC + OTHER_DISC * np.uint8(12)),
    "fraction.tif": lambda path: save(path, FIRST_DISC * np.float32(0.7)),
    "nearly-whole.tif": lambda path: save(path, FIRST_DISC * np.float32(0.9998)),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_gives_the_same_lesion(tmp_path, name):
    ENCODINGS[name](tmp_path / name)
    labels, (classes, empty) = meaning([tmp_path / name, save(tmp_path / "empty.png", 0 * WHITE_DISC)])
    assert len(labels.classes) == 1
    assert dice(classes == 1, FIRST_DISC) >= (0.97 if name.startswith(("red.j", "soft")) else 1)
    assert not empty.any()


def test_ambiguous_masks_are_refused(tmp_path):
    levels = WHITE_DISC + OTHER_DISC * np.uint8(128)
    with pytest.raises(InputError, match="several grey levels"):
        meaning([save(tmp_path / "a.jpg", levels)])
    with pytest.raises(InputError, match="no one meaning"):
        meaning([save(tmp_path / "a.png", levels), save(tmp_path / "b.jpg", WHITE_DISC)])
