import cv2
import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import STORED, ball, dice

from speckseg.model.card import read_card
from speckseg.training.augmentation.degrading import degrade_frame
from speckseg.training.augmentation.pasting import paste_lesions
from speckseg.training.augmentation.pixels import filtered
from speckseg.training.augmentation.samples import Stack

SHAPE = (96, 96)
PLAN = read_card(STORED / "format-5/model").plan


@given(st.integers(0, 1000))
def test_pasted_lesions_are_small_marked_and_cover_nothing_marked(seed):
    random, covers = np.random.default_rng(seed), np.zeros((6, 2, *SHAPE), np.float32)
    covers[:3, 0], covers[3, 1, :48] = ball(SHAPE, (30, 30), 18), 1
    images = (random.normal(0, 0.05, (6, 3, *SHAPE)) + 2 * covers[:, :1]).astype(np.float32)
    before = covers.copy()
    paste_lesions(Stack(images, covers), PLAN.with_settings(paste_share=1), random)
    assert (covers[before > 0] == 1).all()
    assert not covers[3, 0, :48].any()
    assert all(0 < cover.sum() < 0.25 * before[0, 0].sum() for cover in covers[4:, 0])
    assert dice(images[4:, 0] > 1, covers[4:, 0] > 0.5) > 0.75


def test_nothing_is_pasted_onto_a_blank_surround():
    random, images, covers = np.random.default_rng(0), *np.zeros((2, 2, 2, *SHAPE), np.float32)
    images[0], covers[0, 0] = random.normal(size=SHAPE), ball(SHAPE, (30, 30), 18)
    paste_lesions(Stack(images, covers), PLAN.with_settings(paste_share=1), random)
    assert not images[1].any()
    assert not covers[1].any()


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(0, 3), st.integers(0, 3))
def test_a_filter_gives_what_opencv_does(seed, rows, down, across):
    random = np.random.default_rng(seed)
    planes = random.normal(size=(2, rows, 7)).astype(np.float32)
    kernel = random.integers(2, size=(2 * down + 1, 2 * across + 1)).astype(np.float32)
    expected = [cv2.filter2D(plane, -1, kernel, borderType=cv2.BORDER_REPLICATE) for plane in planes]
    assert np.allclose(filtered(torch.from_numpy(planes), kernel), expected, atol=1e-4)


@given(st.integers(0, 1000), st.integers(1, 4))
def test_degrading_blurs_a_lesion_and_leaves_it_in_place(seed, channels):
    disc = ball((64, 96), (20, 60), 12)
    images = np.tile(disc.astype(np.float32), (2, channels, 1, 1))
    images[1] = 0
    for image in torch.from_numpy(images):
        degrade_frame(image, PLAN.with_settings(degraded_share=1), np.random.default_rng(seed))
    assert dice(images[0, -1] > np.quantile(images[0, -1], 1 - disc.mean()), disc) > 0.85
    assert (images[0, 0][~disc] > images[0, 0].min() + 0.05).sum() > 20  # The lesion's light has spread.
    assert not images[1].any()
