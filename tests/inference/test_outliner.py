import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import AFFINE, ORIENTATIONS, STORED, ball, dice, reoriented

import speckseg
from speckseg import Image
from speckseg.inference.outliner import Outliner
from speckseg.inference.outlining.steering import corrected, fitted_to_box, lifted_to_click
from speckseg.preprocessing.prompts import Prompts

SHAPE = (90, 120)


def noisy(lesion, contrast=60):
    return np.random.default_rng(0).normal(100, 5, lesion.shape) + contrast * lesion


def drawn(outliner, shape, **prompts):
    mask = np.zeros(shape, bool)
    mask[outliner.outline(**prompts).indices] = True
    return mask


@settings(max_examples=15)
@given(radius=st.integers(3, 28), contrast=st.sampled_from([-60, 60]), offset=st.floats(-0.5, 0.5))
def test_without_a_model_a_click_finds_a_bright_or_dark_lesion_of_any_size(radius, contrast, offset):
    lesion = ball(SHAPE, (45, 50), radius)
    outliner = Outliner(Image(noisy(lesion | ball(SHAPE, (20, 105), 8), contrast)), None)
    assert dice(drawn(outliner, SHAPE, inside=[(45, 50 + offset * radius)]), lesion) > 0.8


def test_without_a_model_a_box_follows_a_clear_edge_and_else_gives_its_ellipse():
    square = np.zeros(SHAPE, bool)
    square[30:51, 40:61] = True
    box = [(30, 40), (50, 60)]
    assert dice(drawn(Outliner(Image(noisy(square)), None), SHAPE, box=box), square) > 0.97
    assert dice(drawn(Outliner(Image(noisy(square, 0)), None), SHAPE, box=box), ball(SHAPE, (40, 50), 10.5)) > 0.95


def test_without_a_model_further_clicks_add_and_take_away():
    left = ball(SHAPE, (45, 40), 8)
    right = ball(SHAPE, (45, 80), 8)
    outliner = Outliner(Image(noisy(left | right)), None)
    both = drawn(outliner, SHAPE, inside=[(45, 40), (45, 80)], start=left)
    assert dice(both, left | right) > 0.9
    assert dice(drawn(outliner, SHAPE, inside=[(45, 40)], outside=[(45, 80)], start=both), left) > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (40, 40)])
def test_a_blank_image_gives_the_click_alone(shape):
    assert drawn(Outliner(Image(np.zeros(shape)), None), shape, inside=[(0, 0)]).sum() == 1


def test_an_outline_lands_on_the_same_voxels_in_every_orientation():
    lesion = ball((14, 16, 18), (5, 9, 7), 3)
    clicked = ball(lesion.shape, (5, 9, 8), 0.5)
    expected = drawn(Outliner(Image(noisy(lesion), AFFINE), None), lesion.shape, inside=np.argwhere(clicked))
    assert dice(expected, lesion) > 0.8
    for order, signs in ORIENTATIONS[::5]:
        image, click, meant = (
            reoriented(Image(each, AFFINE), order, signs) for each in (noisy(lesion), clicked, expected)
        )
        mask = drawn(Outliner(image, None), image.space_shape, inside=np.argwhere(click.array))
        assert np.array_equal(mask, meant.array)


def test_it_agrees_with_the_model_and_does_without_a_missing_stage(frame_model):
    lesion = ball(SHAPE, (45, 50), 12)
    image = Image(np.repeat(noisy(lesion, 90)[..., None], 3, axis=2).astype(np.uint8))
    model = speckseg.load(frame_model)
    expected = model.outline(image, [(45, 50)]).mask > 0
    assert np.array_equal(drawn(Outliner(image, model), SHAPE, inside=[(45, 50)]), expected)
    old = Outliner(image, speckseg.load(STORED / "format-1/model"))
    assert dice(drawn(old, SHAPE, inside=[(45, 50)]), lesion) > 0.9


def test_a_network_that_doubts_the_lesion_still_gives_its_edge():
    lesion = ball((1, 40, 40), (0, 20, 20), 8)
    logits = np.where(lesion, -6.0, -12.0)
    assert dice(lifted_to_click(logits, np.array([0, 20, 22])) > 0, lesion) > 0.95
    assert (lifted_to_click(np.full(lesion.shape, -9.0), np.array([0, 20, 22])) > 0).mean() < 0.25
    assert dice(fitted_to_box(logits, (slice(0, 1), slice(12, 29), slice(12, 29))) > 0, lesion) > 0.9


def test_a_correction_moves_the_edge_near_it_only():
    rows, columns = np.indices((40, 40))
    logits = (10 - np.hypot(rows - 20, columns - 20))[None]
    prompts = Prompts(inside=np.array([[0, 20, 32]]), outside=np.array([[0, 20, 12]]))
    marked = corrected(logits, prompts, np.array([1, 20, 20]))[0] > 0
    assert marked[20, 14:33].all()
    assert not marked[20, :13].any()
    assert marked[20, 20]
