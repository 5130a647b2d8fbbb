import cv2
import numpy as np
import PIL.Image
import pytest
from mask_samples import meaning, palette
from samples import ball, dice, save

from speckseg import Image, InputError
from speckseg.data.labels.meaning import IGNORED
from speckseg.io.files import write_image

DISC, OTHER = ball((64, 64), (20, 22), 11), ball((64, 64), (48, 45), 9)
WHITE = DISC * np.uint8(255)


ENCODINGS = {
    "one.png": lambda path: save(path, DISC),
    "255.bmp": lambda path: save(path, WHITE),
    "one-bit.png": lambda path: PIL.Image.fromarray(DISC).save(path),
    "16-bit.png": lambda path: save(path, DISC * np.uint16(65535)),
    "rgb.png": lambda path: save(path, np.dstack([WHITE] * 3)),
    "red.png": lambda path: save(path, np.dstack([WHITE, 0 * WHITE, 0 * WHITE])),
    "opaque.png": lambda path: save(path, np.dstack([WHITE] * 3 + [WHITE | 255])),
    "alpha.png": lambda path: save(path, np.dstack([0 * WHITE] * 3 + [WHITE])),
    "palette.png": lambda path: palette(path, DISC, [0, 0, 0, 255, 0, 0]),
    "palette.tif": lambda path: palette(path, DISC, [0, 0, 0, 255, 0, 0]),
    "reordered-palette.png": lambda path: palette(path, ~DISC, [255, 255, 255, 0, 0, 0]),
    "noise.jpg": lambda path: save(path, WHITE),
    "red.jpg": lambda path: save(path, np.dstack([WHITE, 0 * WHITE, 0 * WHITE])),
    "soft.png": lambda path: save(path, cv2.GaussianBlur(WHITE, (0, 0), 1)),
    "stained.png": lambda path: save(path, WHITE + OTHER * np.uint8(12)),
    "fraction.tif": lambda path: save(path, DISC * np.float32(0.7)),
    "nearly-whole.tif": lambda path: save(path, DISC * np.float32(0.9998)),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_gives_the_same_lesion(tmp_path, name):
    ENCODINGS[name](tmp_path / name)
    labels, (classes, empty) = meaning([tmp_path / name, save(tmp_path / "empty.png", 0 * WHITE)])
    assert len(labels.classes) == 1
    assert dice(classes == 1, DISC) >= (0.97 if name.startswith(("red.j", "soft")) else 1)
    assert not empty.any()


def test_ones_and_255s_are_one_class(tmp_path):
    labels, maps = meaning(
        [save(tmp_path / "a.png", DISC), save(tmp_path / "b.png", WHITE), save(tmp_path / "c.jpg", WHITE)]
    )
    assert labels.classes[0].values == (255,)
    assert all(np.array_equal(classes == 1, DISC) for classes in maps)


@pytest.mark.parametrize("values", [(1, 2), (128, 255), (300, 1000)])
def test_several_values_are_classes_and_are_written_back(tmp_path, values):
    array = (DISC * values[0] + OTHER * values[1]).astype(np.min_scalar_type(values[1]))
    labels, (classes,) = meaning([save(tmp_path / "a.png", array)])
    assert np.array_equal(classes, DISC + 2 * OTHER)
    assert np.array_equal(labels.mask_values(classes), array)


def test_colours_are_classes_and_are_written_back(tmp_path):
    array = np.dstack([WHITE, 0 * WHITE, OTHER * np.uint8(255)])
    labels, (classes,) = meaning([save(tmp_path / "a.png", array)])
    assert [entry.name for entry in labels.classes] == ["#0000ff", "#ff0000"]
    assert np.array_equal(labels.mask_values(classes), array)


def test_labels_are_picked_joined_and_ignored(tmp_path):
    write_image(Image(np.arange(5, dtype=np.uint8).reshape(1, 5)), tmp_path / "a.png")
    labels, (classes,) = meaning([tmp_path / "a.png"], ["core=4,1"], 2)
    assert classes.tolist() == [[0, 1, IGNORED, 0, 1]]
    assert labels.mask_values(np.array([0, 1])).tolist() == [0, 4]


@pytest.mark.parametrize(("label", "cause"), [("7", "masks hold 1, 2"), (["1", "a=1,2"], "overlap"), ("x", "no label")])
def test_a_wrong_label_is_refused(tmp_path, label, cause):
    with pytest.raises(InputError, match=cause):
        meaning([save(tmp_path / "a.png", (DISC + 2 * OTHER).astype(np.uint8))], label)


def test_ambiguous_masks_are_refused(tmp_path):
    levels = WHITE + OTHER * np.uint8(128)
    with pytest.raises(InputError, match="several grey levels"):
        meaning([save(tmp_path / "a.jpg", levels)])
    with pytest.raises(InputError, match="no one meaning"):
        meaning([save(tmp_path / "a.png", levels), save(tmp_path / "b.jpg", WHITE)])


@pytest.mark.parametrize("counts", [(1, 2, 5), (3, 40, 200)])
def test_numbered_lesions_are_neither_classes_nor_shades(tmp_path, counts):
    paths = []
    for count in counts:
        numbers = np.zeros((40, 40), np.uint8)
        numbers[::2, ::2].flat[:count] = np.arange(1, count + 1)
        paths.append(save(tmp_path / f"{count}.png", numbers))
    with pytest.raises(InputError, match=f"--label lesion=1-{counts[-1]}"):
        meaning(paths)
    assert tuple(classes.sum() for classes in meaning(paths, f"lesion=1-{counts[-1]}")[1]) == counts


def test_black_on_white_is_refused_unless_the_value_is_named(tmp_path):
    paths = [save(tmp_path / "a.png", 255 - WHITE)]
    with pytest.raises(InputError, match="black on white"):
        meaning(paths)
    assert np.array_equal(meaning(paths, 255)[1][0], ~DISC)
