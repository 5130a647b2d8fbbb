import numpy as np
import pytest
from samples import AFFINE, ORIENTATIONS, STORED, ball, dice, picture, reoriented, volume

import speckseg
from speckseg import Image, InputError

SHAPE = (64, 80)
LEFT, RIGHT = ball(SHAPE, (20, 18), 9), ball(SHAPE, (44, 58), 11)


@pytest.fixture(scope="module")
def model(frame_model):
    return speckseg.load(frame_model)


@pytest.fixture(scope="module")
def two_discs():
    return (np.random.default_rng(0).normal(90, 15, (*SHAPE, 3)) + 90 * (LEFT | RIGHT)[..., None]).astype(np.uint8)


@pytest.mark.parametrize(
    ("prompts", "meant"),
    [
        ({"inside": [(20, 18)]}, LEFT),
        ({"inside": [(48.2, 60.7)]}, RIGHT),
        ({"box": [(56, 70), (32, 46)]}, RIGHT),
        ({"start": ball(SHAPE, (22, 20), 6)}, LEFT),
        ({"inside": np.array([(20, 18), (44, 58)])}, LEFT | RIGHT),
    ],
)
def test_only_the_prompted_lesion_is_outlined(model, two_discs, prompts, meant):
    mask = model.outline(two_discs, **prompts).mask
    assert dice(mask == 255, meant) > 0.8


def test_a_click_in_the_dark_surround_is_followed_and_the_surround_changes_no_other(model, two_discs):
    framed = np.pad(two_discs, [(30, 0), (0, 50), (0, 0)])
    assert model.outline(framed, inside=[(5, 120)]).mask[5, 120]
    assert dice(model.outline(framed, inside=[(74, 58)]).mask[30:, :80] > 0, RIGHT) > 0.8


def test_the_prompts_overrule_the_network(model, two_discs):
    assert model.outline(two_discs, inside=[(55, 10)]).mask[55, 10]
    assert not model.outline(two_discs, inside=[(20, 18)], outside=[(20, 22)]).mask[20, 22]
    boxed = model.outline(two_discs, box=[(10, 8), (20, 28)]).mask
    assert boxed[20].any()
    assert not boxed[21:].any()


def test_a_click_in_a_volume_finds_the_class_in_every_orientation(volume_model):
    model = speckseg.load(volume_model)
    scan, labels = volume(70)
    clicked = np.zeros(labels.shape, bool)
    clicked[tuple(np.argwhere(labels == 4).mean(axis=0).round().astype(int))] = True
    expected = model.outline(Image(scan, AFFINE), np.argwhere(clicked))
    assert dice(expected.mask == 4, labels == 4) > 0.8
    assert len(expected.lesions) == 1
    for order, signs in ORIENTATIONS:
        image, click, mask = (reoriented(Image(each, AFFINE), order, signs) for each in (scan, clicked, expected.mask))
        assert np.array_equal(model.outline(image, np.argwhere(click.array)).mask, mask.array)


@pytest.mark.parametrize(
    ("prompts", "message"),
    [
        ({}, "Nothing points"),
        ({"outside": [(1, 1)], "start": np.zeros(SHAPE)}, "Nothing points"),
        ({"inside": [(64, 0)]}, "outside the image"),
        ({"inside": [(np.nan, 0)]}, "outside the image"),
        ({"inside": (20, 18)}, "list of points"),
        ({"inside": [(1, 2, 3)]}, "each of 2 numbers"),
        ({"inside": [(5, 5)], "outside": [(5, 5)]}, "both inside and outside"),
        ({"box": [(1, 1)]}, "two opposite corners"),
        ({"start": np.ones((3, 3))}, "has the shape"),
    ],
)
def test_impossible_prompts_are_named(model, two_discs, prompts, message):
    with pytest.raises(InputError, match=message):
        model.outline(two_discs, **prompts)


def test_a_model_without_the_stage_says_so():
    with pytest.raises(InputError, match="no close-up stage"):
        speckseg.load(STORED / "format-1/model").outline(picture(0)[0], [(5, 5)])
