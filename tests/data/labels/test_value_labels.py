import numpy as np
import pytest
from mask_samples import FIRST_DISC, OTHER_DISC, WHITE_DISC, meaning
from samples import save

from speckseg import Image, InputError
from speckseg.data.labels.meaning import IGNORED
from speckseg.io.files import write_image


def test_ones_and_255s_are_one_class(tmp_path):
    labels, maps = meaning(
        [
            save(tmp_path / "a.png", FIRST_DISC),
            save(tmp_path / "b.png", WHITE_DISC),
            save(tmp_path / "c.jpg", WHITE_DISC),
        ]
    )
    assert labels.classes[0].values == (255,)
    assert all(np.array_equal(classes == 1, FIRST_DISC) for classes in maps)


@pytest.mark.parametrize("values", [(1, 2), (128, 255), (300, 1000)])
def test_several_values_are_classes_and_are_written_back(tmp_path, values):
    array = (FIRST_DISC * values[0] + OTHER_DISC * values[1]).astype(np.min_scalar_type(values[1]))
    labels, (classes,) = meaning([save(tmp_path / "a.png", array)])
    assert np.array_equal(classes, FIRST_DISC + 2 * OTHER_DISC)
    assert np.array_equal(labels.mask_values(classes), array)


def test_colours_are_classes_and_are_written_back(tmp_path):
    array = np.dstack([WHITE_DISC, 0 * WHITE_DISC, OTHER_DISC * np.uint8(255)])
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
        meaning([save(tmp_path / "a.png", (FIRST_DISC + 2 * OTHER_DISC).astype(np.uint8))], label)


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
    paths = [save(tmp_path / "a.png", 255 - WHITE_DISC)]
    with pytest.raises(InputError, match="black on white"):
        meaning(paths)
    assert np.array_equal(meaning(paths, 255)[1][0], ~FIRST_DISC)
